"""Operators and daemons change a shared gallery on nodes that have not heard of each other's changes."""

import json
import random
from collections import defaultdict
from contextlib import ExitStack, closing, suppress

import numpy as np
import psycopg
import pytest

from edge.alerts.watchlist import Watchlist
from edge.core.assertions import Claim
from edge.core.errors import HullprintError
from edge.core.events import TrackData
from edge.core.settings import IdentitySettings, Limits
from edge.identity.claims import founding, placing
from edge.identity.corrections import Corrections
from edge.identity.derivation import Identities
from edge.identity.history import History
from edge.identity.recognition import Recogniser
from edge.identity.review import Review
from edge.identity.revisions import Revisions
from edge.identity.undo import undo
from edge.reid.scorer import Join, Part
from edge.store.backup import copy_gallery
from edge.store.comparisons import StoredCandidate
from edge.store.database import FILE_NAME, open_state
from edge.store.gallery import Gallery
from edge.store.metadata import write_metadata
from edge.store.packing import pack_crops, pack_embedding
from edge.store.retention import Retention
from edge.store.shared.address import ServerAddress
from edge.sync.exchange import Exchange
from edge.sync.fetching import Fetcher
from edge.sync.whole import whole_gallery
from edge.window.crop import Crop
from tests.edge.painted import RED, PaintedEmbedder, description

CROPS = pack_crops([Crop.of_photograph(np.full((8, 8, 3), RED, np.uint8))])
EMPTY = {"vessel_id": None, "box": (0, 0, 1, 1), "stream_s": 0, "zones": [], "crossings": []}
SETTINGS = IdentitySettings(match_probability=0.9, returning_share=0.5)


class GalleryNode:
    """A gallery without cameras, which exchanges changes only when it is told to."""

    def __init__(self, stack, folder, url):
        self.folder = folder
        self.sql = stack.enter_context(open_state(folder))
        self.sql.execute("PRAGMA synchronous = OFF")
        write_metadata(self.sql, node=folder.name, model_id="painted", most_views=3)
        self.gallery = Gallery(self.sql)
        self.corrections = Corrections(self.gallery)
        recogniser = Recogniser(PaintedEmbedder(), SETTINGS)
        self.revisions = Revisions(self.gallery, recogniser)
        self.server = stack.enter_context(closing(ServerAddress.of(url).connect()))
        self.server.sql.execute("SET synchronous_commit = off")
        self.exchange = Exchange(self.gallery, self.server, recogniser)
        self.fetch = Fetcher(self.gallery, self.server).fetch
        self.sync()

    def sync(self):
        assert not all(self.exchange.run_round() for _ in range(500)), "it never settles"

    def see(self, track_id, vessel_id=None, looks_like=None, mmsi=None, doubted=None):
        """A passage of this vessel, or of a new one. If it may be the vessel `doubted`, it is left to review."""
        gallery = self.gallery
        if vessel_id and gallery.vessel(vessel_id):
            claims = [placing(track_id, vessel_id, source="models", sure=True)]
        else:
            claims = founding([track_id], "models")
            claims = [Claim(**vars(one) | {"vessel_id": vessel_id or one.vessel_id}) for one in claims]
        sent = {"mmsi": mmsi, "name": f"Ship {mmsi}", "ship_type": None, "sure": True}
        looks = description(np.random.default_rng(list((looks_like or track_id).encode())).standard_normal(64))
        with gallery.transaction():
            gallery.passages.record(TrackData(camera=track_id, track_id=track_id, **EMPTY), 0, 1, ended=True)
            gallery.observations.keep(track_id, CROPS, pack_embedding("painted", looks))
            Identities(gallery).say(claims + [Claim("sends", track_id, value=sent, source="ais")] * bool(mmsi))
            if doubted:
                gallery.comparisons.keep(track_id, [1], [StoredCandidate(doubted, 0.5, "", [1])], doubtful=1)

    def undoable(self):
        return [one["number"] for one in History(self.gallery).corrections(limit=12) if one["undoable"]]

    def undo(self):
        undo(self.gallery, self.undoable()[0])

    def keep_passages(self, count):
        retention = Retention(self.sql, Limits.model_construct(passages=count))
        while retention.prune():
            pass

    def groups(self):
        return groups(self.gallery)

    def shared_groups(self):
        with whole_gallery(self.server) as gallery:
            return groups(gallery)

    def shared_tracks(self, table):
        return {one for (one,) in self.server.sql.execute(f"SELECT track_id FROM hullprint.{table}") if one}


