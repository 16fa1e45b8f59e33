import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edge.camera.feeds import Change, Feeds
from edge.camera.reader import Frame, Timeline, read_frames
from edge.camera.source import Source, parse_argument
from edge.config import CameraSettings
from tests.support import free_port, write_video


def source(address, name="quay", **settings):
    return Source.of(CameraSettings(name=name, source=str(address), **settings))


def greys(count):
    return [np.full((48, 64, 3), 20 * number, np.uint8) for number in range(count)]


@pytest.fixture
def served(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("argument", "name", "address"),
    [
        ("videos/lock.mp4", "lock", "videos/lock.mp4"),
        ("east=videos/lock.mp4", "east", "videos/lock.mp4"),
        ("rtsp://me:pw@cam.example/live?a=b", "cam.example", "rtsp://me:pw@cam.example/live?a=b"),
        ("east=rtsp://cam.example/live?a=b", "east", "rtsp://cam.example/live?a=b"),
    ],
)
def test_sources_are_named(argument, name, address):
    assert parse_argument(argument) == {"name": name, "source": address}


def test_a_password_given_apart_is_escaped_and_never_shown():
    camera = source("rtsp://cam.example/live", user="me", password="p@:/#%")
    assert camera.address == "rtsp://me:p%40%3A%2F%23%25@cam.example/live"
    assert "p@" not in repr(camera)
    assert "p%40" not in repr(camera)


@given(st.lists(st.none() | st.floats(-1e6, 1e6).map(lambda stamp: round(stamp, 3)), min_size=2))
def test_stream_time_only_goes_forward(stamps):
    assert all(before < after for before, after in pairwise(map(Timeline(10).advance, stamps)))


def test_a_file_is_read_by_its_own_timestamps(tmp_path):
    frames = list(read_frames(source(write_video(tmp_path / "12:30.mp4", greys(5), fps=4))))
    assert [frame.stream_s for frame in frames] == [0, 0.25, 0.5, 0.75, 1]
    assert [frame.picture().mean() for frame in frames] == pytest.approx([0, 20, 40, 60, 80], abs=3)


def test_a_folder_is_read_as_people_count(tmp_path):
    for name, picture in zip(("f9.PNG", "f10.png", "F11.png"), greys(3), strict=True):
        Image.fromarray(picture).save(tmp_path / name)
    (tmp_path / "notes.txt").touch()
    assert [frame.picture().mean() for frame in read_frames(source(tmp_path))] == [0, 20, 40]


def test_files_given_together_are_read_in_step(tmp_path):
    sources = [source(write_video(tmp_path / f"{fps}.mp4", greys(6), fps), str(fps)) for fps in (2, 5)]
    items = list(Feeds(sources).read(lambda _: True, threading.Event()))
    times = [item.stream_s for item in items if isinstance(item, Frame)]
    assert times == sorted(times)
    assert len(times) == 12
    assert [item.camera for item in items if isinstance(item, Change) and item.status == "ended"] == ["5", "2"]


def test_a_recording_is_read_over_http(tmp_path, served):
    write_video(tmp_path / "clip.mkv", greys(5))
    assert len(list(read_frames(source(f"{served}/clip.mkv")))) == 5


def test_a_live_stream_that_ends_is_joined_again_while_another_camera_is_down(tmp_path, served, caplog):
    write_video(tmp_path / "live.ts", greys(8))
    down = source(f"rtsp://me:hunter2@127.0.0.1:{free_port()}/live", "down")
    stop, changes, times = threading.Event(), [], []
    for item in Feeds([source(f"{served}/live.ts"), down]).read(lambda _: True, stop):
        if isinstance(item, Frame):
            times.append(item.stream_s)
        elif item.camera == "quay":
            changes.append(item.status)
        if len(changes) == 4:
            stop.set()
    assert changes == ["online", "offline", "online", "offline"]
    assert len(times) >= 2
    assert all(before < after for before, after in pairwise(times))
    assert "Camera down" in caplog.text
    assert "hunter2" not in caplog.text
