"""Which questions the review asks, and what the answers about a grid do."""

import pytest

from edge.identity.questions import questions
from edge.identity.revisions import Join
from tests.benchmarks.questions import days_of_review
from tests.edge.doubts import WHITE, WHOLE, passages, set_doubts
from tests.edge.operated import OperatedHarbour
from tests.edge.painted import BLUE, GREEN, RED


def asked(site):
    """For each question, the passages that are its tiles, by their indices."""
    return [[passages(site).index(tile.track_id) for tile in one.tiles] for one in questions(site.gallery)]


def answer(site, question, *same):
    tiles = [{"track_id": one["track_id"], "vessel_id": one["vessel_id"]} for one in question["tiles"]]
    answers = [tile | {"same": one} for tile, one in zip(tiles, same, strict=True)]
    return site.api.post(f"/review/question/{question['vessel']['vessel_id']}", json={"answers": answers})


def test_only_what_the_pictures_can_tell_is_asked_and_look_alikes_share_a_grid(database):
    site = OperatedHarbour(database, RED, GREEN, BLUE, WHITE)
    for doubts, seen, tiles in (
        ({1: {0: 0.7}, 2: {1: 0.6}, 3: {0: 0.5}}, WHOLE, [[1, 3, 2]]),
        ({1: {0: 0.3}, 3: {2: 0.8}}, WHOLE, [[3], [1]]),
        ({3: {0: 0.3, 1: 0.25, 2: 0.2}}, WHOLE, []),  # one of several look-alikes
        ({1: {0: 0.7}}, [1, 0, 0, 0], []),  # only an end of it
        ({1: {0: 0.05}}, WHOLE, []),
    ):
        set_doubts(site, doubts, seen)
        assert asked(site) == tiles


def test_vessels_that_were_seen_together_are_not_asked_about_and_share_no_grid(database):
    site = OperatedHarbour(database, BLUE, [RED, GREEN])
    set_doubts(site, {2: {1: 0.9}})
    assert asked(site) == []
    set_doubts(site, {1: {0: 0.9}, 2: {0: 0.8}})
    assert asked(site) == [[1]]


def test_confident_matches_come_up_once_their_vessel_is_known(database):
    site = OperatedHarbour(database, *[RED] * 5)
    assert asked(site) == []
    site.edit(site.vessels[0], name="Anna")
    assert sorted(*asked(site)) == [1, 2, 3, 4]


@pytest.mark.parametrize(("same", "vessels"), [(True, 1), (False, 4), (None, 2)])
def test_each_kind_of_tile_is_answered_once_and_can_be_taken_back(database, same, vessels):
    site = OperatedHarbour(database, RED, RED, GREEN, BLUE, [RED, RED], RED)
    red, green, *_ = site.vessels
    for other in set(site.owners()[4:6]) - {red, None}:
        site.api.delete(f"/vessels/{other}")
    site.revise(Join(red, green))
    tracks = passages(site)
    kinds = {tracks[1]: "match", tracks[2]: "match", tracks[3]: "vessel", tracks[-1]: "passage"}
    with site.gallery.transaction():
        site.gallery.sql.execute("DELETE FROM comparisons WHERE track_id IN (?, ?)", tracks[4:6])
        site.gallery.sql.execute("UPDATE candidates SET probability = 0")
        for track_id in (tracks[3], tracks[-1]):
            query = """UPDATE candidates SET (probability, track_id) = (0.6, ?) WHERE rank = 0
                       AND comparison = (SELECT number FROM comparisons WHERE track_id = ?)"""
            site.gallery.sql.execute(query, (tracks[0], track_id))
    before = site.owners()
    question = site.get("/review/question")["question"]
    assert {one["track_id"]: one["kind"] for one in question["tiles"]} == kinds
    given = answer(site, question, *[same] * 4).raise_for_status().json()
    assert len({site.gallery.tracks.get(one).vessel_id for one in [tracks[0], *kinds]} - {None}) == vessels
    assert site.get("/review/question") == {"question": None, "answered_today": 1, "left_today": 0, "open": 0}
    assert same is None or answer(site, question, *[same] * 4).status_code == 409
    site.api.post("/review/answers/undo", json=given).raise_for_status()
    assert site.owners() == before
    assert site.get("/review/question")["question"]["tiles"] == question["tiles"]


def test_the_day_ends_after_its_number_of_questions(database, monkeypatch):
    monkeypatch.setattr("edge.identity.questions.DAILY_QUESTIONS", 1)
    site = OperatedHarbour(database, RED, GREEN, BLUE, WHITE)
    set_doubts(site, {1: {0: 0.3}, 3: {2: 0.8}})
    assert site.get("/status")["questions"] == 1
    assert [(one["asked"], one["left open"]) for one in days_of_review(site.site.state)] == [(1, 1)]
    answer(site, site.get("/review/question")["question"], False).raise_for_status()
    assert site.get("/review/question") == {"question": None, "answered_today": 1, "left_today": 0, "open": 1}
    assert site.get("/review/question?more=true")["question"]
    with site.gallery.transaction():
        site.gallery.sql.execute("UPDATE metadata SET value = '2026-01-01' WHERE name = 'review_day'")
    assert site.get("/status")["questions"] == 1