def present_ids(gallery):
    return [one for (one,) in gallery.sql.execute("SELECT id FROM vessels WHERE merged_into IS NULL ORDER BY number")]


def owners(gallery, condition="true"):
    return dict(gallery.sql.execute(f"SELECT track_id, vessel_id FROM passages WHERE {condition}").fetchall())


def groups(gallery):
    tracks = defaultdict(list)
    for track_id, vessel_id in sorted(owners(gallery).items()):
        tracks[vessel_id].append(track_id)
    return {vessel_id: " ".join(each) for vessel_id, each in tracks.items()}


@pytest.fixture(scope="module")
def url(postgres):
    return postgres.new_database()


@pytest.fixture
def new_node(url, tmp_path):
    with ExitStack() as stack:
        yield lambda name: GalleryNode(stack, tmp_path / name, url)
    with psycopg.connect(url) as connection:  # much quicker than a new database
        connection.execute("DROP SCHEMA hullprint CASCADE")


@pytest.fixture
def network(new_node):
    """Makes nodes that all hold the same vessels, whose passages the first has seen."""

    def start(count, vessel_ids, passages=2):
        nodes = [new_node(f"node{number}") for number in range(count)]
        for vessel_id in vessel_ids:
            for number in range(passages):
                nodes[0].see(f"{vessel_id}{number}", vessel_id)
        for node in nodes:
            node.sync()
            node.fetch(list(vessel_ids))
        settle(nodes)
        return nodes

    return start


def shared_count(server):
    with whole_gallery(server) as gallery:
        return len(gallery.vessels)


def settle(nodes):
    for node in nodes * 3:
        node.sync()


def assert_all_have(nodes, expected):
    assert [*(one.groups() for one in nodes), nodes[0].shared_groups()] == [expected] * (len(nodes) + 1)


@pytest.mark.parametrize(("forgotten", "other"), ["xy", "yx"])
@pytest.mark.parametrize("merge_arrives_first", [True, False])
def test_forgetting_deletes_no_vessel_that_another_node_has_merged(network, forgotten, other, merge_arrives_first):
    nodes = network(2, "xy")
    merging, forgetting = nodes
    merging.corrections.edit(other, "Anna")
    merging.corrections.merge("x", "y")
    forgetting.corrections.forget(forgotten)
    settle(nodes if merge_arrives_first else nodes[::-1])
    assert_all_have(nodes, {other: f"{other}0 {other}1"})
    assert [(one.gallery.vessel(other).name, one.gallery.vessel(forgotten)) for one in nodes] == [("Anna", None)] * 2
    forgetting.corrections.forget(other)
    settle(nodes[::-1])
    assert_all_have(nodes, {})
    assert (merging.shared_tracks("observations"), shared_count(merging.server)) == (set(), 0)


@pytest.mark.parametrize("forget_arrives_first", [True, False])
def test_what_is_said_of_a_forgotten_vessel_is_refused_but_a_new_passage_stays(network, forget_arrives_first):
    nodes = network(2, "x")
    forgetting, lagging = nodes
    forgetting.corrections.forget("x")
    lagging.corrections.edit("x", "Anna")
    lagging.see("x2", "x")
    settle(nodes if forget_arrives_first else nodes[::-1])
    assert_all_have(nodes, {None: "x2"})
    assert not [one for one in lagging.server.assertions() if "Anna" in str(one.value)]


def test_a_forget_reaches_the_passages_and_pictures_that_had_expired_on_its_node(network):
    (owner,) = network(1, "x", passages=2)
    for number in range(2, 8):
        owner.see(f"x{number}", "x")
        owner.sync()
    owner.keep_passages(0)
    assert len(owner.gallery.tracks.of_vessel("x")) < 8 == len(owner.shared_tracks("passages"))
    owner.corrections.forget("x")
    owner.sync()
    assert owner.shared_tracks("passages") == owner.shared_tracks("observations") == set()
    assert {one.kind for one in owner.server.assertions()} == {"forgets", "correction"}


