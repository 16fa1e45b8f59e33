"""What operators do to the gallery, while the pipeline goes on."""

import pytest
from PIL import Image

from edge.alerts.watchlist import Watchlist
from edge.core.errors import HullprintError
from edge.identity.claims import placing
from edge.identity.corrections import Corrections
from edge.identity.derivation import Identities
from edge.identity.enrolment import Enrolment
from edge.identity.history import History
from edge.identity.photographs import PhotographModels
from edge.identity.review import Review
from edge.identity.undo import undo
from edge.store.database import LAST
from edge.store.listing import Listing
from edge.store.packing import pack_embedding
from tests.edge.operated import AMBER, BARELY_RED, MINT, OperatedHarbour
from tests.edge.painted import BLUE, GREEN, RED, Harbour

BERTH = (0.3, 0.4, 0.6, 0.6)


def groups(database):
    """The passages by number, grouped by vessel."""
    query = "SELECT group_concat(rowid) FROM passages GROUP BY vessel_id ORDER BY min(rowid)"
    return [sorted(map(int, numbers.split(","))) for (numbers,) in database.execute(query)]


def test_a_name_is_published_kept_found_and_given_with_the_next_match(database):
    harbour = OperatedHarbour(database, RED, GREEN)
    red, _ = harbour.ids()
    Corrections(harbour.gallery).edit(red, "  Søren  Émile ", "Blue wheelhouse")
    harbour.sail(RED)
    assert harbour.of_kind("identity.matched")[0]["name"] == "Søren Émile"
    assert [one["action"] for one in harbour.of_kind("correction")] == ["named", "noted"]
    listing = Listing(harbour.gallery)
    assert [one["action"] for one in History(harbour.gallery).corrections(red)] == ["noted", "named"]
    for words in ("emi", "SØREN wheel", red[:6], red, '"emile*'):
        assert [one["vessel_id"] for one in listing.vessels("", 9, words)] == [red]
    assert not listing.vessels("", 9, "søren OR x")


def test_a_merge_keeps_the_older_id_and_both_names_and_a_vessel_in_view_follows(database):
    harbour = OperatedHarbour(database, RED)
    for _ in range(15):
        harbour.show((GREEN, BERTH))
    corrections = Corrections(harbour.gallery)
    older, younger = harbour.ids()
    corrections.edit(older, "Anna")
    corrections.edit(younger, "Anna II")
    corrections.merge(younger, older)
    harbour.pipeline.end_tracks("east")
    assert harbour.of_kind("track.ended")[-1]["vessel_id"] == older
    assert harbour.of_kind("vessel.merged") == [{"from_vessel_id": younger, "vessel_id": older}]
    record = Listing(harbour.gallery).vessel(younger)
    assert (record["name"], record["notes"], record["sightings"]) == ("Anna", "Also named Anna II", 2)


def test_what_was_split_is_announced_and_is_not_merged_again(database):
    harbour = OperatedHarbour(database, RED, RED)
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
    assert len(harbour.gallery.vessels) == 2


def test_a_forgotten_vessel_leaves_nothing_even_while_it_is_in_view(database):
    harbour = OperatedHarbour(database, RED)
    for _ in range(15):
        harbour.show((RED, BERTH))
    Corrections(harbour.gallery).forget(*harbour.ids())
    harbour.show((RED, BERTH))
    harbour.pipeline.end_tracks("east")
    assert harbour.of_kind("track.ended")[-1]["vessel_id"] is None
    for table in ("vessels", "tracks", "observations", "crops", "embeddings", "candidates"):
        assert not database.execute(f"SELECT * FROM {table}").fetchall()


