"""The daemon as a process, when things go wrong around it."""

import json
import resource
import select
import socket
import threading
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from edge.app.daemon import Daemon
from edge.app.maintenance import Maintenance
from edge.app.supervisor import Supervisor
from edge.core.settings import CameraSettings
from edge.identity.self_check import SelfCheck
from edge.mqtt.connection import BrokerAddress
from edge.mqtt.publisher import Publisher
from edge.video.feeds import Feeds
from edge.video.source import Source
from tests.audit import disagreements
from tests.edge.painted import BLUE, GREEN, RED, Harbour, PaintedModels, procession
from tests.support import PATIENCE_S, Node, free_port, wait_for, write_video


@pytest.fixture(scope="module")
def quay(tmp_path_factory):
    """A camera with a long recording."""
    video = write_video(tmp_path_factory.mktemp("video") / "quay.mp4", procession(RED, GREEN, BLUE) * 12)
    return [{"name": "quay", "source": video}]


def published(heard):
    wait_for(lambda: heard()[-1][1] == "stopped")
    return [json.loads(payload) for _, payload in heard() if payload.startswith('{"specversion"')]


def test_after_kills_at_any_moment_the_gallery_and_the_events_agree(quay, mosquitto, tmp_path):
    mosquitto.start()
    heard, rng = mosquitto.subscribe(), np.random.default_rng(0)
    with Node(tmp_path, cameras=quay, mqtt={"url": mosquitto.url}) as node:
        for _ in range(5):
            before = len(node.events())
            node.start()
            wait_for(lambda before=before: len(node.events()) > before + 1)
            time.sleep(rng.uniform(0, 0.2))
            node.kill()
        node.start().finish()
    assert not disagreements(node, published(heard))
    assert len(node.of_kind("identity.matched")) >= 33
    assert disagreements(node, [one for one in published(heard) if "identity.new" not in one["type"]])


def test_a_disk_that_fills_ends_the_daemon_with_one_line_and_loses_nothing(quay, mosquitto, tmp_path):
    mosquitto.start()
    heard = mosquitto.subscribe()
    with Node(tmp_path, cameras=quay, mqtt={"url": mosquitto.url}).start() as node:
        wait_for(lambda: node.of_kind("identity.new"))
        resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        assert node.process.wait() == 1
        assert "free space" in node.log.splitlines()[-1]
        assert "Traceback" not in node.log
        wait_for(lambda: heard()[-1][1] == "offline")
        node.start().finish()
    assert not disagreements(node, published(heard))


def test_a_full_outbox_stops_the_deciding_until_the_broker_is_back(quay, mosquitto, tmp_path):
    with Node(tmp_path, cameras=quay, mqtt={"url": mosquitto.url}, limits={"waiting_events": 20}) as node:
        node.start("--log-json")
        wait_for(lambda: node.health().get("deciding") is False)
        assert (node.get("/health").status_code, len(node.events())) == (503, 20)
        assert "outbox is full" in node.health()["problems"][0]
        metrics = {one.name: one.samples[0].value for one in text_string_to_metric_families(node.get("/metrics").text)}
        assert (metrics["hullprint_healthy"], metrics["hullprint_waiting_events"]) == (0, 20)
        mosquitto.start()
        node.finish()
    assert len(node.of_kind("identity")) == 36
    logged = [json.loads(line) for line in node.log.splitlines() if line.startswith("{")]
    assert "outbox is full" in next(one["message"] for one in logged if one["level"] == "error")


def test_the_watchdog_is_not_fed_while_the_pipeline_hangs(quay, tmp_path):
    def heard(within_s):
        return select.select([watchdog], [], [], within_s)[0] and watchdog.recv(99)

    waiting = {"name": "absent", "source": f"rtsp://127.0.0.1:{free_port()}/live"}  # keeps it running
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as watchdog, Node(tmp_path, cameras=[*quay, waiting]) as node:
        watchdog.bind(f"\0hullprint-test-{node.port}")
        node.start(NOTIFY_SOCKET=f"@hullprint-test-{node.port}")
        assert [heard(PATIENCE_S), heard(PATIENCE_S)] == [b"READY=1", b"WATCHDOG=1"]
        with node.gallery() as gallery, gallery.transaction():  # which the pipeline has to wait for
            wait_for(lambda: not heard(2))
        assert heard(PATIENCE_S) == b"WATCHDOG=1"


