"""Several nodes on one PostgreSQL."""

import json
import socket
from contextlib import ExitStack, closing

import psycopg
import pytest

from edge.core.errors import HullprintError
from edge.register.corrections import Corrections
from edge.store.database import open_state, stop_sharing
from edge.store.shared.server import ServerAddress
from edge.sync.client import SyncClient
from edge.sync.exchange import Exchange
from edge.sync.reembedding import describe_shared
from tests.edge.painted import BLUE, CALIBRATION, GREEN, RED, Harbour, PaintedDescriber, TurnedDescriber, procession
from tests.support import Node, free_port, run, wait_for, write_video


class Post(Harbour):
    """A node that exchanges changes only when it is told to."""

    def __init__(self, stack, folder, url, embedder):
        super().__init__(stack.enter_context(open_state(folder)), embedder, node=folder.name)
        address = ServerAddress.of(url)
        self.server = stack.enter_context(closing(address.connect()))
        self._exchange = Exchange(self.gallery, self.server, self.site, CALIBRATION)
        self._link, self.corrections = SyncClient(address, self.site, CALIBRATION), Corrections(self.gallery)
        self._link._trouble = None
        self._link._tried.set()
        self.pipeline.resolver.link = self._link

    def cut_off(self):
        self.pipeline.resolver.link = None

    def exchange(self):
        while self._exchange.round():
            pass


@pytest.fixture
def post(postgres, tmp_path, monkeypatch):
    monkeypatch.setattr("edge.sync.client.PATIENCE_S", 60)
    monkeypatch.setattr("edge.sync.client.STALE_S", 600)
    with ExitStack() as stack:
        url = postgres.new_database()
        yield lambda name, embedder=PaintedDescriber: Post(stack, tmp_path / name, url, embedder)


def settle(*posts):
    for one in posts * 2:
        one.exchange()


def test_a_vessel_enrolled_on_one_node_is_matched_on_another_with_its_name(post):
    north, south = post("north"), post("south")
    north.sail(RED, GREEN)
    north.corrections.describe(north.ids()[0], "Anna")
    settle(north, south)
    south.sail(RED, camera="west")
    (match,) = south.of_kind("identity")
    assert (match["vessel_id"], match["name"], match["previous"]["camera"]) == (north.ids()[0], "Anna", "east")
    assert len(south.gallery) == 1  # it borrows only what it needs
    settle(south, north)
    assert len(north.corrections.tracks_of(match["vessel_id"])) == 2


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_nodes_that_enrol_one_vessel_at_once_converge_on_the_oldest_id(post, order):
    posts = [post(name) for name in ("north", "middle", "south")]
    settle(*posts)
    for one in posts:
        one.cut_off()
        one.sail(RED)
    posts[2].corrections.describe(*posts[2].ids(), "Anna")
    settle(*(posts[number] for number in order))
    oldest = posts[0].ids()[0]
    for one in posts:
        vessel = one.gallery.vessel(*one.ids())
        assert (vessel.id, vessel.name, len(one.gallery)) == (oldest, "Anna", 1)
        assert one is posts[0] or one.of_kind("vessel.merged")[-1]["vessel_id"] == oldest
    assert [(one["vessel_id"], one["sightings"]) for one in posts[0].server.vessels("", 9)] == [(oldest, 3)]
    assert posts[0].server.state().vessels == 1


def test_corrections_on_one_node_reach_the_others(post):
    north, south = post("north"), post("south")
    north.sail(RED, GREEN, BLUE)
    settle(north, south)
    south.sail(RED, GREEN, BLUE)
    settle(south, north)
    red, green, blue = north.ids()
    passed = next(one["track_id"] for one in south.of_kind("identity") if one["vessel_id"] == red)
    new = north.corrections.split(red, [passed])
    north.corrections.forget(green)
    north.corrections.describe(blue, name="Berta")
    south.corrections.describe(blue, notes="Pays late")
    settle(north, south)
    overriding = south.of_kind("identity")[-1]
    assert (overriding["track_id"], overriding["vessel_id"]) == (passed, new)
    for one in (north, south):
        assert (one.gallery.vessel(green), len(one.gallery), one.gallery.apart_from(red)) == (None, 3, {new})
        assert (one.gallery.vessel(blue).name, one.gallery.vessel(blue).notes) == ("Berta", "Pays late")
        assert [view.track_id for view in one.gallery.views.of_vessel(new)] == [passed]


