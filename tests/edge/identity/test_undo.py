"""Any correction can be undone, in any order, and what was done since stays."""

from itertools import permutations

import pytest
from typer.testing import CliRunner

from edge.alerts.watchlist import Watchlist
from edge.cli.gallery import app
from edge.core.settings import Limits
from edge.reid.scorer import Join
from edge.store.retention import Retention
from tests.edge.operated import AMBER, BARELY_RED, MINT, OperatedHarbour
from tests.edge.painted import BLUE, GREEN, RED


def test_undoing_a_yes_brings_back_the_id_and_its_views(database):
    site = OperatedHarbour(database, RED, RED, AMBER, AMBER, identity={"most_views": 2})
    red, amber = site.vessels
    before = site.contents()
    number = site.answer(same=True, index=-1)  # the oldest pair, which asks whether amber is red
    assert len(site.get(f"/vessels/{red}")["views"]) == 2
    site.undo(number)
    assert site.contents() == before
    assert site.of_kind("vessel.unmerged") == [{"from_vessel_id": amber, "vessel_id": red}]
    assert [(one["vessel_id"], one["revision"]) for one in site.of_kind("identity")[-2:]] == [(amber, True)] * 2
    site.sail(AMBER)
    assert site.of_kind("identity.matched")[-1]["vessel_id"] == amber


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_merge_a_split_and_a_name_are_undone_in_any_order(database, order):
    site = OperatedHarbour(database, RED, RED, BLUE)
    before = site.contents()
    numbers = [site.merge(*site.vessels)]
    site.split(site.vessels[0], site.tracks()[1])
    numbers.append(site.last_correction())
    site.edit(site.vessels[0], name="Anna")
    numbers.append(site.last_correction())
    for place in order:
        site.undo(numbers[place])
    assert site.contents() == before


def test_an_undo_leaves_a_colleagues_later_answer(database):
    site = OperatedHarbour(database, RED, AMBER, MINT)
    red, amber, _ = site.vessels
    first = site.answer(True, 0)  # mint is amber
    site.answer(True, 0)  # amber is red
    site.undo(first)
    assert site.owners() == [red, red, site.vessels[2]] != [red, amber, amber]


def test_after_a_split_the_merge_is_undone_and_each_vessel_has_its_own_mmsi_and_watch(database):
    site = OperatedHarbour(database, RED, RED, BLUE)
    alba, berta = site.vessels
    site.edit(alba, name="Alba")
    site.edit(berta, name="Berta", mmsi=211000002)
    Watchlist(site.gallery).add("vessel", berta, "Suspect")
    number = site.merge(alba, berta)
    merged = site.get(f"/vessels/{alba}")
    assert (merged["mmsi"], merged["notes"], len(merged["watched_by"])) == (211000002, "Also named Berta", 1)
    new = site.split(alba, site.tracks()[1])
    site.undo(number)
    assert site.owners() == [alba, new, berta]
    vessels = [site.get(f"/vessels/{one}") for one in (alba, new, berta)]
    assert [(one["name"], one["mmsi"], one["notes"], len(one["watched_by"])) for one in vessels] == [
        ("Alba", None, "", 0),
        (None, None, "", 0),
        ("Berta", 211000002, "", 1),
    ]


def test_what_is_entered_after_a_merge_replaces_both_and_stays_with_the_older_id(database):
    site = OperatedHarbour(database, RED, BLUE)
    older, younger = site.vessels
    site.edit(younger, name="Berta", notes="Pays late", length_m=9)
    number = site.merge(older, younger)
    site.edit(older, name="Anna", notes="Mine", length_m="")
    merged = site.get(f"/vessels/{older}")
    assert (merged["name"], merged["notes"], merged["given_length_m"]) == ("Anna", "Mine", None)
    site.undo(number)
    parted = [site.get(f"/vessels/{one}") for one in site.vessels]
    assert [(one["name"], one["notes"], one["given_length_m"]) for one in parted] == [
        ("Anna", "Mine", None),
        ("Berta", "Pays late", 9),
    ]


def test_the_vessel_that_a_no_has_made_goes_back_with_its_later_passages(database):
    site = OperatedHarbour(database, RED, BARELY_RED)
    number = site.answer(same=False)
    red, new = site.ids()
    site.sail(BARELY_RED)
    assert site.owners() == [red, new, new]
    site.undo(number)
    assert site.owners() == [red] * 3
    assert site.of_kind("vessel.merged") == [{"from_vessel_id": new, "vessel_id": red}]


