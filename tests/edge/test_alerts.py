from base64 import b64decode
from io import BytesIO

import pytest

from edge.alerts.watchlist import Watchlist
from edge.cli.demo import LAP_S
from edge.core.errors import HullprintError
from edge.core.pictures import read_picture
from edge.identity.corrections import Corrections
from edge.store.database import LAST
from edge.store.gallery import Gallery
from tests.edge.painted import BLUE, GREEN, RED, Harbour

LISTED = [("mmsi", "MMSI 211001240", "Unpaid, twice"), ("name", "Möwe", "Unpaid, twice"), ("name", "Anna", "")]


def listed(database, content):
    watchlist = Watchlist(Gallery(database))
    watchlist.import_csv(content, "list.csv")
    return [(one.kind, one.label, one.note) for one in reversed(watchlist.entries(LAST, 9))]


def test_a_listed_vessel_raises_one_alert_for_each_passage_with_its_picture(database):
    harbour = Harbour(database)
    harbour.sail(RED)
    Corrections(harbour.gallery).edit(*harbour.ids(), "Möwe II")
    Watchlist(harbour.gallery).add("name", "MOWE-II", "Unpaid dues")
    harbour.now_s += 100
    harbour.sail(RED, GREEN)
    harbour.sail(RED)  # it was only hidden
    harbour.now_s += 100
    harbour.sail(RED)
    first, second = harbour.of_kind("alert")
    assert (first["name"], first["reason"], first["vessel_id"]) == ("Möwe II", "Unpaid dues", second["vessel_id"])
    assert read_picture(BytesIO(b64decode(first["picture"]))).mean((0, 1)) == pytest.approx(RED, abs=10)
    assert [one.topic for one in harbour.gallery.outbox.after(0, 99) if ".alert." in one.event] == [
        "hullprint/test/alerts"
    ] * 2


def test_only_a_vessel_without_a_name_raises_an_alert_in_a_watched_zone(database):
    upper_lane = [[0.6, 0], [1, 0], [1, 0.4], [0.6, 0.4]]
    harbour = Harbour(database, cameras=[{"name": "east", "source": "none", "zones": {"basin": upper_lane}}])
    harbour.sail(RED)
    Corrections(harbour.gallery).edit(*harbour.ids(), "Anna")
    Watchlist(harbour.gallery).add("zone", "east/basin")
    harbour.sail(RED, GREEN)
    harbour.sail(BLUE)
    assert [(one["vessel_id"], one["zones"]) for one in harbour.of_kind("alert.unknown")] == [
        (harbour.ids()[2], ["basin"])
    ]


@pytest.mark.parametrize(
    "content",
    [
        'name,mmsi,notes\nMöwe,211001240,"Unpaid, twice"\nAnna,,\n'.encode(),
        "Harbour office;;\r\n\r\nMMSI;Vessel Name;Reason\r\n211 001 240;Möwe;Unpaid, twice\r\n;;\r\n;Anna;\r\n".encode(
            "cp1252"
        ),
        "Ship\tMMSI No.\tLength\tComment\nMöwe\t211,001,240.00\t12\tUnpaid, twice\nAnna\n".encode("utf-16"),
        'ID,MMSI,"Vessel\nname","Reason\n(optional)"\n1,211001240,Möwe,"Unpaid, twice"\n2,N/A,Anna,-'.encode(),
    ],
)
def test_a_list_is_read_as_a_spreadsheet_saves_it(database, content):
    assert listed(database, content) == LISTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"name,mmsi\nAnna,211000001\nBerta,2.11E+08\n", "line 3: '2.11E.08' is not an MMSI"),
        (b"name\nAnna\nBerta, the tug\n", "line 3: it has more cells"),
        (b"name,mmsi\nAnna,9321483\n", "line 2: '9321483' is not an MMSI"),
        (b'name,note\nAnna,"oops\nBerta,\n', "line 2: a quote is never closed"),
        pytest.param(b"name," + b"x" * 200_000, "no header that is known", id="a long header"),
        (b"Anna\nBerta\n", "no header that is known"),
        (b"PK\x03\x04\0\0\x14\0\x06", "not a CSV file"),
    ],
)
def test_a_list_with_a_fault_adds_nothing(database, content, message):
    with pytest.raises(HullprintError, match=message):
        listed(database, content)
    assert not database.execute("SELECT * FROM watchlist").fetchall()


def test_a_vessel_that_loses_its_watched_name_in_a_merge_is_still_watched(database):
    harbour = Harbour(database)
    harbour.sail(RED, GREEN)
    corrections = Corrections(harbour.gallery)
    red, green = harbour.ids()
    for vessel_id, name in ((red, "Tug"), (green, "Anna")):
        corrections.edit(vessel_id, name)
    watchlist = Watchlist(harbour.gallery)
    for name in ("Tug", "Anna"):
        watchlist.add("name", name, name)
    corrections.merge(red, green)
    merged = harbour.gallery.vessel(green)
    watchlist.remove(watchlist.entry_for(merged, None).number)
    assert (merged.name, watchlist.entry_for(merged, None).note) == ("Tug", "Anna")


def test_a_vessel_that_stays_uncertain_in_a_watched_zone_is_reported_while_it_is_there(database):
    harbour = Harbour(
        database, cameras=[{"name": "east", "source": "none", "zones": {"all": [[0, 0], [0, 1], [1, 1], [1, 0]]}}]
    )
    harbour.sail(RED, RED)
    Watchlist(harbour.gallery).add("zone", "east/all")
    for _ in range(60):
        harbour.show((RED, (0.3, 0.3, 0.6, 0.5)))
    assert [one["vessel_id"] for one in harbour.of_kind("alert.unknown")] == [None]


@pytest.mark.parametrize("is_watched_from_the_start", [True, False])
def test_a_zone_alerts_only_for_a_vessel_that_was_in_it_while_it_was_watched(database, is_watched_from_the_start):
    left_part = [[0, 0], [0, 1], [0.3, 1], [0.3, 0]]
    harbour = Harbour(database, cameras=[{"name": "east", "source": "none", "zones": {"basin": left_part}}])
    for step in range(30):
        if step == (0 if is_watched_from_the_start else 20):
            Watchlist(harbour.gallery).add("zone", "east/basin")
        harbour.show((RED, (0.05 + step / 50, 0.3, 0.3 + step / 50, 0.5)))
    harbour.wait(30)
    assert len(harbour.of_kind("zone.left")) == 1
    assert len(harbour.of_kind("alert.unknown")) == is_watched_from_the_start


def test_a_watched_ship_alerts_on_each_lap_of_the_demo(database):
    harbour = Harbour(database)
    harbour.sail(RED)
    Watchlist(harbour.gallery).add("vessel", *harbour.ids())
    for lap in (1, 2, 3):
        harbour.now_s = lap * LAP_S
        harbour.sail(RED)  # as long in view as the demo's ships
    assert len(harbour.of_kind("alert")) == 3
