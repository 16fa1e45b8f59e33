"""Operators correct a shared gallery on nodes that have not heard of each other's changes."""

import random
import sqlite3
from collections import defaultdict
from contextlib import ExitStack, closing, suppress

import numpy as np
import psycopg
import pytest

from edge.alerts.watchlist import Watchlist
from edge.core.errors import HullprintError
from edge.core.events import TrackData
from edge.core.settings import Site
from edge.identity.corrections import Corrections
from edge.register.passage_corrections import PassageCorrections
from edge.register.undo import Undo
from edge.store.correction_history import CorrectionHistory
from edge.store.database import FILE_NAME, open_state
from edge.store.gallery import Gallery
from edge.store.database import LAST
from edge.store.metadata import write_metadata
from edge.store.packing import pack_crops, pack_embedding
from edge.store.schema import MIGRATIONS
from edge.store.shared.address import ServerAddress
from edge.sync.exchange import Exchange
from edge.sync.incoming import add_fetched
from edge.window.crop import Crop
from tests.edge.painted import CALIBRATION, RED, description

CROPS = pack_crops([Crop.of_photograph(np.full((8, 8, 3), RED, np.uint8))])


class GalleryNode:
    """A gallery without cameras, which exchanges changes only when it is told to."""

    def __init__(self, stack, folder, url):
        self.sql = stack.enter_context(open_state(folder))
        self.sql.execute("PRAGMA synchronous = OFF")
        write_metadata(self.sql, node=folder.name, model_id="painted", most_views=3)
        self.gallery = Gallery(self.sql)
        self.corrections = Corrections(self.gallery)
        self.server = stack.enter_context(closing(ServerAddress.of(url).connect()))
        self.server.sql.execute("SET synchronous_commit = off")
        self.exchange = Exchange(self.gallery, self.server, Site(), CALIBRATION)
        self.sync()

    def sync(self):
        assert not all(self.exchange.run_round() for _ in range(100)), "it never settles"

    def enrol(self, vessel_id, passages=2):
        with self.gallery.transaction():
            self.gallery.enrol(vessel_id)
            for track_id in (f"{vessel_id}{number}" for number in range(passages)):
                data = TrackData(
                    camera="east",
                    track_id=track_id,
                    vessel_id=vessel_id,
                    box=(0, 0, 1, 1),
                    stream_s=0,
                    zones=[],
                    crossings=[],
                )
                for ended in (False, True):
                    self.gallery.passages.record(data, "matched", 0, 1, ended)
                self.gallery.views.keep(vessel_id, track_id, pack_embedding("painted", description(RED)), CROPS)

    def fetch(self, vessel_ids):
        add_fetched(self.gallery, self.server.fetch(vessel_ids, "painted"))

    def undoable(self):
        return [one["number"] for one in CorrectionHistory(self.gallery).page(None, LAST, 99) if one["undoable"]]

    def undo(self):
        Undo(self.gallery).undo(self.undoable()[0])

    def conflicts(self):
        listed = CorrectionHistory(self.gallery).page(None, LAST, 99)
        return [one["vessel_id"] for one in listed if one["action"] == "conflict"]

    def vessels(self):
        return [one for (one,) in self.sql.execute("SELECT id FROM vessels WHERE merged_into IS NULL ORDER BY number")]

    def owners(self, table="sightings", shared=False):
        connection = self.server.sql if shared else self.sql
        schema = "hullprint." if shared else ""
        return dict(connection.execute(f"SELECT track_id, vessel_id FROM {schema}{table}").fetchall())

    def groups(self, shared=False):
        groups = defaultdict(set)
        for track_id, vessel_id in self.owners(shared=shared).items():
            groups[vessel_id].add(track_id)
        return {vessel_id: " ".join(sorted(tracks)) for vessel_id, tracks in groups.items()}


@pytest.fixture(scope="module")
def url(postgres):
    return postgres.new_database()


