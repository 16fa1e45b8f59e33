"""What operators do to the gallery, while the pipeline goes on."""

import pytest

from edge.alerts.watchlist import Watchlist
from edge.core.errors import HullprintError
from edge.identity.corrections import Corrections
from edge.register.exclusions import Exclusions
from edge.identity.review import Review
from edge.register.undo import Undo
from edge.store.correction_history import CorrectionHistory
from edge.store.database import LAST
from edge.store.listing import Listing
from tests.edge.painted import BLUE, GREEN, RED, Harbour

AMBER = (255, 205, 0)  # somewhat like RED
BERTH = (0.3, 0.4, 0.6, 0.6)


def sailed(database, *colours):
    harbour = Harbour(database)
    for colour in colours:
        harbour.sail(colour)
    return harbour


def groups(database):
    """The passages by number, grouped by vessel."""
    query = "SELECT group_concat(rowid) FROM sightings GROUP BY vessel_id ORDER BY min(rowid)"
    return [sorted(map(int, numbers.split(","))) for (numbers,) in database.execute(query)]


def test_a_name_is_published_kept_found_and_given_with_the_next_match(database):
    harbour = sailed(database, RED, GREEN)
    red, _ = harbour.ids()
    Corrections(harbour.gallery).edit(red, "  Søren  Émile ", "Blue wheelhouse")
    harbour.sail(RED)
    assert harbour.of_kind("identity.matched")[0]["name"] == "Søren Émile"
    assert [one["action"] for one in harbour.of_kind("correction")] == ["named", "noted"]
    listing = Listing(harbour.gallery)
    assert [one["action"] for one in CorrectionHistory(harbour.gallery).page(red, LAST, 9)] == ["noted", "named"]
    for words in ("emi", "SØREN wheel", red[:6], red, '"emile*'):
        assert [one["vessel_id"] for one in listing.vessels("", 9, words)] == [red]
    assert not listing.vessels("", 9, "søren OR x")


def test_a_merge_keeps_the_older_id_and_both_names_and_a_vessel_in_view_follows(database):
    harbour = sailed(database, RED)
    for _ in range(15):
        harbour.show((GREEN, BERTH))
    corrections = Corrections(harbour.gallery)
    older, younger = harbour.ids()
    corrections.edit(older, "Anna")
    corrections.edit(younger, "Anna II")
    assert corrections.merge(younger, older) == older
    harbour.pipeline.end_tracks("east")
    assert harbour.of_kind("track.ended")[-1]["vessel_id"] == older
    assert harbour.of_kind("vessel.merged") == [{"from_vessel_id": younger, "vessel_id": older}]
    record = Listing(harbour.gallery).vessel(younger)
    assert (record["name"], record["notes"], record["sightings"]) == ("Anna", "Also named Anna II", 2)


def test_what_was_split_is_announced_and_is_not_merged_again(database):
    harbour = sailed(database, RED, RED)
    (first,) = harbour.ids()
    (second,) = harbour.of_kind("identity.matched")
    new = Corrections(harbour.gallery).split(first, [second["track_id"]])
    overriding = harbour.of_kind("identity.new")[-1]
    assert (overriding["track_id"], overriding["vessel_id"], overriding["decided_by"]) == (
        second["track_id"],
        new,
        "operator",
    )
    harbour.sail(RED)
    assert harbour.verdicts()[-1] == ("uncertain", None)
    assert len(harbour.gallery) == 2


def test_a_forgotten_vessel_leaves_nothing_even_while_it_is_in_view(database):
    harbour = sailed(database, RED)
    for _ in range(15):
        harbour.show((RED, BERTH))
    Corrections(harbour.gallery).forget(*harbour.ids())
    harbour.show((RED, BERTH))
    harbour.pipeline.end_tracks("east")
    assert harbour.of_kind("track.ended")[-1]["vessel_id"] is None
    for table in ("vessels", "views", "crops", "evidence_crops"):
        assert not database.execute(f"SELECT * FROM {table}").fetchall()


# The colours that pass together, then the groups of passages after the answer "same", and after "different".
REVIEW_CASES = {
    "enrolled beside a look-alike": ([[RED], [AMBER]], [[1, 2]], [[1], [2]]),
    "barely matched": ([[RED], [(255, 180, 0)]], [[1, 2]], [[1], [2]]),
    "between two sisters": ([[RED, RED], [RED]], [[1, 3], [2]], [[1], [2], [3]]),
}


