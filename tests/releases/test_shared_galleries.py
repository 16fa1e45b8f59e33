"""The shared galleries that releases have stored open whole, and agree with their upgraded nodes."""

import json
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg
import pytest

from edge.app.state_folder import open_state
from edge.core.errors import HullprintError
from edge.core.settings import IdentitySettings
from edge.identity.history import History
from edge.identity.recognition import Recogniser
from edge.identity.undo import undo
from edge.store.gallery import Gallery
from edge.store.listing import Listing
from edge.store.shared.address import ServerAddress
from edge.store.shared.schema import VERSION, keys_table, stored_version
from edge.sync.exchange import Exchange
from edge.sync.whole import whole_gallery
from tests.edge.painted import PaintedEmbedder
from tests.releases.stored import hullprint, unpacked
from tests.servers import program
from tests.support import Node

RELEASES = "8d60a84", "a751c78"
DETAILS = "name", "notes", "mmsi", "ais_name", "ship_type", "given_registration", "given_type", "given_length_m"
COLUMNS = """SELECT table_name, column_name, data_type, is_nullable, collation_name FROM information_schema.columns
             WHERE table_schema = 'hullprint' AND table_name NOT LIKE 'keys%' ORDER BY table_name, ordinal_position"""


class Released:
    def __init__(self, stack, release, folder, postgres):
        here = Path(__file__).with_name(release)
        self.results = json.loads((here / "results.json").read_bytes())
        self.folder = unpacked(here / "stored.tar.xz", folder)
        self.url = postgres.new_database()
        self._stack = stack
        load = [program("psql", "run `make servers`"), "--set", "ON_ERROR_STOP=1", "--file", folder / "shared.sql"]
        subprocess.run([*load, self.url], check=True, capture_output=True)
        self.old = self.connect(upgrading=False)

    def connect(self, **options):
        return self._stack.enter_context(closing(ServerAddress.of(self.url).connect(**options)))

    def rows(self, table):
        return list(self.old.rows(f"TABLE hullprint.{table}"))

    def node(self, name):
        return Gallery(self._stack.enter_context(open_state(self.folder / name)))

    def settle(self, *galleries):
        server = self.connect()
        recogniser = Recogniser(PaintedEmbedder(), IdentitySettings())
        for gallery in galleries * 2:
            exchange = Exchange(gallery, server, recogniser)
            assert not all(exchange.run_round() for _ in range(100)), "it never settles"
        return self._stack.enter_context(whole_gallery(server, galleries[0]))


@pytest.fixture
def released(postgres, tmp_path):
    with ExitStack() as stack:
        yield lambda release: Released(stack, release, tmp_path, postgres)


def listed(gallery):
    """The server did not keep the order of a vessel's photographs, so another of them may come first."""
    return [one | {"pictured_by": bool(one["pictured_by"])} for one in Listing(gallery).vessels("", 99)]


def owners(gallery):
    return dict(gallery.sql.execute("SELECT track_id, vessel_id FROM passages").fetchall())


@pytest.mark.parametrize("release", RELEASES)
def test_it_opens_with_every_id_detail_passage_and_view(released, postgres, release):
    shared = released(release)
    vessels, sightings, views = map(shared.rows, ("vessels", "sightings", "views"))
    ((model,),) = shared.old.sql.execute("SELECT description FROM pg_description WHERE description LIKE 'model %'")
    model_id = model.removeprefix("model ")
    keys = shared.old.sql.execute(f"SELECT track_id, description FROM {keys_table(model_id).as_string()}").fetchall()
    server = shared.connect()
    with whole_gallery(server) as gallery:
        for row in vessels:
            vessel = gallery.vessel(row["id"])
            assert vessel.id == (row["merged_into"] or row["id"])
            if not row["merged_into"]:
                assert {one: getattr(vessel, one) for one in DETAILS} == {one: row.get(one) for one in DETAILS}
                assert gallery.vessels.apart_from(vessel) >= {
                    gallery.vessel(one).id for one in json.loads(row["apart"]) if gallery.vessel(one)
                }
                assert bool(vessel.readings) == bool(row.get("readings"))
        assert len(gallery.vessels) == sum(not one["merged_into"] for one in vessels)
        assert owners(gallery) == {one["track_id"]: one["vessel_id"] for one in sightings}
        for row in sightings:
            track = gallery.tracks.get(row["track_id"])
            assert (track.confirmed, track.readings) == (row["confirmed"], row.get("readings"))
        observations = {one.track_id: one for one in server.observations([key for key, _ in keys], model_id)}
        assert {key: one.embedding.arrays for key, one in observations.items()} == dict(keys)
        for row in views:
            assert gallery.vessel_of(row["track_id"]).id == row["vessel_id"]
            assert [one.jpeg for one in observations[row["track_id"]].crops] == row["jpegs"]
    with closing(ServerAddress.of(postgres.new_database()).connect()) as new:
        assert server.sql.execute(COLUMNS).fetchall() == new.sql.execute(COLUMNS).fetchall()


