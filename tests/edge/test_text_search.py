import sqlite3
from contextlib import closing

import pytest

from edge.alerts.watchlist import Watchlist
from edge.core.mmsi import find_mmsi
from edge.core.names import folded
from edge.store.database import FILE_NAME, open_state
from edge.store.gallery import Gallery
from edge.store.database import LAST
from edge.store.listing import Listing
from edge.store.schema import MIGRATIONS

KEPT, GONE = "8269e000-1111-4111-8111-111111111111", "c0ffee12-2222-4222-8222-222222222222"


def found(gallery, words):
    return [one["vessel_id"] for one in Listing(gallery).vessels("", 9, words)]


@pytest.mark.parametrize(
    ("name", "words", "fits"),
    [
        ("Möwe", "MOEWE tug", True),
        ("MOEWE", "möwe", True),
        ("Søren", "Soeren", True),
        ("Seastar", "sea star", True),
        ("MV Sea-Star II", "seastar", True),
        ("Аврора", "avrora", True),
        ("Аврора", "авро", True),
        ("Anna", "vessel 8269e000", True),
        ("Anna", "c0ffee", True),
        ("Anna", GONE[:18], True),
        ("Anna", "MMSI 211 000 007", True),
        ("Michael", "Michal", False),
        ("Möwe", "MOEWE ferry", False),
        ("Anna", '" OR * (', False),
    ],
)
def test_a_vessel_is_found_by_any_spelling_and_any_of_its_ids(database, name, words, fits):
    gallery = Gallery(database)
    with gallery.transaction():
        gallery.edit(gallery.enrol(KEPT, "2020"), name="Its old name", notes="a tug", mmsi=211000007)
        gallery.edit(KEPT, name=name)
        gallery.merge(KEPT, gallery.enrol(GONE))
    assert (found(gallery, words), found(gallery, "oldname")) == ([KEPT] * fits, [])


def test_an_earlier_gallery_gets_its_spellings_and_its_imported_rows_are_linked(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as old, old:
        for name, function in (("find_mmsi", find_mmsi), ("folded", folded), ("spellings", str)):
            old.create_function(name, 1, function)
        old.executescript(f"BEGIN; {''.join(MIGRATIONS[:6])} PRAGMA user_version = 6; COMMIT;")
        old.execute("INSERT INTO vessels (id, enrolled_at, name) VALUES (?, '2020', 'Søren')", (KEPT,))
        entries = [("mmsi", "211000001", "Dues"), ("name", "Anna", "Dues"), ("mmsi", "2", ""), ("name", "Berta", "")]
        old.executemany("INSERT INTO watchlist VALUES (NULL, ?1, ?2, ?2, ?3)", entries)
    with open_state(tmp_path) as database:
        assert found(Gallery(database), "soren") == [KEPT]
        assert [one.name for one in Watchlist(Gallery(database)).rows(LAST, 9)] == [None, None, "Anna"]
