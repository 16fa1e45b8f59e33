"""Several nodes on one PostgreSQL."""

import json
import socket
from contextlib import ExitStack, closing

import psycopg
import pytest

from edge.core.errors import HullprintError
from edge.identity.corrections import Corrections
from edge.reid.known import Observed
from edge.store.database import open_state
from edge.store.listing import Listing
from edge.store.packing import unpack_readings
from edge.store.shared.address import ServerAddress
from edge.sync.client import SyncClient
from edge.sync.exchange import Exchange
from edge.sync.fetching import Fetcher
from edge.sync.whole import embed_shared_views, whole_gallery
from tests.edge.painted import BLUE, GREEN, RED, Harbour, PaintedEmbedder, TurnedEmbedder, description, hear, procession
from tests.edge.text.lettered import Lettered
from tests.support import Node, free_port, run, wait_for, write_video


class ManualNode(Lettered, Harbour):
    """A node that exchanges changes only when it is told to."""

    def __init__(self, stack, folder, url, embedder):
        super().__init__(stack.enter_context(open_state(folder)), embedder, node=folder.name)
        address = ServerAddress.of(url)
        self.server = stack.enter_context(closing(address.connect()))
        self._exchange = Exchange(self.gallery, self.server, self.pipeline.recogniser)
        self.corrections = Corrections(self.gallery)
        self._client = SyncClient(address, self.site, self.pipeline.recogniser)
        self._client._error = None
        self._client._tried.set()
        self.sources.append(self._client)

    def cut_off(self):
        self.sources.clear()

    def exchange(self):
        while self._exchange.run_round():
            pass

    def shared_vessels(self, words=""):
        with whole_gallery(self.server) as gallery:
            return Listing(gallery).vessels("", 9, words)


@pytest.fixture
def new_node(postgres, tmp_path, monkeypatch):
    monkeypatch.setattr("edge.sync.client.FETCH_TIMEOUT_S", 60)
    monkeypatch.setattr("edge.sync.client.STALE_S", 600)
    with ExitStack() as stack:
        url = postgres.new_database()
        yield lambda name, embedder=PaintedEmbedder: ManualNode(stack, tmp_path / name, url, embedder)


def settle(*nodes):
    for one in nodes * 2:
        one.exchange()


def test_a_vessel_enrolled_on_one_node_is_matched_on_another_with_its_name(new_node):
    north = new_node("north")
    south = new_node("south")
    north.sail(RED, GREEN)
    north.corrections.edit(north.ids()[0], "Anna", ship_type="tug", length_m=25.5)
    settle(north, south)
    south.sail(RED, camera="west")
    (match,) = south.of_kind("identity")
    assert (match["ship_type"], south.gallery.vessel(match["vessel_id"]).given_length_m) == ("tug", 25.5)
    assert (match["vessel_id"], match["name"], match["previous"]["camera"]) == (north.ids()[0], "Anna", "east")
    assert len(south.gallery.vessels) == 1  # it fetches only what it needs
    settle(south, north)
    assert len(north.gallery.tracks.shown(match["vessel_id"])) == 2


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_nodes_that_enrol_one_vessel_at_once_converge_on_the_oldest_id(new_node, order):
    nodes = [new_node(name) for name in ("north", "middle", "south")]
    settle(*nodes)
    for one in nodes:
        one.cut_off()
        one.sail(RED)
    nodes[2].corrections.edit(*nodes[2].ids(), "Anna")
    settle(*(nodes[number] for number in order))
    oldest = nodes[0].ids()[0]
    for one in nodes:
        vessel = one.gallery.vessel(*one.ids())
        assert (vessel.id, vessel.name, len(one.gallery.vessels)) == (oldest, "Anna", 1)
        assert one is nodes[0] or one.of_kind("vessel.merged")[-1]["vessel_id"] == oldest
    assert [(one["vessel_id"], one["sightings"]) for one in nodes[0].shared_vessels()] == [(oldest, 3)]
    assert len(nodes[0].shared_vessels()) == 1


def test_corrections_on_one_node_reach_the_others(new_node):
    north = new_node("north")
    south = new_node("south")
    north.sail(RED, GREEN, BLUE)
    settle(north, south)
    south.sail(RED, GREEN, BLUE)
    settle(south, north)
    red, green, blue = north.ids()
    passed = next(one["track_id"] for one in south.of_kind("identity") if one["vessel_id"] == red)
    new = north.corrections.split(red, [passed])
    north.corrections.forget(green)
    north.corrections.edit(blue, name="Berta")
    south.corrections.edit(blue, notes="Pays late")
    settle(north, south)
    overriding = south.of_kind("identity")[-1]
    assert (overriding["track_id"], overriding["vessel_id"]) == (passed, new)
    for one in (north, south):
        assert (one.gallery.vessel(green), len(one.gallery.vessels)) == (None, 3)
        assert one.gallery.vessels.apart_from(one.gallery.vessel(red)) == {new}
        assert (one.gallery.vessel(blue).name, one.gallery.vessel(blue).notes) == ("Berta", "Pays late")
        assert one.gallery.observations.views(new) == [passed]


def test_nodes_on_different_models_never_compare_until_the_crops_are_embedded_again(new_node):
    north = new_node("north")
    turned = new_node("turned", TurnedEmbedder)
    north.sail(RED)
    settle(north, turned)
    turned.sail(BLUE)  # whose embedding is the one that red has in the north
    settle(turned, north)
    assert (turned.verdicts(), len(north.shared_vessels())) == ([("new", 0)], 2)
    embed_shared_views(turned.server, turned.embedder)
    turned.sail(RED)
    assert [one["vessel_id"] for one in turned.of_kind("identity.matched")] == north.ids()