def test_a_vessel_that_was_merged_before_it_was_fetched_can_be_forgotten_or_parted(network, new_node):
    (first,) = network(1, "vwxy")
    first.corrections.merge("x", "y")
    first.corrections.merge("v", "w")
    first.sync()
    second = new_node("second")
    second.fetch(["x", "w"])
    second.corrections.forget("x")
    second.undo()
    settle([second, first])
    assert_all_have([first, second], {"v": "v0 v1", "w": "w0 w1"})


def test_an_undo_reaches_every_node_with_its_watch_and_the_passages_that_it_does_not_hold(network, monkeypatch):
    monkeypatch.setattr("edge.sync.fetching.PASSAGES_FETCHED", 1)
    nodes = network(2, "xy")
    watching, correcting = nodes
    assert correcting.groups() == {"x": "x1", "y": "y1"}
    watching.corrections.edit("y", "Blue")
    Watchlist(watching.gallery).add("vessel", "y", "Suspect")
    settle(nodes)
    correcting.corrections.merge("x", "y")
    settle(nodes[::-1])
    assert (watching.groups(), watching.gallery.vessel("x").name) == ({"x": "x0 x1 y0 y1"}, "Blue")
    correcting.undo()
    settle(nodes[::-1])
    assert watching.groups() == {"x": "x0 x1", "y": "y0 y1"}
    assert [watching.gallery.vessel(one).name for one in "xy"] == [None, "Blue"]
    assert [bool(watching.gallery.watch_entry(one)) for one in "xy"] == [False, True]
    assert not owners(watching.gallery, "confirmed")


@pytest.mark.parametrize("merge_arrives_first", [True, False])
def test_a_merge_keeps_what_another_node_has_written_and_split_meanwhile(network, merge_arrives_first):
    nodes = network(2, "xy")
    merging, other = nodes
    merging.corrections.edit("x", "Anna", "Blue wheelhouse")
    merging.corrections.merge("x", "y")
    other.corrections.edit("y", "Berta", "Pays late")
    new = other.corrections.split("y", ["y1"])
    settle(nodes if merge_arrives_first else nodes[::-1])
    for vessel in (one.gallery.vessel("y") for one in nodes):
        assert (vessel.name, vessel.notes) == ("Anna", "Blue wheelhouse\nPays late\nAlso named Berta")
    assert_all_have(nodes, {"x": "x0 x1 y0", new: "y1"})


@pytest.mark.parametrize("is_split_off", [True, False])
def test_a_passage_that_is_deleted_or_split_off_and_forgotten_goes_everywhere(network, is_split_off):
    nodes = network(2, "x")
    corrections = nodes[1].corrections
    corrections.forget(corrections.split("x", ["x1"])) if is_split_off else corrections.delete_passage("x1")
    settle(nodes[::-1])
    assert_all_have(nodes, {"x": "x0"})
    assert [one.gallery.observations.views("x") for one in nodes] == [["x0"]] * 2
    assert nodes[0].shared_tracks("observations") == {"x0"}


def test_only_views_are_shared_and_a_split_on_another_node_makes_one(network):
    nodes = network(2, "x", passages=6)
    other = nodes[1]
    unshared = sorted({f"x{number}" for number in range(6)} - other.shared_tracks("observations"))
    assert len(unshared) == 3
    new = other.corrections.split("x", unshared[:1])
    settle(nodes[::-1])
    assert other.gallery.observations.views(new) == unshared[:1]


def test_a_vessel_comes_with_a_bounded_number_of_pictures(network, new_node, monkeypatch):
    monkeypatch.setattr("edge.sync.fetching.VIEWS_FETCHED", 2)
    network(1, "x", passages=3)
    late = new_node("late")
    late.fetch(["x"])
    assert late.gallery.observations.views("x") == ["x0", "x2"]


def test_a_change_that_comes_between_a_fetch_and_its_storing_is_not_missed(network, new_node, monkeypatch):
    (first,) = network(1, "x")
    second = new_node("second")
    read = Fetcher._read

    def read_slowly(*arguments):
        monkeypatch.undo()
        fetched = read(*arguments)
        first.corrections.edit("x", "Anna")
        settle([first, second])
        return fetched

    monkeypatch.setattr(Fetcher, "_read", read_slowly)
    second.fetch(["x"])
    assert second.gallery.vessel("x").name is None
    second.sync()
    assert second.gallery.vessel("x").name == "Anna"


