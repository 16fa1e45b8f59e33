import pytest

from edge.core.assertions import Claim
from edge.identity.claims import placing
from edge.identity.corrections import Corrections
from edge.identity.derivation import Identities
from edge.store.gallery import Gallery
from edge.store.listing import Listing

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
        for vessel_id, track_id in ((KEPT, "first"), (GONE, "second")):
            Identities(gallery).say([Claim("enrols", None, vessel_id, value=track_id), placing(track_id, vessel_id)])
    corrections = Corrections(gallery)
    corrections.edit(KEPT, name="Its old name", notes="a tug", mmsi=211000007)
    corrections.edit(KEPT, name=name)
    corrections.merge(KEPT, GONE)
    assert (found(gallery, words), found(gallery, "oldname")) == ([KEPT] * fits, [])