# The colours that pass together, then the groups of passages after the answer "same", and after "different".
REVIEW_CASES = {
    "enrolled beside a look-alike": ([[RED], [AMBER]], [[1, 2]], [[1], [2]]),
    "barely matched": ([[RED], [BARELY_RED]], [[1, 2]], [[1], [2]]),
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
        (pair,) = review.questions(LAST, 9)
        number = review.answer(pair.track_id, pair.candidates[0].vessel_id, same)
        assert sorted(map(len, groups(database))) == sorted(map(len, if_same if same else if_not))
        assert pair.candidates[0].vessel_id not in [one.candidates[0].vessel_id for one in review.questions(LAST, 9)]
        with pytest.raises(HullprintError, match="settled meanwhile"):
            review.answer(pair.track_id, pair.candidates[0].vessel_id, same)
        undo(harbour.gallery, number)
        assert (groups(database), harbour.gallery.comparisons.count_in_doubt()) == (before, 1)
    assert [one["action"] for one in harbour.of_kind("correction")] == [
        "confirmed" if same else "rejected",
        "undone",
    ] * 2
    assert len(History(harbour.gallery).corrections()) == 4


def test_a_track_that_is_neither_sister_becomes_a_vessel(database):
    harbour = Harbour(database)
    for colours in ([RED, RED], [RED], [BLUE]):
        harbour.sail(*colours)
    review = Review(harbour.gallery)
    while pairs := review.questions(LAST, 1):
        review.answer(pairs[0].track_id, pairs[0].candidates[0].vessel_id, same=False)
    assert len(harbour.of_kind("correction")) == 2
    assert all(map(harbour.gallery.observations.views, harbour.ids()))
    assert len(harbour.gallery.vessels) == 4
    sisters = harbour.ids()[:2]
    neither = harbour.of_kind("correction")[-1]["vessel_id"]
    assert harbour.gallery.vessels.apart_from(harbour.gallery.vessel(neither)) == set(sisters)


def test_answers_are_undone_in_turn_and_keep_the_watch_and_a_later_name(database):
    harbour = Harbour(database)
    for colour in (RED, AMBER, MINT):
        harbour.sail(colour)
    review = Review(harbour.gallery)
    watchlist = Watchlist(harbour.gallery)
    before = groups(database)
    red, amber = harbour.ids()[:2]
    watchlist.add("vessel", amber, "Suspect")
    pairs = review.questions(LAST, 9)
    assert [one.candidates[0].vessel_id for one in pairs] == [amber, red]
    numbers = [review.answer(one.track_id, one.candidates[0].vessel_id, same=True) for one in pairs]
    Corrections(harbour.gallery).edit(red, "Anna")
    for number in reversed(numbers):
        undo(harbour.gallery, number)
    assert (groups(database), harbour.gallery.vessel(red).name) == (before, "Anna")
    (entry,) = watchlist.entries(LAST, 9)
    again = review.questions(LAST, 9)
    assert ([one.candidates[0].vessel_id for one in again], entry.note) == ([entry.key, red], "Suspect")
    assert entry.key == amber


def test_look_alikes_with_two_names_are_not_merged(database):
    site = OperatedHarbour(database, RED, BLUE)
    first, second = site.vessels
    site.edit(first, name="Pilot 1")
    for name, expected in (("", False), ("pilot 1", False), ("Pilot 2", True)):
        site.edit(second, name=name)
        assert site.pipeline.recogniser.known(site.gallery).are_two(first, second) == expected


@pytest.mark.parametrize("colours", [(RED, BLUE), (BLUE, RED)])
def test_assigning_a_vessels_last_passage_gives_the_other_none_of_its_particulars(database, colours):
    site = OperatedHarbour(database, *colours)
    ids = dict(zip(colours, site.vessels, strict=True))
    site.edit(ids[RED], name="Pilot", length_m=9)
    site.edit(ids[BLUE], name="Berta")
    site.post(f"/passages/{site.tracks()[colours.index(RED)]}/assign", vessel_id=ids[BLUE])
    rows = {(one["vessel_id"], one["name"], one["length_m"]) for one in site.get("/passages")}
    assert rows == {(ids[BLUE], "Berta", None)}
    pilot = site.get(f"/vessels/{ids[RED]}")
    assert (pilot["name"], pilot["given_length_m"], pilot["sightings"]) == ("Pilot", 9, 0)


@pytest.mark.parametrize("keep_identity", [False, True])
def test_a_split_leaves_the_identity_on_the_side_that_the_operator_chooses(database, keep_identity):
    site = OperatedHarbour(database, BLUE, RED)
    blue, red = site.vessels
    site.name_and_watch(blue)
    blue_track, red_track = site.tracks()
    site.merge(blue, red)
    new_id = site.split(blue, blue_track if keep_identity else red_track, keep_identity=keep_identity)
    new = site.get(f"/vessels/{new_id}")
    assert (new["name"], new["watch_entry"], new["pictured_by"]) == (None, None, red_track)
    site.sail(RED)
    assert not site.of_kind("alert")


def test_forgetting_leaves_nothing_that_was_entered_in_the_file(database):
    site = OperatedHarbour(database, RED, BLUE, GREEN)
    red, blue, _ = site.vessels
    site.edit(red, name="Zuleika", notes="Quarrelsome")
    site.edit(blue, name="Xanthippe")
    site.merge(red, blue)
    site.api.delete(f"/vessels/{red}").raise_for_status()
    with database:
        database.execute("DELETE FROM outbox")
    stored = "".join(database.iterdump()).lower()
    words = ("zuleika", "quarrelsome", "xanthippe")
    assert [word for word in words if word in stored or word[1:].encode().hex() in stored] == []
    assert (len(site.get("/passages")), site.get("/vessels?q=Zuleika")) == (1, [])


def test_a_stale_page_overwrites_and_forgets_nothing(database):
    site = OperatedHarbour(database, RED, GREEN)
    red, green = site.vessels
    site.edit(red, notes="A colleague's")
    before = site.contents()
    stale = site.api.patch(f"/vessels/{red}", json={"name": "Anna", "notes": "Mine", "previous_notes": ""})
    assert (stale.status_code, site.contents()) == (409, before)
    site.edit(red, name="Anna", previous_name="")
    assert site.api.patch(f"/vessels/{red}", json={"name": "Berta", "previous_name": ""}).status_code == 409
    site.merge(red, green)
    assert [site.api.delete(f"/vessels/{one}?former_id_count=0").status_code for one in (red, green)] == [409, 409]
    assert site.api.delete(f"/vessels/{red}?former_id_count=1").status_code == 204


def test_a_track_that_is_enrolled_and_then_barely_matched_is_no_view(database):
    site = OperatedHarbour(database, RED)
    for _ in range(15):
        site.show((GREEN, BERTH))
    (passage,) = site.pipeline.passages["east"].values()
    passage.window.discard(tuple(passage.window.crops))
    passage.schedule.reopen()
    for _ in range(60):
        site.show((BARELY_RED, BERTH))
    site.pipeline.end_tracks("east")
    assert site.verdicts() == [("new", 0), ("new", 1), ("matched", 0)]
    assert 0.98 < site.of_kind("identity")[-1]["probability"] < site.site.identity.sure_probability
    assert [one["track_id"] for one in site.get(f"/vessels/{site.vessels[0]}")["views"]] == site.tracks()[:1]


def test_a_passages_first_identity_is_no_revision_even_if_an_operator_gives_it(database):
    site = OperatedHarbour(database, RED)
    site.sail(BLUE, length=0.1)  # too small for an id
    for _ in range(2):
        site.post(
            f"/passages/{site.tracks()[1]}/" + ("enrol" if site.owners()[1] else "assign"), vessel_id=site.vessels[0]
        )
    assert [one["revision"] for one in site.of_kind("identity")] == [False, False, True]


def test_a_forgotten_photograph_can_be_enrolled_again_and_forgotten_again(database, tmp_path):
    site = OperatedHarbour(database)
    Image.new("RGB", (80, 30), RED).save(photograph := tmp_path / "1.png")
    enrolment = Enrolment(site.gallery, PhotographModels(None, site.embedder, None))
    for _ in range(2):
        vessel_id = enrolment.enrol("Anna", [photograph], ["Anna"])
        site.sail(RED)
        assert site.of_kind("identity")[-1]["name"] == "Anna"
        Corrections(site.gallery).forget(vessel_id)
        assert not database.execute("SELECT * FROM crops").fetchall()


def test_a_regular_visitor_does_not_hide_its_look_alike_from_the_search(database):
    site = OperatedHarbour(database, RED, AMBER)
    red, amber = site.vessels
    first = site.gallery.observations.get(site.tracks()[0])
    with site.gallery.transaction():
        for track_id in map(str, range(130)):
            site.gallery.observations.keep(track_id, [], pack_embedding("painted", first.embedding))
            Identities(site.gallery).say([placing(track_id, red)])
    nearest = site.pipeline.recogniser.known(site.gallery).nearest(first.embedding.search_keys()[0], 16)
    assert [one.vessel_id for one in nearest] == [red] * 4 + [amber]