def test_nodes_on_different_models_never_compare_until_the_crops_are_described_again(post):
    north, turned = post("north"), post("turned", TurnedDescriber)
    north.sail(RED)
    settle(north, turned)
    turned.sail(BLUE)  # whose embedding is the one that red has in the north
    settle(turned, north)
    assert (turned.verdicts(), north.server.state().vessels) == ([("new", 0)], 2)
    describe_shared(turned.server, turned.embedder)
    turned.sail(RED)
    assert [one["vessel_id"] for one in turned.of_kind("identity.matched")] == north.ids()


def test_a_later_format_is_refused_and_no_password_is_shown(post):
    (north := post("north")).server.sql.execute("UPDATE hullprint.gallery SET version = 99")
    with pytest.raises(HullprintError, match="later Hullprint"):
        post("south")
    assert "hunter2" not in f"{(address := ServerAddress.of('postgresql://me:hunter2@db.example/ships'))} {address!r}"
    with pytest.raises(HullprintError, match="PGPASSWORD"):
        ServerAddress.of("postgresql://me:hunter@2@db.example/ships")
    assert not north.server.vessels("", 1)


def test_a_gallery_moves_in_with_one_command(postgres, harbour, tmp_path):
    url, listing = postgres.new_database(), ["edge", "gallery", "list", "--json", "--config"]
    north, south = (Node(tmp_path / name, "edge") for name in ("north", "south"))
    north.start(harbour / "entrance.mp4").finish()
    assert "holds 4 vessels" in run("edge", "gallery", "share", "--state", north.state, "--gallery", url).stderr
    south.configure(gallery=url)
    south.start(harbour / "quay.mp4").finish()
    ferry, freighter, tug, _ = (one["vessel_id"] for one in north.of_kind("identity.new"))
    assert [one["vessel_id"] for one in south.of_kind("identity")] == [freighter, ferry, tug]
    listed = run(*listing, south.config).stdout.splitlines()
    assert sorted(json.loads(line)["sightings"] for line in listed) == [1, 2, 2, 2]
    assert run("edge", "gallery", "export", "--config", south.config).stdout.count("south") == 3


def test_a_daemon_that_is_cut_off_keeps_deciding_and_reconciles(postgres, tmp_path):
    url, video = postgres.new_database(), write_video(tmp_path / "quay.mp4", procession(RED))
    waiting = {"name": "absent", "source": f"rtsp://127.0.0.1:{free_port()}/live"}  # keeps it running
    north, south = Node(tmp_path / "north", gallery=url), Node(tmp_path / "south", gallery=url, cameras=[waiting])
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
    assert ServerAddress.of(url).greet().startswith("0.")
    with psycopg.connect(url) as connection:
        assert not connection.execute("SELECT 1 FROM pg_tables WHERE schemaname = 'hullprint'").fetchall()
    with pytest.raises(HullprintError, match="does not exist"):
        ServerAddress.of(f"{url}-other").greet()


def test_a_database_that_was_set_back_gets_everything_again_even_from_a_node_that_comes_late(post):
    north, south = post("north"), post("south")
    south.sail(RED)
    settle(north, south)
    tables = ("gallery", "deliveries", "vessels")
    north.server.sql.execute(";".join(f"CREATE TABLE kept_{one} AS TABLE hullprint.{one}" for one in tables))
    south.corrections.describe(red := south.ids()[0], "Anna")
    settle(south)
    north.server.sql.execute(
        """UPDATE hullprint.gallery SET revision = (SELECT revision FROM kept_gallery);
           DELETE FROM hullprint.deliveries; INSERT INTO hullprint.deliveries TABLE kept_deliveries;
           UPDATE hullprint.vessels SET (name, revision) = (SELECT name, revision FROM kept_vessels)"""
    )
    for colour in (RED, GREEN, BLUE):
        north.sail(colour)
        settle(north)
    settle(south, north)
    assert [one.gallery.vessel(red).name for one in (north, south)] == ["Anna", "Anna"]


def test_a_node_that_no_longer_shares_lists_no_changes(post):
    (north := post("north")).exchange()
    stop_sharing(north.gallery.sql)
    north.sail(RED)
    assert north._exchange.waiting() == 0
    north.exchange()
    assert north.server.state().vessels == 1
