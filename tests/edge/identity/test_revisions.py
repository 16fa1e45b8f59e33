"""The daemon joins and splits ids. A person can undo that, and is never overruled or spoken for."""

import pytest

from edge.core.assertions import Claim
from edge.identity.claims import placing
from edge.identity.derivation import Identities
from edge.reid.scorer import Join, Part
from tests.edge.operated import OperatedHarbour
from tests.edge.painted import BLUE, RED


def join(site):
    site.revise(Join(*site.vessels[::-1]))


def part(site, *places):
    site.revise(Part(site.vessels[0], [site.tracks()[one] for one in places]))


def test_a_join_is_the_models_word_and_is_not_made_again_after_an_undo(database):
    site = OperatedHarbour(database, RED, BLUE)
    red, blue = site.vessels
    join(site)
    (made,) = site.get("/corrections")
    assert (made["action"], made["decided_by"], made["by"], site.owners()) == ("merged", "models", None, [red, red])
    assert (site.of_kind("vessel"), site.of_kind("correction")) == ([{"from_vessel_id": blue, "vessel_id": red}], [])
    undone = site.undo(made["number"])
    join(site)
    assert site.owners() == [red, blue]
    site.undo(undone)
    assert site.owners() == [red, red]


@pytest.mark.parametrize("places", [(1, 2), (0,)])
def test_in_a_split_the_oldest_passage_keeps_the_id_and_the_others_are_announced_as_revised(database, places):
    site = OperatedHarbour(database, RED, RED, RED)
    part(site, *places)
    red, new, _ = site.owners()
    assert site.owners() == [*site.vessels, new, new] != [red] * 3
    revised = site.of_kind("identity")[-2:]
    assert {(one["vessel_id"], one["decided_by"], one["revision"]) for one in revised} == {(new, "models", True)}
    assert not any(one["confirmed"] for one in site.get("/passages"))


def test_a_split_that_was_undone_is_not_made_again(database):
    site = OperatedHarbour(database, RED, RED, RED)
    part(site, 2)
    site.undo(site.last_correction())
    for places in ((2,), (0, 1)):
        part(site, *places)
    assert site.owners() == site.vessels * 3


def test_splitting_its_own_merge_gives_the_former_id_back_and_can_be_undone(database):
    site = OperatedHarbour(database, RED, BLUE, BLUE)
    red, blue = site.vessels
    join(site)
    part(site, 1, 2)
    assert site.owners() == [red, blue, blue]
    site.undo(site.last_correction())
    part(site, 1, 2)
    assert site.owners() == [red] * 3


@pytest.mark.parametrize("word", ["merge", "name", "confirmation"])
def test_it_splits_off_no_passage_that_a_person_has_vouched_for(database, word):
    site = OperatedHarbour(database, RED, RED, BLUE)
    red = site.vessels[0]
    if word == "merge":
        site.merge(*site.vessels)
    elif word == "name":
        site.edit(red, name="Anna")
    else:
        site.post(f"/passages/{site.tracks()[1]}/assign", vessel_id=red)
    site.sail(RED)
    part(site, 1)
    part(site, 3)
    assert [one == red for one in site.owners()] == [True, True, word == "merge", False]


@pytest.mark.parametrize("word", ["split", "names", "MMSIs"])
def test_it_joins_no_two_that_a_person_has_told_apart(database, word):
    site = OperatedHarbour(database, RED, RED if word == "split" else BLUE)
    if word == "split":
        site.vessels.append(site.split(site.vessels[0], site.tracks()[1]))
    for number, vessel_id in enumerate(site.vessels):
        if word != "split":
            site.edit(vessel_id, **{"names": {"name": f"Pilot {number}"}, "MMSIs": {"mmsi": 211000001 + number}}[word])
    join(site)
    assert site.owners() == site.vessels


def test_a_person_can_merge_what_it_has_split(database):
    site = OperatedHarbour(database, RED, BLUE)
    join(site)
    part(site, 1)
    site.merge(*site.vessels)
    assert site.owners() == [site.vessels[0]] * 2


def test_it_does_not_join_a_vessel_with_the_one_that_a_passage_was_taken_from(database):
    site = OperatedHarbour(database, RED, RED, BLUE)
    red, blue = site.vessels
    site.post(f"/passages/{site.tracks()[1]}/assign", vessel_id=blue)
    join(site)
    assert site.owners() == [red, blue, blue]


def test_what_it_splits_off_stays_apart_from_what_a_person_has_split_off(database):
    site = OperatedHarbour(database, RED, RED, RED)
    by_person = site.split(site.vessels[0], site.tracks()[2])
    part(site, 1)
    site.revise(Join(site.owners()[1], by_person))
    assert len(set(site.owners())) == 3


def test_the_passages_that_a_person_has_chosen_to_keep_the_identity_are_confirmed(database):
    site = OperatedHarbour(database, RED, RED)
    site.split(site.vessels[0], site.tracks()[1], keep_identity=True)
    assert [one["confirmed"] for one in site.get("/passages")] == [True, True]


@pytest.mark.parametrize("tie", ["MMSI", "mooring"])
def test_appearance_does_not_part_what_a_clue_has_put_together(database, tie):
    site = OperatedHarbour(database, RED, RED)
    sent = {"mmsi": 211000001, "name": None, "ship_type": None, "sure": True}
    claims = [Claim("sends", one, value=sent, source="ais") for one in site.tracks()]
    if tie == "mooring":
        claims = [placing(site.tracks()[1], site.vessels[0], source="models", expected=True)]
    with site.gallery.transaction():
        Identities(site.gallery).say(claims)
    part(site, 1)
    assert site.owners() == site.vessels * 2