def test_what_expires_on_one_node_stays_for_the_others_and_does_not_come_back(network):
    nodes = network(2, "x", passages=6)
    owner, other = nodes
    other.keep_passages(0)
    owner.see("x6", "x")
    settle(nodes)
    other.exchange.expire("9999")
    assert (other.groups(), len(owners(owner.gallery)), len(owner.shared_tracks("passages"))) == ({"x": "x6"}, 7, 7)

    owner.keep_passages(1)
    owner.exchange.expire("9999")
    settle(nodes)
    assert_all_have(nodes, {"x": "x6"})
    assert owner.shared_tracks("observations") <= owner.shared_tracks("assertions") < {f"x{one}" for one in range(7)}


def test_a_node_that_is_restored_from_a_backup_catches_up_and_brings_nothing_back(network, new_node, tmp_path):
    (node,) = network(1, "xy")
    node.corrections.edit("y", "Berta")
    copy_gallery(node.folder, tmp_path / "restored" / FILE_NAME)
    node.corrections.forget("y")
    node.corrections.edit("x", "Anna")
    node.see("x2", "x")
    node.sync()
    restored = new_node("restored")
    restored.see("x3", "x")
    restored.sync()
    assert_all_have([restored], {"x": "x0 x1 x2 x3"})
    assert (restored.gallery.vessel("x").name, restored.gallery.vessel("y")) == ("Anna", None)
    assert not [one for one in node.server.assertions() if "Berta" in str(one.value)]


def test_a_database_restored_from_a_backup_gets_everything_again_even_from_a_node_that_comes_late(network):
    nodes = network(2, "x")
    first, late = nodes
    revision = first.server.state().revision
    late.corrections.edit("x", "Anna")
    late.sync()
    first.server.sql.execute(
        f"""UPDATE hullprint.gallery SET revision = {revision};
            UPDATE hullprint.deliveries SET revision = least(revision, {revision});
            DELETE FROM hullprint.assertions WHERE revision > {revision}"""
    )
    for vessel_id in "abc":
        first.see(f"{vessel_id}0", vessel_id)
        first.sync()
    settle(nodes[::-1])
    assert [one.gallery.vessel("x").name for one in nodes] == ["Anna", "Anna"]


def test_a_new_database_is_filled_by_a_node_that_has_only_fetched(network, new_node, tmp_path):
    owner, other = network(2, "xy")
    owner.corrections.edit("x", "Anna")
    settle([owner, other])
    copy_gallery(other.folder, tmp_path / "moved" / FILE_NAME)
    owner.server.sql.execute("DROP SCHEMA hullprint CASCADE")
    new_node("moved")
    newcomer = new_node("newcomer")
    newcomer.fetch(["x", "y"])
    assert (newcomer.groups(), shared_count(newcomer.server)) == ({"x": "x0 x1", "y": "y0 y1"}, 2)
    assert (newcomer.gallery.vessel("x").name, newcomer.gallery.observations.views("x")) == ("Anna", ["x0", "x1"])


class RandomNode:
    """Does at random all that can be done to a gallery."""

    def __init__(self, node, rng):
        self.node = node
        self.rng = rng
        self.erased = set()

    def act(self, track_id, all_ids):
        node, rng, corrections = self.node, self.rng, self.node.corrections
        vessel, other = rng.choices(present_ids(node.gallery) or [""], k=2)
        tracks = node.gallery.tracks.shown(vessel) or [""]
        track = rng.choice(tracks)
        weighted = [
            (2, lambda: node.see(track_id, looks_like=rng.choice([None, "sister"]), doubted=other)),
            (5, lambda: node.see(track_id, vessel, mmsi=rng.choice([None, None, 1, 2]), doubted=other)),
            (2, lambda: corrections.merge(vessel, other)),
            (2, lambda: corrections.split(vessel, [track], keep_identity=rng.random() < 0.3)),
            (2, lambda: corrections.assign(track, other)),
            (2, lambda: corrections.edit(vessel, rng.choice(["Anna", "Berta", ""]), rng.choice([None, track_id]))),
            (2, self._answer),
            (0.5, lambda: corrections.untie(vessel)),
            (0.7, lambda: corrections.forget(vessel) or self.erased.update(tracks)),
            (0.5, lambda: corrections.delete_passage(track) or self.erased.add(track)),
            (2, lambda: self._revise(Join(vessel, other))),
            (2, lambda: self._revise(Part(vessel, rng.choices(tracks, k=2)))),
            (5, lambda: undo(node.gallery, rng.choice(node.undoable() or [0]))),
            (2, lambda: node.fetch([rng.choice(all_ids)])),
            (5, node.exchange.run_round),
            (2, node.sync),
        ]
        weights, actions = zip(*weighted, strict=True)
        with suppress(HullprintError):  # a refusal changes nothing
            rng.choices(actions, weights)[0]()

    def _revise(self, revision):
        with self.node.gallery.transaction():
            self.node.revisions.apply(revision)

    def _answer(self):
        review = Review(self.node.gallery)
        for question in review.questions(limit=1):
            review.answer(question.track_id, question.candidates[0].vessel_id, same=self.rng.random() < 0.5)