@pytest.fixture
def network(url, tmp_path):
    """Makes nodes that all hold the same vessels, each with two passages."""

    def start(count, vessel_ids, passages=2):
        nodes = [GalleryNode(stack, tmp_path / f"node{number}", url) for number in range(count)]
        for vessel_id in vessel_ids:
            nodes[0].enrol(vessel_id, passages)
        nodes[0].sync()
        for node in nodes:
            node.fetch(vessel_ids)
        settle(nodes)
        return nodes

    with ExitStack() as stack:
        yield start
    with psycopg.connect(url) as connection:  # much quicker than a new database
        connection.execute("DROP SCHEMA hullprint CASCADE")


def settle(nodes):
    for node in [*nodes, *nodes]:
        node.sync()


@pytest.mark.parametrize("forgotten", ["x", "y"])
@pytest.mark.parametrize("merge_arrives_first", [True, False])
def test_forgetting_deletes_no_vessel_that_another_node_has_merged_with_it(network, forgotten, merge_arrives_first):
    nodes = network(2, "xy")
    merging, forgetting = nodes
    merging.corrections.edit("x", "Anna")
    settle(nodes)
    merging.corrections.merge("x", "y")
    forgetting.corrections.forget(forgotten)
    settle(nodes if merge_arrives_first else nodes[::-1])
    assert merging.groups(shared=True) == {"x": "x0 x1 y0 y1"}
    for node in nodes:
        assert (node.groups(), node.gallery.vessel("y").name) == ({"x": "x0 x1 y0 y1"}, "Anna")
        assert len(node.owners("views")) == 3
    assert merging.conflicts() + forgetting.conflicts() == ["x"]
    forgetting.corrections.forget("x")
    settle(nodes[::-1])
    assert (merging.vessels(), merging.groups(shared=True), merging.server.state().vessels) == ([], {}, 0)


def test_a_vessel_that_was_merged_before_it_was_fetched_can_be_forgotten(network):
    nodes = network(2, "")
    first, second = nodes
    for vessel_id in "xy":
        first.enrol(vessel_id)
    first.corrections.merge("x", "y")
    first.sync()
    second.fetch(["x"])
    second.corrections.forget("x")
    settle(nodes[::-1])
    assert (first.vessels(), second.conflicts()) == ([], [])


def test_an_undo_reaches_every_node_with_its_watch_and_the_passages_that_it_does_not_hold(network, monkeypatch):
    monkeypatch.setattr("edge.store.shared.server.PASSAGES_FETCHED", 1)
    nodes = network(2, "xy")
    watching, correcting = nodes
    watching.corrections.edit("y", "Blue")
    Watchlist(watching.gallery).add("vessel", "y", "Suspect")
    settle(nodes)
    before = watching.owners(), watching.owners("views")
    correcting.corrections.merge("x", "y")
    settle(nodes[::-1])
    assert (watching.vessels(), watching.gallery.vessel("x").name) == (["x"], "Blue")
    correcting.undo()
    settle(nodes[::-1])
    assert (watching.owners(), watching.owners("views")) == before
    assert [watching.gallery.vessel(one).name for one in "xy"] == [None, "Blue"]
    assert [(one.key, one.note) for one in Watchlist(watching.gallery).entries(LAST, 9)] == [("y", "Suspect")]
    assert not watching.sql.execute("SELECT 1 FROM sightings WHERE confirmed").fetchall()


@pytest.mark.parametrize("merge_arrives_first", [True, False])
def test_a_merge_keeps_what_another_node_has_written_and_split_meanwhile(network, merge_arrives_first):
    nodes = network(2, "xy")
    merging, other = nodes
    merging.corrections.edit("x", "Anna", "Blue wheelhouse")
    merging.corrections.merge("x", "y")
    other.corrections.edit("y", "Berta", "Pays late")
    new = other.corrections.split("y", ["y1"])
    settle(nodes if merge_arrives_first else nodes[::-1])
    for node in nodes:
        vessel = node.gallery.vessel("y")
        assert (vessel.name, set(vessel.notes.split("\n"))) == (
            "Anna",
            {"Blue wheelhouse", "Pays late", "Also named Berta"},
        )
        assert node.groups() == {"x": "x0 x1 y0", new: "y1"}


def test_a_passage_that_is_split_off_and_forgotten_goes_everywhere(network):
    nodes = network(2, "x")
    first, second = nodes
    second.corrections.forget(second.corrections.split("x", ["x1"]))
    settle(nodes[::-1])
    assert first.groups() == second.groups() == first.groups(shared=True) == {"x": "x0"}