@pytest.mark.parametrize("same", [True, False])
@pytest.mark.parametrize("case", REVIEW_CASES)
def test_an_answer_settles_a_pair_and_undo_brings_it_back(database, case, same):
    harbour = Harbour(database)
    passages, if_same, if_not = REVIEW_CASES[case]
    for colours in passages:
        harbour.sail(*colours)
    review = Review(harbour.gallery)
    before = groups(database)
    for _ in range(2):
        (pair,) = review.pairs(LAST, 9)
        number = review.answer(pair.track_id, pair.candidate_id, same)
        assert sorted(map(len, groups(database))) == sorted(map(len, if_same if same else if_not))
        assert pair.candidate_id not in [one.candidate_id for one in review.pairs(LAST, 9)]
        with pytest.raises(HullprintError, match="settled meanwhile"):
            review.answer(pair.track_id, pair.candidate_id, same)
        Undo(harbour.gallery).undo(number)
        assert (groups(database), harbour.gallery.evidence.review_count()) == (before, 1)
    assert [one["action"] for one in harbour.of_kind("correction")] == [
        "confirmed" if same else "rejected",
        "undone",
    ] * 2
    assert len(CorrectionHistory(harbour.gallery).page(None, LAST, 9)) == 4


def test_a_track_that_is_neither_sister_becomes_a_vessel(database):
    harbour = Harbour(database)
    for colours in ([RED, RED], [RED], [BLUE]):
        harbour.sail(*colours)
    review = Review(harbour.gallery)
    while pairs := review.pairs(LAST, 1):
        review.answer(pairs[0].track_id, pairs[0].candidate_id, same=False)
    assert len(harbour.of_kind("correction")) == 2
    assert all(map(harbour.gallery.views.of_vessel, harbour.ids()))
    assert len(harbour.gallery) == 4
    sisters = harbour.ids()[:2]
    neither = harbour.of_kind("correction")[-1]["vessel_id"]
    assert harbour.gallery.apart_from(neither) == set(sisters)


def test_answers_are_undone_in_turn_and_keep_the_watch_and_a_later_name(database):
    harbour = Harbour(database)
    for colour in (RED, AMBER, (120, 255, 170)):
        harbour.sail(colour)
    review = Review(harbour.gallery)
    watchlist = Watchlist(harbour.gallery)
    before = groups(database)
    red, amber = harbour.ids()[:2]
    watchlist.add("vessel", amber, "Suspect")
    pairs = review.pairs(LAST, 9)
    assert [one.candidate_id for one in pairs] == [amber, red]
    numbers = [review.answer(one.track_id, one.candidate_id, same=True) for one in pairs]
    Corrections(harbour.gallery).edit(red, "Anna")
    for number in reversed(numbers):
        Undo(harbour.gallery).undo(number)
    assert (groups(database), harbour.gallery.vessel(red).name) == (before, "Anna")
    (entry,) = watchlist.entries(LAST, 9)
    again = review.pairs(LAST, 9)
    assert ([one.candidate_id for one in again], entry.note) == ([entry.key, red], "Suspect")
    assert entry.key == amber


def test_look_alikes_with_two_names_are_not_merged(database):
    harbour = sailed(database, RED)
    gallery = harbour.gallery
    (first,) = harbour.ids()
    with gallery.transaction():
        second = gallery.enrol()
    exclusions = Exclusions(gallery, harbour.site.identity)
    for name, expected in ((None, False), ("pilot 1", False), ("Pilot 2", True)):
        Corrections(gallery).edit(first, "Pilot 1")
        Corrections(gallery).edit(second, name)
        assert exclusions.are_two(first, second) == expected


def test_a_merge_keeps_it_apart_from_a_vessel_that_only_another_node_knows(database):
    gallery = Harbour(database).gallery
    with gallery.transaction():
        first = gallery.enrol()
        gallery.edit(first, apart='["elsewhere"]')
        assert gallery.apart_from(gallery.merge(first, gallery.enrol())) == {"elsewhere"}
