import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from edge.cli.gallery import app
from edge.core.errors import HullprintError
from edge.spreadsheets.fleet_file import import_fleet
from edge.store.fleet import FleetEntry
from edge.store.gallery import Gallery
from edge.web.api import build_api
from tests.edge.painted import Harbour


@pytest.fixture
def gallery(database):
    return Gallery(database)


def imported(gallery, text, replace=False):
    import_fleet(gallery, text.encode(), "fleet.csv", replace)
    return [(one.name, one.registration) for one in gallery.fleet.entries()]


def test_an_entry_is_found_by_each_way_that_it_may_be_painted(gallery):
    text = "Schiffsname;Kennzeichen;IMO;ENI\nMöwe II;HH-AB 123;9074729;\nМосква;;0;4802360\n"
    assert imported(gallery, text) == [("Möwe II", "HH-AB 123"), ("Москва", "ENI 04802360")]
    for registration, name, number in [
        ("hhab123", None, 1),
        ("IMO 9074729", "Москва", 1),
        (None, "MOWE II", 1),
        (None, "MOEWE II", 1),
        ("04802360", None, 2),
        (None, "MOCKBA", 2),
        (None, "MOSKVA", 2),
    ]:
        assert gallery.fleet.entry_for(registration, [name]).number == number
    assert not gallery.fleet.entry_for("HH-AB 124", ["Möwe"])


def test_a_second_import_updates_entries(gallery):
    imported(gallery, "name,registration\nAnna,\nBerta,VE 1\nCarla,VE 2")
    second = "name,registration\nAnna,VE 3\nBerta II,ve1\nCarla,\nCarla,VE 4"
    assert imported(gallery, second) == [("Anna", "VE 3"), ("Berta II", "ve1"), ("Carla", "VE 2"), ("Carla", "VE 4")]
    assert not gallery.fleet.entry_for(None, ["Berta"])
    assert not gallery.fleet.entry_for(None, ["Carla"])  # two vessels have that name


def test_an_empty_cell_keeps_its_value_unless_the_file_replaces_the_list(gallery):
    imported(gallery, "name,registration,type,length\nAnna,VE 3,tug,12\nBerta,,,")
    imported(gallery, "registration,type,length\nVE 3,,13")
    assert gallery.fleet.entry_for(None, ["Anna"]) == FleetEntry(1, "Anna", "VE 3", None, "tug", 13)
    imported(gallery, "name,registration,type,length\nAnna,,,14", replace=True)
    assert gallery.fleet.entries() == [FleetEntry(1, "Anna", None, None, None, 14)]


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize(
    "text",
    ["name,mmsi\nAnna,211000001\nAnna,211000002", "name,registration\nAnna,none\nBerta,none\nAnna,NONE"],
)
def test_two_vessels_stay_two_entries(gallery, text, replace):
    first = imported(gallery, text, replace)
    assert imported(gallery, text, replace) == first
    assert [registration for _, registration in first] == [None, None]


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("order", [1, -1])
def test_namesakes_in_one_file_stay_apart_although_only_some_have_a_number(gallery, order, replace):
    header = "name,registration,mmsi\n"
    imported(gallery, header + "Anna,VE 1,")
    for _ in range(2):
        imported(gallery, header + "\n".join(["Anna,none,", "Anna,none,211000001", "Anna,VE 1,"][::order]), replace)
        found = {(one.registration, one.mmsi) for one in gallery.fleet.entries()}
        assert found == {("VE 1", None), (None, 211000001), (None, None)} and gallery.fleet.count() == 3


def test_a_file_with_only_a_header_does_not_wipe_the_list(gallery):
    imported(gallery, "name\nAnna")
    with pytest.raises(HullprintError, match="no vessel"):
        imported(gallery, "name,registration\n", replace=True)
    assert gallery.fleet.count() == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,imo\nAnna,9074729\nBerta,9074728", "line 3: '9074728' is not an IMO number"),
        ("name,eni\nAnna,123", "line 2: '123' is not an ENI number"),
        ("name,owner\nAnna,A\n,B", "line 3: it has no name and no registration"),
        ("name\nAnna\n***", "line 3: '\\*\\*\\*' is not a name"),
        ("name,length\nAnna,11\nBerta,12\nTotal,23", "line 4: it looks like a row of totals"),
        ("name,registration\nAnna,2\nBerta,7\nTotal,2", "line 4: it looks like a row of totals"),
        ("registration,length\nVE 1,11\nTotal,11", "line 3: it looks like a row of totals"),
        ("name,registration\nAnna,VE 1\nBerta,ve1", "line 3: it cannot be told from line 2"),
        ("name,length\nAnna,11\nAnna,7", "line 3: it cannot be told from line 2"),
        ("owner\nA", "no header that is known"),
    ],
)
def test_a_faulty_file_changes_nothing(gallery, text, cause):
    with pytest.raises(HullprintError, match=cause):
        imported(gallery, text)
    assert not gallery.fleet.entries()


def test_the_command_and_the_routes_keep_one_list(database, tmp_path):
    harbour = Harbour(database)
    (tmp_path / "fleet.csv").write_text("name,registration\nAnna,VE 8784\n")
    done = CliRunner().invoke(app, ["fleet", str(tmp_path / "fleet.csv"), "--state", str(harbour.site.state)])
    assert done.stdout.split() == ["Anna", "VE", "8784"]
    client = TestClient(build_api(harbour.pipeline, dict), "http://localhost")
    report = client.post("/api/fleet/import", content="name,owner\nBerta,B").json()
    assert report == {"rows": 1, "ignored_columns": ["owner"]}
    assert client.delete("/api/fleet/1").status_code == 204
    assert [one["name"] for one in client.get("/api/fleet").json()] == ["Berta"]
