"""A vessel's registration, MMSI, type and length: entered, imported, merged, and shown in the register."""

import pytest
from typer.testing import CliRunner

from edge.cli.gallery import app
from edge.core.errors import HullprintError
from edge.identity.corrections import Corrections
from edge.spreadsheets.fleet_file import import_fleet
from edge.store.gallery import Gallery
from edge.store.particulars import particulars
from tests.edge.painted import BLUE, RED, Harbour, enrol
from tests.edge.test_register import rows
from tests.edge.test_web import client

FLEET = "name;reg;MMSI;type;LOA\nAnna;VE 1;244123456;yacht;11,4\nBerta;VE 2;;tug;25\nBerta;VE 3;0;barge;0\n"


@pytest.fixture
def harbour(database):
    harbour = Harbour(database)
    harbour.sail(RED, BLUE)
    return harbour


def test_what_is_entered_or_imported_reaches_the_csv(harbour):
    api = client(harbour)
    first, second = harbour.ids()
    api.post("/api/fleet/import", content=FLEET).raise_for_status()
    api.patch(f"/api/vessels/{first}", json={"name": "ANNA", "length_m": 12}).raise_for_status()
    options = [
        "--registration",
        "ve-2",
        "--type",
        "pusher",
        "--mmsi",
        "211 000 001",
        "--state",
        str(harbour.site.state),
    ]
    assert CliRunner().invoke(app, ["describe", second, *options]).exit_code == 0
    columns = ("name", "registration", "vessel_mmsi", "ship_type", "length_m")
    assert {one["vessel_id"]: [one[name] for name in columns] for one in rows(api.get("/api/passages.csv"))} == {
        first: ["ANNA", "VE 1", "244123456", "yacht", "12.0"],
        second: ["Berta", "ve-2", "211000001", "pusher", "25.0"],
    }
    assert [one["vessel_id"] for one in api.get("/api/vessels?q=pusher").json()] == [second]
    assert [one["action"] for one in harbour.of_kind("correction")] == ["named", "described", "described"]


@pytest.mark.parametrize(
    ("details", "length_m"),
    [
        ({"mmsi": 244123456}, 11.4),
        ({"name": "Berta"}, None),
        ({"name": "Anna", "registration": "VE 9"}, None),
        ({"name": "Anna", "mmsi": 244000000}, None),
    ],
    ids=["by its MMSI", "a name of two entries", "another registration", "another MMSI"],
)
def test_a_namesake_does_not_get_an_entrys_length(database, details, length_m):
    gallery = Gallery(database)
    import_fleet(gallery, FLEET.encode(), "fleet.csv")
    vessel_id = enrol(gallery, **details)
    assert particulars(gallery.vessel(vessel_id), gallery.fleet).length_m == length_m


@pytest.mark.parametrize(
    ("heading", "cell", "length_m"),
    [
        ("Length", "12.5 m", 12.5),
        ("Length (ft)", "41", 12.5),
        ("length_ft", "12 m", 12),
        ("Länge [cm]", "1250", 12.5),
        ("LOA", "40' 6\"", 12.34),
        ("Length", "1250", "not a vessel's length"),
        ("Length", "12 x 4", "not a length"),
    ],
)
def test_a_length_is_read_in_its_unit_or_refused(database, heading, cell, length_m):
    gallery = Gallery(database)
    content = f"name;{heading}\nAnna;{cell}".encode()
    if isinstance(length_m, str):
        with pytest.raises(HullprintError, match=f"line 2: .*{length_m}"):
            import_fleet(gallery, content, "fleet.csv")
    else:
        import_fleet(gallery, content, "fleet.csv")
        assert gallery.fleet.entries()[0].length_m == length_m


def test_a_faulty_or_outdated_edit_changes_nothing_and_empty_text_removes_a_value(harbour):
    route = f"/api/vessels/{harbour.ids()[0]}"
    api = client(harbour)
    assert api.patch(route, json={"length_m": "41 ft", "previous_length_m": ""}).json()["given_length_m"] == 12.5
    assert api.patch(route, json={"name": "Anna", "mmsi": 123}).status_code == 400
    assert api.patch(route, json={"name": "Anna", "length_m": 9, "previous_length_m": ""}).status_code == 409
    assert set(api.patch(route, json={"length_m": "", "previous_length_m": 12.5}).json()["particulars"].values()) == {
        None
    }


def test_a_merge_keeps_both_vessels_particulars_and_an_undo_parts_them(harbour):
    gallery = harbour.gallery
    first, second = harbour.ids()
    corrections = Corrections(gallery)
    corrections.edit(first, ship_type="tug")
    corrections.edit(second, length_m="25")
    corrections.merge(first, second)
    merged = gallery.vessel(second)
    assert (merged.given_type, merged.given_length_m) == ("tug", 25)
    api = client(harbour)
    api.post(f"/api/corrections/{api.get('/api/corrections').json()[0]['number']}/undo").raise_for_status()
    assert [(one.given_type, one.given_length_m) for one in map(gallery.vessel, (first, second))] == [
        ("tug", None),
        (None, 25),
    ]
