"""An undo reverses one correction exactly, or refuses."""

import json

import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from edge.alerts.watchlist import Watchlist
from edge.cli.gallery import app
from edge.core.settings import Limits
from edge.store.database import LAST
from edge.store.retention import Retention
from edge.web.api import build_api
from tests.edge.painted import BLUE, GREEN, RED, Harbour

AMBER = (255, 205, 0)  # somewhat like RED
MINT = (120, 255, 170)  # somewhat like AMBER
BARELY_RED = (255, 180, 0)


class OperatedHarbour(Harbour):
    """A harbour that some vessels have passed, with a client for the API that operators use."""

    def __init__(self, database, *passages, **settings):
        super().__init__(database, **settings)
        for colours in passages:
            self.sail(*(colours if isinstance(colours, list) else [colours]))
        self.vessels = self.ids()
        self.api = TestClient(build_api(self.pipeline, dict), "http://localhost/api")

    def get(self, route):
        return self.api.get(route).raise_for_status().json()

    def answer(self, same, index=0):
        pair = self.get("/review")[index]
        body = {"vessel_id": pair["candidate"]["vessel_id"], "same": same}
        return self.api.post(f"/review/{pair['passage']['track_id']}", json=body).json()["correction"]

    def merge(self, first, second):
        self.api.post(f"/vessels/{first}/merge", json={"other_vessel_id": second}).raise_for_status()
        return self.get("/corrections")[0]["number"]

    def undo(self, number):
        return self.api.post(f"/corrections/{number}/undo")

    def name_and_watch(self, vessel_id):
        self.api.patch(f"/vessels/{vessel_id}", json={"name": "Blue", "notes": "Owes dues"})
        Watchlist(self.gallery).add("vessel", vessel_id, "Suspect")

    def contents(self):
        queries = (
            "SELECT id, name, notes, apart, mmsi, merged_into FROM vessels ORDER BY number",
            "SELECT track_id, vessel_id, verdict, confirmed FROM sightings ORDER BY rowid",
            "SELECT * FROM views JOIN crops ON view_id = id ORDER BY id, position",
            "SELECT track_id, doubted FROM evidence ORDER BY number",
            "SELECT kind, key, note FROM watchlist ORDER BY key",
        )
        return [list(map(tuple, self.gallery.sql.execute(query))) for query in queries]


def test_undoing_a_yes_brings_back_the_id_and_the_pruned_views(database):
    site = OperatedHarbour(database, RED, RED, AMBER, AMBER, identity={"most_views": 2})
    red, amber = site.vessels
    before = site.contents()
    number = site.answer(same=True, index=-1)  # the oldest pair, which asks whether amber is red
    site.pipeline.tick()
    assert database.execute("SELECT count(*) FROM views").fetchone()[0] == 2
    site.undo(number).raise_for_status()
    assert site.contents() == before
    assert site.of_kind("vessel.unmerged") == [{"from_vessel_id": amber, "vessel_id": red}]
    assert [one["vessel_id"] for one in site.of_kind("identity")[-2:]] == [amber, amber]
    site.sail(AMBER)
    assert site.of_kind("identity.matched")[-1]["vessel_id"] == amber


@pytest.mark.parametrize("order", [(1, 0), (0, 0)])
def test_an_undo_never_reverses_a_colleagues_later_answer(database, order):
    site = OperatedHarbour(database, RED, AMBER, MINT)
    before = site.contents()
    first, second = (site.answer(True, index) for index in order)
    merged = site.contents()
    refusal = site.undo(first)
    assert (refusal.status_code, site.contents()) == (400, merged)
    assert "Undo that first" in refusal.json()["detail"]
    for number in (second, first):
        site.undo(number).raise_for_status()
    assert site.contents() == before


def test_an_undo_never_reverses_a_later_no(database):
    site = OperatedHarbour(database, RED, AMBER, MINT)
    number = site.answer(True, 1)
    site.answer(False)
    assert site.undo(number).status_code == 400


@pytest.mark.parametrize("since", ["name", "notes", "watch", "passage"])
def test_a_vessel_that_a_no_has_made_is_not_deleted_once_it_is_in_use(database, since):
    site = OperatedHarbour(database, RED, BARELY_RED)
    number = site.answer(same=False)
    new = site.ids()[-1]
    if since == "watch":
        Watchlist(site.gallery).add("vessel", new)
    elif since == "passage":
        site.tick()
        site.sail(BARELY_RED)
    else:
        site.api.patch(f"/vessels/{new}", json={since: "Anna"})
    before = site.contents()
    assert (site.undo(number).status_code, site.contents()) == (400, before)


def test_the_end_of_a_vessel_that_a_no_has_made_is_published(database):
    site = OperatedHarbour(database, RED, BARELY_RED)
    number = site.answer(same=False)
    site.undo(number).raise_for_status()
    red, new = site.ids()
    assert site.of_kind("vessel.merged") == [{"from_vessel_id": new, "vessel_id": red}]