def test_undoing_a_no_frees_its_candidate_and_leaves_the_later_no(database):
    site = OperatedHarbour(database, [RED, RED], RED)
    before = site.contents()
    first = site.answer(same=False)
    between = site.contents()
    site.undo(site.answer(same=False))
    assert site.contents() == between != before
    assert site.of_kind("identity")[-1]["vessel_id"] is None
    site.undo(first)
    assert site.contents() == before


@pytest.mark.parametrize("colours", [(BLUE, RED), (RED, BLUE)])
def test_a_mistaken_merge_is_undone_and_later_passages_go_with_their_hull(database, colours):
    site = OperatedHarbour(database, *colours)
    ids = dict(zip(colours, site.vessels, strict=True))
    site.name_and_watch(ids[BLUE])
    watched = site.get("/watchlist")
    number = site.merge(*site.vessels)
    for colour in (RED, BLUE, RED, BLUE):
        site.sail(colour)
    site.undo(number)
    assert ([site.gallery.vessel(ids[one]).name for one in (BLUE, RED)], site.get("/watchlist")) == (
        ["Blue", None],
        watched,
    )
    assert site.owners()[2:] == [ids[RED], ids[BLUE]] * 2
    assert [one["action"] for one in site.get(f"/corrections?vessel_id={ids[BLUE]}")][-1] == "named"
    site.now_s += 100
    site.events.clear()
    site.sail(RED, BLUE)
    assert [one["vessel_id"] for one in site.of_kind("alert")] == [ids[BLUE]]
    assert site.api.post(f"/corrections/{number}/undo").status_code == 404


@pytest.mark.parametrize("since", ["named", "joined"])
def test_undoing_a_split_brings_back_its_passage_and_not_the_vessel_that_it_has_become(database, since):
    site = OperatedHarbour(database, RED, RED, BLUE)
    red, blue = site.vessels
    new = site.split(red, site.tracks()[1])
    number = site.last_correction()
    if since == "named":
        site.edit(new, name="Berta")
    else:
        site.revise(Join(new, blue))
    site.undo(number)
    assert (site.owners(), site.gallery.vessel(red).name) == ([red, red, blue], None)


def test_a_change_of_the_mmsi_is_undone_in_one_step(database):
    site = OperatedHarbour(database, RED)
    for mmsi in (211000001, 211000002):
        site.edit(*site.vessels, mmsi=mmsi)
    site.undo(site.last_correction())
    assert site.gallery.vessel(*site.vessels).mmsi == 211000001


def test_a_split_is_undone_only_once(database):
    site = OperatedHarbour(database, RED, RED)
    site.split(site.vessels[0], site.tracks()[1])
    site.undo(number := site.last_correction())
    assert [(one["is_undone"], one["undoable"]) for one in site.get("/corrections")] == [(False, True), (True, False)]
    assert site.api.post(f"/corrections/{number}/undo").status_code == 404


def test_an_undo_can_be_undone(database):
    site = OperatedHarbour(database, RED, BLUE)
    apart = site.contents()
    number = site.merge(*site.vessels)
    merged = site.contents()
    site.undo(site.undo(number))
    assert site.contents() == merged
    site.undo(number)
    assert site.contents() == apart


def test_a_merge_is_undone_after_the_pictures_have_expired(database):
    site = OperatedHarbour(database, RED, GREEN, identity={"most_views": 1})
    number = site.merge(*site.vessels)
    Retention(database, Limits(observations_mb=1e-6)).prune()
    site.undo(number)
    site.sail(GREEN)
    assert site.owners() == [*site.vessels, site.vessels[1]]


def test_what_was_erased_is_not_offered_for_an_undo(database):
    site = OperatedHarbour(database, RED, RED, BLUE)
    site.api.delete(f"/passages/{site.tracks()[1]}").raise_for_status()
    site.api.delete(f"/vessels/{site.vessels[1]}").raise_for_status()
    corrections = site.get("/corrections")
    assert [(one["action"], one["undoable"]) for one in corrections] == [("forgotten", False), ("deleted", False)]
    assert site.api.post(f"/corrections/{corrections[0]['number']}/undo").status_code == 404


def test_the_commands_undo_and_split(database):
    site = OperatedHarbour(database, BLUE, RED)
    blue, red = site.vessels

    def gallery(*arguments):
        return CliRunner().invoke(app, [*arguments, "--state", str(site.site.state)])

    gallery("merge", blue, red)
    gallery("name", blue, "Anna")
    assert gallery("undo", blue).stdout.split() == [blue, red]
    assert "nothing to undo" in str(gallery("undo", blue).exception)
    gallery("merge", blue, red)
    new = gallery("split", blue, site.tracks()[0], "--keep-identity").stdout.strip()
    assert site.owners() == [blue, new]