def test_a_passage_that_is_deleted_goes_everywhere(network):
    nodes = network(2, "x")
    first, second = nodes
    PassageCorrections(second.gallery).delete("x1")
    settle(nodes[::-1])
    assert first.groups() == second.groups() == first.groups(shared=True) == {"x": "x0"}
    assert [list(node.gallery.views.stamps("x")) for node in nodes] == [["x0"]] * 2


def test_what_a_node_of_the_second_format_had_not_sent_is_sent(network, url, tmp_path):
    (other,) = network(1, "xyz")
    state = other.server.state()
    folder = tmp_path / "upgraded"
    folder.mkdir()
    with closing(sqlite3.connect(folder / FILE_NAME)) as old, old:
        old.executescript(f"BEGIN; {''.join(MIGRATIONS[:2])} PRAGMA user_version = 2; COMMIT;")
        query = "SELECT id, enrolled_at FROM vessels"
        old.executemany("INSERT INTO vessels (id, enrolled_at) VALUES (?, ?)", other.sql.execute(query))
        write_metadata(old, shared_gallery=state.id, shared_revision=state.revision, delivered=0, origin="upgraded")
        old.execute("UPDATE vessels SET merged_into = 'x' WHERE id = 'y'")
        old.execute("DELETE FROM vessels WHERE id = 'z'")
    with ExitStack() as stack:
        upgraded = GalleryNode(stack, folder, url)
        other.sync()
        assert other.groups() == upgraded.groups() == {"x": "x0 x1 y0 y1"}


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 29])
def test_random_corrections_on_lagging_nodes_converge_and_lose_only_what_was_forgotten(network, monkeypatch, seed):
    rng = random.Random(seed)
    nodes = network(3, "abcdef", passages=3)
    if seed % 2:  # so that one correction is spread over several rounds
        monkeypatch.setattr("edge.sync.exchange.CHANGES_PER_ROUND", 5)
        monkeypatch.setattr("edge.sync.exchange.REVISIONS_PER_ROUND", 2)
    passages = set(nodes[0].owners())
    forgotten = set()
    for _ in range(40):
        node = rng.choice(nodes)
        vessels = node.vessels()
        action = rng.choices(["merge", "split", "forget", "undo", "round", "sync"], [4, 2, 1, 5, 2, 3])[0]
        chosen = rng.choice(vessels or [""])
        tracks = sorted(set(node.gallery.tracks_of(chosen)))
        with suppress(HullprintError):  # a refusal changes nothing
            if action == "merge" and vessels:
                node.corrections.merge(chosen, rng.choice(vessels))
            elif action == "split" and tracks:
                node.corrections.split(chosen, [rng.choice(tracks)], keep_identity=rng.random() < 0.3)
            elif action == "forget":
                node.corrections.forget(chosen)
                forgotten.update(tracks)
            elif action == "undo" and node.undoable():
                Undo(node.gallery).undo(rng.choice(node.undoable()[:2]))
        if action == "sync":
            node.sync()
        elif action == "round":
            node.exchange.run_round()
    settle(nodes)
    shared = nodes[0].owners(shared=True)
    shared_views = nodes[0].owners("views", shared=True)
    assert passages - set(shared) <= forgotten
    assert shared_views.items() <= shared.items()
    query = "SELECT id, coalesce(merged_into, id) FROM hullprint.vessels WHERE NOT forgotten"
    roots = dict(nodes[0].server.sql.execute(query).fetchall())
    assert set(shared.values()) <= set(roots.values()) == {one for one in roots if roots[one] == one}
    assert nodes[0].server.state().vessels == len(set(roots.values()))
    for node in nodes:
        held = node.vessels()
        assert dict(node.sql.execute("SELECT id, coalesce(merged_into, id) FROM vessels").fetchall()) == {
            one: root for one, root in roots.items() if root in held
        }
        assert node.owners() == {track: vessel for track, vessel in shared.items() if vessel in held}
        assert node.owners("views") == {track: vessel for track, vessel in shared_views.items() if vessel in held}
        assert len(node.gallery) == len(held)