def test_a_disk_that_is_nearly_full_stops_the_deciding(database):
    maintenance = Maintenance(Harbour(database, limits={"least_free_mb": 1e12}).pipeline)
    assert not maintenance.has_room()
    assert "disk is nearly full" in maintenance.pause_reason


def test_old_recordings_keep_their_passages_until_the_last_decision(database):
    harbour = Harbour(database, start=datetime(2020, 1, 1, tzinfo=UTC), limits={"passage_days": 30})
    maintenance = Maintenance(harbour.pipeline, keeps_passages=True)
    harbour.sail(RED)
    maintenance.tick()
    (ended,) = harbour.of_kind("track.ended")
    assert harbour.gallery.passages.own_data(ended["track_id"])
    maintenance.finish()
    assert not harbour.gallery.passages.own_data(ended["track_id"])


def test_pictures_that_were_deleted_are_room_again(database, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=199_000_000))
    maintenance = Maintenance(Harbour(database).pipeline)
    database.executescript("CREATE TABLE pictures AS SELECT zeroblob(25000000)")
    assert not maintenance.has_room()
    database.executescript("DROP TABLE pictures")
    assert maintenance.has_room()


def cameras_of(pipeline):
    """Their sources, which are never opened."""
    return [Source.of(CameraSettings(name=name, source="rtsp://127.0.0.1/live")) for name in pipeline.camera_workers]


def idle_daemon(feeds, pipeline):
    supervisor = Supervisor()
    publisher = Publisher(BrokerAddress("127.0.0.1", free_port()), "test", pipeline.site.state, supervisor.fail)
    return Daemon(feeds, pipeline, publisher, supervisor, PaintedModels(), SelfCheck(pipeline.recogniser))


def test_a_pipeline_that_hangs_is_unhealthy(database, monkeypatch):
    pipeline, true_time = Harbour(database).pipeline, time.monotonic
    daemon = idle_daemon(Feeds(cameras_of(pipeline)), pipeline)
    assert daemon.stats()["deciding"]
    monkeypatch.setattr("time.monotonic", lambda: true_time() + 121)
    assert (daemon.stats()["deciding"], "stuck" in daemon.stats()["problems"][0]) == (False, True)


def test_lasting_overload_is_unhealthy(database):
    pipeline = Harbour(database).pipeline
    feeds = Feeds(cameras_of(pipeline))
    daemon = idle_daemon(feeds, pipeline)
    for ago_s in range(100, 0, -1):
        feeds.loads["west"].note(time.monotonic() - ago_s, dropped=True)
    overloaded = [problem for problem in daemon.stats()["problems"] if "overload" in problem]
    assert [problem.partition(" of its")[0] for problem in overloaded] == ["Camera west loses 100%"]


@pytest.mark.parametrize("jump_s", [-86_400, 3600])
def test_a_jump_of_the_clock_is_reported_and_changes_no_decision(database, monkeypatch, caplog, jump_s):
    harbour, true_time = Harbour(database), time.time
    maintenance = Maintenance(harbour.pipeline)
    harbour.sail(RED)
    monkeypatch.setattr("time.time", lambda: true_time() + jump_s)
    maintenance.tick()
    harbour.sail(RED)
    assert (maintenance.clock_jumps, harbour.verdicts()) == (1, [("new", 0), ("matched", 0)])
    assert f"jumped by {jump_s:+} s" in caplog.text


@pytest.mark.parametrize(
    "start",
    [
        lambda supervisor: supervisor.start("dying", lambda: 1 / 0),
        lambda supervisor: supervisor.start("leaving", lambda: None),
        lambda _: threading.Thread(target=lambda: 1 / 0).start(),  # a library's own
    ],
)
def test_a_thread_that_dies_ends_the_daemon(start):
    with (supervisor := Supervisor()).supervising():
        start(supervisor)
        wait_for(supervisor.stop.is_set)
    with pytest.raises((ZeroDivisionError, RuntimeError)):
        supervisor.raise_failure()