@pytest.mark.parametrize("release", RELEASES)
def test_a_command_that_only_reads_lists_its_vessels_and_does_not_upgrade_it(released, release):
    shared = released(release)
    node = Node(shared.folder / "other", gallery=shared.url)
    with open_state(node.state):
        lines = hullprint("gallery", "list", "--json", "--config", node.config).splitlines()
    expected = list(map(json.loads, shared.results.get("shared", shared.results)["list"]))
    fields = "enrolled_at", "last_seen_at", "sightings", "mmsi", "ship_type"
    found = {one["vessel_id"]: one for one in map(json.loads, lines)}
    assert found.keys() == {one["vessel_id"] for one in expected}
    for one in expected:
        is_named = one.get("name_source", "operator") in ("operator", "ais")  # this node has no fleet list
        assert all(found[one["vessel_id"]][name] == one[name] for name in (*fields, *["name"] * is_named)), one
    with pytest.raises(HullprintError, match="earlier release"):
        hullprint("gallery", "show", expected[0]["vessel_id"], "--config", node.config)
    assert stored_version(shared.old.sql) < VERSION


def test_an_upgrade_that_fails_changes_nothing_and_can_be_run_again(released, monkeypatch):
    shared = released("8d60a84")
    before = shared.rows("sightings")
    with monkeypatch.context() as patch, pytest.raises(psycopg.Error):
        patch.setattr("edge.store.shared.upgrade._DROP_IDENTITIES", "SELECT 1 / 0")
        shared.connect()
    assert (stored_version(shared.old.sql), shared.rows("sightings")) == (1, before)
    assert stored_version(shared.connect().sql) == VERSION


def test_a_node_that_had_not_heard_of_a_forget_or_a_removed_name_brings_neither_back(released):
    shared = released("8d60a84")
    renamed, forgotten = (json.loads(one)["vessel_id"] for one in shared.results["list"][:2])
    shared.old.sql.execute(
        f"""DELETE FROM hullprint.views WHERE vessel_id = '{forgotten}';
            DELETE FROM hullprint.sightings WHERE vessel_id = '{forgotten}';
            UPDATE hullprint.vessels SET name = NULL, forgotten = id = '{forgotten}'
            WHERE id IN ('{forgotten}', '{renamed}')"""
    )
    kept = {one["track_id"]: one["vessel_id"] for one in shared.rows("sightings")}
    node = shared.node("state")
    whole = shared.settle(node)
    for gallery in (node, whole):
        assert (gallery.vessel(renamed).name, gallery.vessel(forgotten), owners(gallery)) == (None, None, kept)
    assert {one["track_id"] for one in shared.rows("observations")} <= kept.keys()
    assert (
        forgotten
        in node.sql.execute("SELECT group_concat(event) FROM outbox WHERE event LIKE '%forgotten%'").fetchone()[0]
    )


@pytest.mark.parametrize("order", [1, -1])
def test_what_a_node_had_not_sent_wins_and_its_stale_copy_does_not(released, order):
    shared = released("a751c78")
    story = shared.results["shared"]["story"]
    north, south = map(shared.node, ("north", "south"))
    before = listed(north)
    passages = owners(north) | owners(south)
    whole = shared.settle(*[north, south][::order])
    for gallery in (north, south, whole):
        fetched = gallery.vessel(story["fetched by the south"])
        assert (fetched.name, fetched.notes) == ("Named in the north", "Written in the south")
    for gallery in (south, whole):
        merged = gallery.vessel(story["unsent merge"]["gone"])
        assert (merged.id, merged.name) == (story["unsent merge"]["kept"], "Not yet sent")
        assert gallery.vessel_of(story["unsent passage"]) == merged
    assert listed(north) == before
    assert {key: one for key, one in owners(whole).items() if one} == {key: one for key, one in passages.items() if one}
    assert len(whole.vessels) == len(shared.results["shared"]["list"])


def test_a_merge_from_before_the_upgrade_can_be_undone_for_all_nodes(released):
    shared = released("a751c78")
    merge = shared.results["shared"]["story"]["unsent merge"]
    south = shared.node("south")
    shared.settle(south)
    (number,) = (one["number"] for one in History(south).corrections(limit=99) if one["action"] == "merged")
    undo(south, number)
    whole = shared.settle(south)
    assert whole.vessel_of(shared.results["shared"]["story"]["unsent passage"]).id == merge["gone"]
