"""Cameras behind a real RTSP server."""

import threading
import time
from contextlib import closing
from itertools import islice, pairwise, takewhile

import numpy as np
import pytest

from edge.core.frame import Frame
from edge.core.scaling import resized
from edge.core.settings import CameraSettings
from edge.video import container, reader
from edge.video.source import Source
from edge.video.status import reconnecting
from tests.cameras import CODECS, Camera, LossyProxy
from tests.edge.painted import RED, painting, procession
from tests.support import Node, wait_for

MOORED = painting((RED, (0.3, 0.4, 0.6, 0.6)))


def frames(settings):
    return closing(reader.read_frames(Source.of(CameraSettings(**settings))))


@pytest.mark.parametrize("transport", ["tcp", "udp"])
@pytest.mark.parametrize("codec", CODECS)
def test_each_codec_is_read_over_each_transport(mediamtx, codec, transport):
    name = f"{codec}-{transport}"
    with Camera(mediamtx, name, [MOORED], codec, fps=25), frames(mediamtx.camera(name, transport=transport)) as feed:
        taken = list(islice(feed, 10))
    assert all(np.abs(frame.picture[:180] - MOORED.astype(int)).mean() < 3 for frame in taken)
    assert taken[-1].stream_s - taken[-2].stream_s == pytest.approx(0.04, abs=0.005)


@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_no_frame_that_lost_a_packet_is_passed_on(mediamtx, codec):
    rng = np.random.default_rng(0)
    pictures = [resized(rng.integers(256, size=(30, 40, 3), dtype=np.uint8), 320, 192) for _ in range(7)]
    with (
        Camera(mediamtx, codec, pictures, codec, fps=40),
        closing(LossyProxy(mediamtx.port, lambda number: number % 61 == 0)) as proxy,
        frames(mediamtx.camera(codec, source=f"rtsp://127.0.0.1:{proxy.port}/{codec}")) as feed,
    ):
        taken = [frame.picture.astype(int) for frame in takewhile(lambda _: proxy.lost < 12, feed)]
    assert len(taken) > 10
    worst_rows = [min(np.abs(frame - picture).mean((1, 2)).max() for picture in pictures) for frame in taken]
    assert max(worst_rows) < 25


def test_a_stream_that_stays_open_and_goes_silent_is_given_up_and_joined_again(mediamtx, monkeypatch):
    assert container.TIMEOUT_S < 15
    monkeypatch.setattr(container, "TIMEOUT_S", 2)
    with (
        Camera(mediamtx, "quiet", [MOORED], fps=25),
        closing(LossyProxy(mediamtx.port, lambda number: number > 80)) as proxy,
    ):
        camera = CameraSettings(**mediamtx.camera("quiet", source=f"rtsp://127.0.0.1:{proxy.port}/quiet"))
        with closing(reconnecting(Source.of(camera), time.monotonic, threading.Event())) as feed:
            changes = (item.status for item in feed if not isinstance(item, Frame))
            assert list(islice(changes, 3)) == ["online", "offline", "online"]


def test_the_daemon_waits_for_a_camera_never_shows_a_wrong_password_and_continues(mediamtx, mosquitto, tmp_path):
    mosquitto.start()
    received = mosquitto.subscribe()
    cameras = [mediamtx.camera("quay"), mediamtx.camera("quay", password="hunter2")]
    cameras[1]["name"] = "locked"
    with Node(tmp_path, cameras=cameras, mqtt={"url": mosquitto.url}).start() as node:
        wait_for(lambda: "Camera quay" in node.log and "Unauthorized" in node.log)
        assert node.get("/health").status_code == 503
        with Camera(mediamtx, "quay", procession(RED)):
            wait_for(lambda: node.of_kind("identity.new"))
        wait_for(lambda: node.health()["cameras"]["quay"]["status"] == "offline")
        with Camera(mediamtx, "quay", [resized(picture, 640, 480) for picture in procession(RED)], "h265"):
            wait_for(lambda: node.of_kind("identity.matched"))
        answers = [node.get(route).text for route in ("/health", "/metrics", "/api/cameras/locked")]
        node.stop()
    assert len({one["vessel_id"] for one in node.of_kind("identity")}) == 1
    assert all(before["stream_s"] < after["stream_s"] for before, after in pairwise(node.of_kind("track.started")))
    statuses = [payload for topic, payload in received() if topic.endswith("quay/status")]
    assert statuses[:4] == ["offline", "online", "offline", "online"]
    for secret in ("hunter2", "w0rd"):
        assert secret not in str([node.log, received(), *answers])