def test_undoing_the_last_no_frees_every_candidate_and_only_the_last_can_be_undone(database):
    site = OperatedHarbour(database, [RED, RED], RED)
    first = site.answer(same=False)
    before = site.contents()
    second = site.answer(same=False)
    new = site.ids()[-1]
    assert site.undo(first).status_code == 400
    site.undo(second).raise_for_status()
    assert site.contents() == before
    assert [(one["action"], one["vessel_id"]) for one in site.of_kind("correction")][-2] == ("forgotten", new)


@pytest.mark.parametrize("colours", [(BLUE, RED), (RED, BLUE)])
def test_a_mistaken_merge_is_undone_and_later_passages_go_with_their_hull(database, colours):
    site = OperatedHarbour(database, *colours)
    ids = dict(zip(colours, site.vessels, strict=True))
    site.name_and_watch(ids[BLUE])
    vessels, *_, watched = site.contents()
    number = site.merge(*site.vessels)
    for colour in (RED, BLUE, RED, BLUE):
        site.sail(colour)
    site.undo(number).raise_for_status()
    assert (site.contents()[0], site.contents()[-1]) == (vessels, watched)
    assert [one[1] for one in site.contents()[1][2:]] == [ids[RED], ids[BLUE]] * 2
    assert [one["action"] for one in site.get(f"/corrections?vessel_id={ids[BLUE]}")][-1] == "named"
    site.now_s += 100
    site.events.clear()
    site.sail(RED, BLUE)
    assert [one["vessel_id"] for one in site.of_kind("alert")] == [ids[BLUE]]
    assert site.undo(number).status_code == 404


@pytest.mark.parametrize("keep_identity", [False, True])
def test_a_split_leaves_the_identity_on_the_side_that_the_operator_chooses(database, keep_identity):
    site = OperatedHarbour(database, BLUE, RED)
    blue, red = site.vessels
    site.name_and_watch(blue)
    blue_track, red_track = (one[0] for one in site.contents()[1])
    number = site.merge(blue, red)
    body = {"track_ids": [blue_track if keep_identity else red_track], "keep_identity": keep_identity}
    new = site.api.post(f"/vessels/{blue}/split", json=body).json()
    assert (new["name"], new["watch_entry"], new["pictured_by"]) == (None, None, red_track)
    site.sail(RED)
    assert not site.of_kind("alert")
    assert site.undo(number).status_code == 400


def test_the_commands_undo_and_split(database):
    site = OperatedHarbour(database, BLUE, RED)
    blue, red = site.vessels

    def gallery(*arguments):
        return CliRunner().invoke(app, [*arguments, "--state", str(site.site.state)])

    gallery("merge", blue, red)
    assert gallery("undo", blue).stdout.split() == [blue, red]
    assert "nothing to undo" in str(gallery("undo", blue).exception)
    gallery("merge", blue, red)
    new = gallery("split", blue, site.contents()[1][0][0], "--keep-identity").stdout.strip()
    assert [one[1] for one in site.contents()[1]] == [blue, new]


def test_an_answer_of_the_second_format_is_refused_clearly(database):
    site = OperatedHarbour(database, RED, AMBER)
    number = site.answer(same=True)
    stored = {"track_id": "a", "index": 0, "verdict": "new", "same": True, "vessel_id": "b", "candidate_id": "c"}
    with database:
        database.execute("UPDATE corrections SET undo = ?", (json.dumps(stored | {"merger": {"kept": {}}}),))
    assert "earlier release" in site.undo(number).json()["detail"]
    assert not site.get("/corrections")[0]["undoable"]


@pytest.mark.parametrize("end", ["forgetting", "retention"])
def test_the_views_that_are_saved_for_an_undo_do_not_stay(database, end):
    site = OperatedHarbour(database, RED, GREEN, identity={"most_views": 1})
    site.merge(*site.vessels)
    assert database.execute("SELECT * FROM saved_crops").fetchall()
    if end == "forgetting":
        new = site.api.post(f"/vessels/{site.vessels[0]}/split", json={"track_ids": [site.contents()[1][1][0]]})
        site.api.delete(f"/vessels/{new.json()['vessel_id']}").raise_for_status()
    else:
        with database:
            database.execute("UPDATE corrections SET at = '2020'")
        Retention(database, Limits()).prune()
        assert not site.get(f"/corrections?before={LAST}")[0]["undoable"]
    assert not database.execute("SELECT * FROM saved_crops").fetchall()


def test_a_stale_page_overwrites_and_forgets_nothing(database):
    site = OperatedHarbour(database, RED, GREEN)
    red, green = site.vessels
    site.api.patch(f"/vessels/{red}", json={"notes": "A colleague's"})
    before = site.contents()
    stale = site.api.patch(f"/vessels/{red}", json={"name": "Anna", "notes": "Mine", "previous_notes": ""})
    assert (stale.status_code, site.contents()) == (409, before)
    site.api.patch(f"/vessels/{red}", json={"name": "Anna", "previous_name": ""}).raise_for_status()
    assert site.api.patch(f"/vessels/{red}", json={"name": "Berta", "previous_name": ""}).status_code == 409
    site.merge(red, green)
    assert [site.api.delete(f"/vessels/{one}?former_id_count=0").status_code for one in (red, green)] == [409, 409]
    assert site.api.delete(f"/vessels/{red}?former_id_count=1").status_code == 204