def as_subscriber_knows(gallery):
    """Each passage's vessel and each vessel's particulars, by the rules in docs/mqtt.md."""
    passages = {}
    particulars = {}
    for event in (json.loads(one) for (one,) in gallery.sql.execute("SELECT event FROM outbox ORDER BY sequence")):
        data = event["data"]
        if ".identity." in event["type"]:
            passages[data["track_id"]] = data["vessel_id"]
        elif event["type"].endswith("vessel.merged"):
            passages |= {one: data["vessel_id"] for one in passages if passages[one] == data["from_vessel_id"]}
            particulars.pop(data["from_vessel_id"], None)
        elif event["type"].endswith("particulars.changed"):
            particulars[data["vessel_id"]] = data["name"], data["mmsi"]
        elif data.get("action") in ("forgotten", "deleted"):
            passages = {one: passages[one] for one in passages if one not in data["track_ids"]}
    return passages, {one: particulars.get(one, (None, None)) for one in passages.values() if one}


@pytest.mark.parametrize("seed", [0, 1, 8, 24, 35, 53])
def test_random_changes_on_lagging_nodes_converge_and_lose_only_what_was_forgotten(new_node, monkeypatch, seed):
    rng = random.Random(seed)
    if seed % 2:  # so that rounds end in the middle of an act
        monkeypatch.setattr("edge.sync.exchange.CHANGES_PER_ROUND", 5)
        monkeypatch.setattr("edge.sync.exchange.REVISIONS_PER_ROUND", 2)
    nodes = [new_node(name) for name in ("north", "middle", "south")]
    players = [RandomNode(one, rng) for one in nodes]
    seen = set()
    for step in range(150):
        all_ids = [each for one in nodes for each in present_ids(one.gallery)]
        rng.choice(players).act(f"t{step}", all_ids or ["none"])
        seen.update(*(owners(one.gallery) for one in nodes))
    settle(nodes)

    with whole_gallery(nodes[0].server) as whole:  # derived afresh
        erased = set().union(*(one.erased for one in players))
        assert set(owners(whole)) == seen - erased
        assert not nodes[0].shared_tracks("observations") & erased
        shared = {one.order for one in nodes[0].server.assertions()}
        for gallery in (one.gallery for one in nodes):
            own_acts = gallery.sql.execute("SELECT clock, act, position FROM assertions WHERE is_own")
            assert set(map(tuple, own_acts)) <= shared
            held = present_ids(gallery)
            for vessel_id in held:
                assert gallery.vessel(vessel_id) == whole.vessel(vessel_id)
                assert set(gallery.vessels.all_ids(vessel_id)) == set(whole.vessels.all_ids(vessel_id))
                assert gallery.tracks.of_vessel(vessel_id) == whole.tracks.of_vessel(vessel_id)
                assert gallery.observations.views(vessel_id) or not gallery.tracks.of_vessel(vessel_id)
            assert owners(gallery).items() <= owners(whole).items()
            assert owners(gallery).keys() >= {one for one, vessel_id in owners(whole).items() if vessel_id in held}

            own = owners(gallery, "node IS NULL")
            vessels = filter(None, map(gallery.vessel, own.values()))
            assert as_subscriber_knows(gallery) == (own, {one.id: (one.known_as, one.mmsi) for one in vessels})
