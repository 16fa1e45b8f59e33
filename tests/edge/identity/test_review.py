"""Answers about several candidates at once, corrections of single passages, and their undo."""

import pytest

from tests.edge.operated import OperatedHarbour
from tests.edge.painted import BLUE, GREEN, RED

NEARLY_RED, PURPLE = (255, 0, 185), (255, 0, 255)
SITES = {
    "new": (RED, BLUE, PURPLE),
    "uncertain": ([RED, RED], RED),
    "matched": (RED, BLUE, NEARLY_RED),
}


def choose(site, question, *places):
    shown = [one["vessel_id"] for one in question["candidates"]]
    body = {"vessel_id": question["passage"]["vessel_id"], "shown": shown, "same": [shown[one] for one in places]}
    return site.api.post(f"/review/{question['passage']['track_id']}/choose", json=body)


def assert_undone(site, numbers, before):
    site.api.post("/corrections/undo", json={"numbers": numbers}).raise_for_status()
    assert site.contents() == before


@pytest.mark.parametrize(
    ("verdict", "places", "vessels"),
    [
        ("new", (1,), 2),
        ("new", (0, 1), 1),
        ("new", (), 3),
        ("uncertain", (1,), 2),
        ("uncertain", (0, 1), 1),
        ("uncertain", (), 3),
        ("matched", (0,), 2),
        ("matched", (1,), 2),
        ("matched", (0, 1), 1),
        ("matched", (), 3),
    ],
)
def test_any_choice_among_the_candidates_is_applied_and_undone(database, verdict, places, vessels):
    site = OperatedHarbour(database, *SITES[verdict])
    if verdict == "matched":  # let the runner-up be likely enough to be shown
        with database:
            database.execute("UPDATE candidates SET probability = 0.03, is_doubtful = 1 WHERE rank = 1")
    before = site.contents()
    question = site.get("/review/next")
    shown = [one["vessel_id"] for one in question["candidates"]]
    assert (question["passage"]["verdict"], len(shown)) == (verdict, 2)
    numbers = choose(site, question, *places).raise_for_status().json()["corrections"]
    passage = site.get(f"/passages/{question['passage']['track_id']}")
    same = [place for place, one in enumerate(shown) if site.gallery.vessel(one).id == passage["vessel_id"]]
    assert (tuple(same), len(site.gallery.vessels), passage["confirmed"]) == (places, vessels, True)
    assert (site.get("/review/next"), site.get("/status")["to_review"]) == (None, 0)
    assert_undone(site, numbers, before)


def test_an_answer_is_refused_if_its_vessels_have_changed_since_they_were_shown(database):
    site = OperatedHarbour(database, GREEN, *SITES["new"])
    question = site.get("/review/next")
    site.merge(site.vessels[0], question["passage"]["vessel_id"])
    assert choose(site, question, 0).status_code == 409


def test_a_skipped_passage_is_left_out(database):
    site = OperatedHarbour(database, *SITES["new"])
    track_id = site.get("/review/next")["passage"]["track_id"]
    assert site.get(f"/review/next?skip={track_id}") is None


@pytest.mark.parametrize(("passage", "vessels"), [(0, 3), (1, 2)])
def test_assigning_a_passage_leaves_no_empty_vessel_and_is_undone(database, passage, vessels):
    site = OperatedHarbour(database, GREEN, RED, BLUE, RED)
    before = site.contents()
    track_id = site.get("/passages")[passage]["track_id"]
    number = site.api.post(f"/passages/{track_id}/assign", json={"vessel_id": site.vessels[0]}).json()["correction"]
    assert site.of_kind("identity")[-1]["vessel_id"] == site.vessels[0]
    assert len(site.gallery.vessels) == vessels
    assert_undone(site, [number], before)


def test_a_vessels_only_passage_and_one_in_view_are_not_deleted(database):
    site = OperatedHarbour(database, GREEN, RED)
    for _ in range(12):
        site.show((RED, (0.3, 0.3, 0.6, 0.5)))
    answers = [site.api.delete(f"/passages/{one['track_id']}").status_code for one in site.get("/passages")]
    assert answers == [409, 204, 409]


def test_the_count_leaves_out_settled_passages(database):
    site = OperatedHarbour(database, RED, GREEN, BLUE, (255, 240, 0), (0, 255, 240), (240, 0, 255))
    counts = [site.get("/status")["to_review"]]
    for pair in site.get("/review"):
        site.merge(pair["passage"]["vessel_id"], pair["candidate"]["vessel_id"])
        counts.append(site.get("/status")["to_review"])
    assert counts == [3, 2, 1, 0]
    assert site.get("/status?brief=true")["to_review"] is None


def test_forgetting_the_first_candidate_leaves_the_question_about_the_second(database):
    site = OperatedHarbour(database, *SITES["new"])
    first, second = (one["vessel_id"] for one in site.get("/review/next")["candidates"])
    site.api.delete(f"/vessels/{first}").raise_for_status()
    assert [one["vessel_id"] for one in site.get("/review/next")["candidates"]] == [second]
