"""Names and MMSIs as people type them, and lists as they keep them."""

import tracemalloc

import pytest
from typer.testing import CliRunner

from edge.alerts.watchlist import Watchlist
from edge.cli.gallery import app
from edge.core.errors import HullprintError
from edge.core.events import Transmission
from edge.store.database import LAST
from edge.store.gallery import Gallery


@pytest.fixture
def watchlist(database):
    return Watchlist(Gallery(database))


def labels(watchlist):
    return [one.label for one in reversed(watchlist.entries(LAST, 9))]


def entry_for(watchlist, name, mmsi=1):
    heard = Transmission(mmsi=mmsi, name=name, ship_type=None, latitude=0, longitude=0, speed_kn=None, course=None)
    return watchlist.entry_for(None, heard)


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("Sea Eagle", "SEAEAGLE", True),
        ("Anna Astrid", "ANNA-ASTRID", True),
        ("Søren", "SOREN", True),
        ("Ærø", "AEROE", True),
        ("Ærø", "AERO", True),
        ("Łódź", "LODZ", True),
        ("Möwe", "MOEWE", True),
        ("Mo\u0308we", "MOEWE", True),
        ("Åland Süd", "ALAND SUED", True),
        ("Michael", "Michal", False),
        ("Joel", "JOL", False),
        ("Saar", "SAR", False),
        ("Möwe", "MOEWE 2", False),
    ],
)
def test_names_are_the_same_if_ais_could_send_them_alike(watchlist, first, second, same):
    for listed, seen in ((first, second), (second, first)):
        number = watchlist.add("name", listed)
        assert bool(entry_for(watchlist, seen)) == same
        watchlist.remove(number)
        assert not entry_for(watchlist, listed)


@pytest.mark.parametrize("kind", ["name", "mmsi"])
@pytest.mark.parametrize(
    "typed", ["211-000-007", "MMSI 211000007", "mmsi: 211 000 007", "211000007.0", "2.11000007E+08"]
)
def test_an_mmsi_is_one_however_it_is_typed(watchlist, kind, typed):
    watchlist.add(kind, typed)
    assert entry_for(watchlist, None, 211000007).label == "MMSI 211000007"


@pytest.mark.parametrize("typed", ["21100007", "2110000077", "MMSI 2110", "2.11E+08", "IMO 9321483"])
def test_a_number_that_would_never_alert_is_refused(watchlist, typed):
    with pytest.raises(HullprintError, match="not an MMSI"):
        watchlist.add("name", typed)


def test_a_short_number_is_a_name(watchlist):
    watchlist.add("name", "007")
    assert entry_for(watchlist, "007").kind == "name"


def test_an_import_names_the_columns_that_it_ignores(watchlist):
    result = watchlist.import_csv(
        b"MMSI;Schiffsname;Grund;Eigner;;Leer\n211000001;Anna;Hafengeld;Meier;x;\n", "list.csv"
    )
    assert result.ignored_columns == ["Eigner", "column 5"]
    assert entry_for(watchlist, "ANNA").note == "Hafengeld"


@pytest.mark.parametrize("total", ["Total,422000003", ",422000003", "Summe:,2", "Total (2 vessels),", "Total,"])
def test_a_total_row_is_named_and_not_watched(watchlist, total):
    result = watchlist.import_csv(f"name,mmsi\nTotal,211000001\n,211000002\n{total}\n".encode(), "list.csv")
    assert (result.rows, result.total_lines) == (2, [4])
    assert labels(watchlist) == ["MMSI 211000001", "Total", "MMSI 211000002"]


def test_the_command_says_what_it_left_out(tmp_path, caplog):
    (tmp_path / "list.csv").write_text("Berth,MMSI\n4,211000001\nTotal,211000001\n")
    result = CliRunner().invoke(app, ["watchlist", str(tmp_path / "list.csv"), "--state", str(tmp_path)])
    assert result.stdout.split() == ["mmsi", "MMSI", "211000001"]
    assert "'Berth'" in caplog.text
    assert "Line 3" in caplog.text


def test_a_huge_file_is_refused_without_being_read(tmp_path):
    with (tmp_path / "video.csv").open("wb") as file:
        file.truncate(300 << 20)
    tracemalloc.start()
    result = CliRunner().invoke(app, ["watchlist", str(tmp_path / "video.csv"), "--state", str(tmp_path / "state")])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "too large" in str(result.exception)
    assert peak < 100 << 20
    assert not (tmp_path / "state").exists()


def test_an_imported_name_and_mmsi_go_together_unless_another_row_has_that_name(watchlist):
    watchlist.import_csv(b"name,mmsi\nAnna,211000001\nAnna,211000002\nBerta,211000003\n", "list.csv")
    watchlist.remove(entry_for(watchlist, "Berta").number)
    watchlist.remove(entry_for(watchlist, None, 211000001).number)
    assert labels(watchlist) == ["Anna", "MMSI 211000002"]
    watchlist.remove(entry_for(watchlist, None, 211000002).number)
    assert labels(watchlist) == []


def test_a_name_gives_the_reasons_of_the_rows_that_have_it_now(watchlist):
    watchlist.import_csv(b"name,mmsi,note\nAnna,211000001,Dues\nAnna,211000002,Stolen\n", "list.csv")
    assert [entry_for(watchlist, "Anna", mmsi).note for mmsi in (211000001, 1)] == ["Dues", "Dues; Stolen"]
    watchlist.remove(entry_for(watchlist, None, 211000002).number)
    assert entry_for(watchlist, "Anna").note == "Dues"


def test_an_import_replaces_what_was_imported_and_nothing_that_was_typed(watchlist):
    def rows():
        return [(one.label, one.note) for one in reversed(watchlist.rows(LAST, 9))]

    watchlist.add("mmsi", "211000001", "Call the police")
    watchlist.add("name", "Berta", "Owes me a rope")
    content = "name,mmsi,note\nAnna,211000001,{0}\nBerta,211000002,{0}\n"
    reports = [watchlist.import_csv(content.format(note).encode(), "list.csv") for note in ("Dues", "Fine", "Fine")]
    assert [one.changed for one in reports] == [2, 2, 0]
    typed = [("MMSI 211000001", "Call the police; Fine"), ("Berta", "Owes me a rope")]
    assert rows() == [*typed, ("MMSI 211000002", "Fine")]
    watchlist.remove(entry_for(watchlist, None, 211000002).number)
    assert rows() == typed


def test_a_name_that_is_typed_beside_an_imported_row_comes_and_goes_by_itself(watchlist):
    watchlist.import_csv(b"name,mmsi,note\nAnna,211000001,Dues\n", "list.csv")
    watchlist.remove(watchlist.add("name", "Anna", "Stolen"))
    assert entry_for(watchlist, "Anna").note == "Dues"
    watchlist.import_csv(b"name,mmsi\nAnna II,211000001\n", "list.csv")
    assert [entry_for(watchlist, name).note for name in ("Anna", "Anna II")] == ["Dues", "Dues"]