def test_a_later_format_is_refused_and_no_password_is_shown(new_node):
    north = new_node("north")
    north.server.sql.execute("UPDATE hullprint.gallery SET version = 99")
    with pytest.raises(HullprintError, match="later Hullprint"):
        new_node("south")
    address = ServerAddress.of("postgresql://me:hunter2@db.example/ships")
    assert "hunter2" not in f"{address} {address!r}"
    with pytest.raises(HullprintError, match="PGPASSWORD"):
        ServerAddress.of("postgresql://me:hunter@2@db.example/ships")


def test_a_gallery_is_shared_with_one_command(postgres, harbour, tmp_path):
    url = postgres.new_database()
    listing = ["edge", "gallery", "list", "--json", "--config"]
    north = Node(tmp_path / "north", "edge")
    south = Node(tmp_path / "south", "edge")
    north.start(harbour / "entrance.mp4").finish()
    assert "shares 4 vessels" in run("edge", "gallery", "share", "--state", north.state, "--gallery", url).stderr
    south.configure(gallery=url)
    south.start(harbour / "quay.mp4").finish()
    ferry, freighter, tug, only_north = (one["vessel_id"] for one in north.of_kind("identity.new"))
    assert [one["vessel_id"] for one in south.of_kind("identity")] == [freighter, ferry, tug]
    listed = run(*listing, south.config).stdout.splitlines()
    assert sorted(json.loads(line)["sightings"] for line in listed) == [1, 2, 2, 2]
    assert run("edge", "gallery", "export", "--config", south.config).stdout.count("south") == 3
    assert only_north in run("edge", "gallery", "show", only_north[:8], "--config", south.config).stdout


def test_a_daemon_that_is_cut_off_keeps_deciding_and_reconciles(postgres, tmp_path):
    url = postgres.new_database()
    video = write_video(tmp_path / "quay.mp4", procession(RED))
    waiting = {"name": "absent", "source": f"rtsp://127.0.0.1:{free_port()}/live"}  # keeps it running
    north = Node(tmp_path / "north", gallery=url)
    south = Node(tmp_path / "south", gallery=url, cameras=[waiting])
    north.start(video).finish()
    postgres.crash()
    with south.start(video):
        try:
            wait_for(lambda: south.of_kind("track.ended"))
            assert south.health()["gallery_connected"] is False
        finally:
            postgres.start()
        (merged,) = wait_for(lambda: south.of_kind("vessel.merged"))
        wait_for(lambda: south.health()["gallery_connected"])
        south.stop()
    assert list(merged.values()) == [node.of_kind("identity.new")[0]["vessel_id"] for node in (south, north)]


def test_a_database_that_hangs_holds_up_no_decision(tmp_path):
    video = write_video(tmp_path / "quay.mp4", procession(RED, RED))
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        url = f"postgresql://127.0.0.1:{frozen.getsockname()[1]}/ships"
        with Node(tmp_path, gallery=url).start(video) as node:
            node.finish()
    assert (len(node.of_kind("identity.new")), len(node.of_kind("identity.matched"))) == (1, 1)


def test_a_check_of_the_database_leaves_nothing_in_it(postgres):
    url = postgres.new_database()
    assert ServerAddress.of(url).check_connection().startswith("0.")
    with psycopg.connect(url) as connection:
        assert not connection.execute("SELECT 1 FROM pg_tables WHERE schemaname = 'hullprint'").fetchall()
    with pytest.raises(HullprintError, match="does not exist"):
        ServerAddress.of(f"{url}-other").check_connection()


def test_a_passage_is_sent_while_it_is_in_view_and_again_when_it_has_ended(new_node):
    north = new_node("north")
    for step in range(12):
        north.show((RED, (0.05 * step, 0.1, 0.05 * step + 0.25, 0.3)))
        north.exchange()
    (track_id,) = north.server.state(node="north").open_tracks
    north.wait(6)
    north.exchange()
    (shared,) = north.server.passages([track_id])
    assert (shared["ended"], shared["last_at"]) == (1, north.of_kind("track.ended")[0]["seen_at"])


def test_a_vessel_is_fetched_by_the_mmsi_that_it_has_sent_or_was_given(new_node):
    north = new_node("north")
    south = new_node("south")
    north.sail(RED, GREEN)
    heard, given = north.ids()
    hear(north.gallery, heard, 211000001)
    north.corrections.edit(given, mmsi="211000002")
    settle(north, south)
    query = Observed("", None, description(BLUE))
    for mmsi, vessel_id in ((211000001, heard), (211000002, given)):
        assert not south.gallery.vessel(vessel_id)
        Fetcher(south.gallery, south.server).fetch_candidates(south.pipeline.recogniser, query, [], mmsi)
        assert south.gallery.vessel(vessel_id).mmsi == mmsi


def test_a_vessel_read_on_one_node_is_found_by_its_text_on_another(new_node):
    north = new_node("north").start_reading()
    south = new_node("south").start_reading()
    north.pass_by(RED, "NORDSTERN", None, "VE 8784")
    settle(north, south)
    south.pass_by(BLUE, "VE 8784")
    assert (south.last()["vessel_id"], south.last()["name"]) == (north.ids()[0], "NORDSTERN")
    settle(south, north)
    counts = {one.text: one.count for one in unpack_readings(north.gallery.vessel(north.ids()[0]).readings)}
    assert counts == {"VE 8784": 2, "NORDSTERN": 1}
    (listed,) = north.shared_vessels("8784")
    assert (listed["name"], listed["name_source"], listed["registration"]) == ("NORDSTERN", "read", "VE 8784")
    assert [one._exchange.waiting() for one in (north, south)] == [0, 0]
