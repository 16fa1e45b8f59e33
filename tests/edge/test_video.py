import signal
import struct
import threading
import time
from contextlib import closing
from fractions import Fraction
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice, pairwise

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edge.core.errors import HullprintError
from edge.core.frame import Frame
from edge.core.settings import CameraSettings
from edge.video.feeds import Feeds
from edge.video.frame_clock import LiveClock, Timeline
from edge.video.live_scheduling import POLL_S
from edge.video.load import Load
from edge.video.reader import read_frames, stored_size
from edge.video.source import Source, parse_argument
from edge.video.status import StatusChange, reconnecting
from tests.support import PATIENCE_S, free_port, wait_for, write_video


def source(address, name="quay", **settings):
    return Source.of(CameraSettings(name=name, source=str(address), **settings))


class PassThroughWorker:
    """A worker that wants every frame, and returns it unchanged."""

    def __init__(self, work=lambda item: None):
        self._work = work

    def wants(self, _frame):
        return True

    def __call__(self, item):
        self._work(item)
        return item


def read(feeds, stop=None, **options):
    return feeds.read(
        {one.camera.name: PassThroughWorker(**options) for one in feeds.sources}, stop or threading.Event()
    )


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
    assert [frame.picture.mean() for frame in frames] == pytest.approx([0, 20, 40, 60, 80], abs=3)


def test_a_folder_is_read_in_natural_order(tmp_path):
    for name, picture in zip(("f9.PNG", "f10.png", "F11.png"), greys(3), strict=True):
        Image.fromarray(picture).save(tmp_path / name)
    (tmp_path / "notes.txt").touch()
    assert [frame.picture.mean() for frame in read_frames(source(tmp_path))] == [0, 20, 40]


def test_files_given_together_are_read_in_step(tmp_path):
    sources = [source(write_video(tmp_path / f"{fps}.mp4", greys(6), fps), str(fps)) for fps in (2, 5)]
    items = list(read(Feeds(sources)))
    times = [item.stream_s for item in items if isinstance(item, Frame)]
    assert times == sorted(times)
    assert len(times) == 12
    assert [item.camera for item in items if isinstance(item, StatusChange) and item.status == "ended"] == ["5", "2"]


def test_a_recording_is_read_over_http(tmp_path, served):
    write_video(tmp_path / "clip.mkv", greys(5))
    assert len(list(read_frames(source(f"{served}/clip.mkv")))) == 5


def test_a_live_stream_that_ends_is_joined_again_while_another_camera_is_down(tmp_path, served, caplog):
    write_video(tmp_path / "live.ts", greys(8))
    down = source(f"rtsp://me:hunter2@127.0.0.1:{free_port()}/live", "down")
    stop = threading.Event()
    changes = []
    times = []
    for item in read(Feeds([source(f"{served}/live.ts"), down]), stop):
        if isinstance(item, Frame):
            times.append(item.stream_s)
        elif item.camera == "quay":
            changes.append(item.status)
        if len(changes) == 4:
            stop.set()
    assert changes == ["online", "offline", "online", "offline"]
    assert times
    assert all(before < after for before, after in pairwise(times))
    assert "Camera down" in caplog.text
    assert "hunter2" not in caplog.text


def test_a_signal_stops_idle_cameras_even_if_a_busy_machine_handles_it_late(tmp_path):
    stop = threading.Event()

    def handle(*_):
        assert not stop.is_set(), "The reading still waits, long after the first signal"
        time.sleep(2 * POLL_S)
        stop.set()

    before = signal.signal(signal.SIGALRM, handle)
    try:
        with closing(read(Feeds([source(tmp_path, snapshots=True, follow=True)]), stop)) as results:
            assert next(results).status == "online"
            signal.setitimer(signal.ITIMER_REAL, POLL_S / 2, PATIENCE_S)
            assert not list(results)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert stop.is_set()


def test_a_stream_in_segments_is_played_at_its_own_pace(tmp_path, served):
    write_video(tmp_path / "0.ts", greys(8))
    (tmp_path / "live.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n0.ts\n#EXT-X-ENDLIST\n")
    with closing(reconnecting(source(f"{served}/live.m3u8"), time.monotonic, threading.Event())) as feed:
        frames = list(islice(feed, 1, 8))
    assert all(frame.clock_s >= frame.stream_s - 0.02 for frame in frames)


def test_a_failure_on_a_cameras_thread_ends_the_reading(tmp_path):
    def fail(item):
        if item.camera == "bad" and item.clock_s:
            raise OSError("disk")

    video = write_video(tmp_path / "clip.mp4", greys(12))
    with pytest.raises(OSError, match="disk"):
        list(read(Feeds([source(video, "good"), source(video, "bad")]), work=fail))


def test_under_overload_live_cameras_share_the_work_evenly_and_get_their_newest_frame(monkeypatch):
    sent = {"east": 0, "west": 0}

    def endless(source, _clock_s, stop, _on_demand):
        while not stop.wait(0.001):
            sent[source.camera.name] += 1
            yield Frame(source.camera.name, sent[source.camera.name], 0, greys(1)[0])

    monkeypatch.setattr("edge.video.feeds.reconnecting", endless)
    feeds = Feeds([source(f"rtsp://{name}.example/live", name) for name in sent])
    taken = []
    with closing(read(feeds)) as frames:
        for frame in islice(frames, 12):
            taken.append(frame)
            goal = {name: count + 20 for name, count in sent.items()}
            wait_for(lambda goal=goal: all(sent[name] >= goal[name] for name in sent))
    for name in sent:
        numbers = [frame.stream_s for frame in taken if frame.camera == name]
        assert len(numbers) in (5, 6, 7)
        assert numbers[-1] > 100  # a queue would still be at its first few
        assert feeds.loads[name].dropped > 50
    assert feeds.overloaded


def test_a_thumbnail_is_the_picture_in_grey(tmp_path):
    picture = np.zeros((90, 170, 3), np.uint8)  # rows that the decoder pads
    picture[:, 85:] = 255
    (frame,) = read_frames(source(write_video(tmp_path / "clip.mp4", [picture])))
    assert frame.thumbnail.shape == (360, 640)
    assert frame.thumbnail[:, :300].max() < 30 < 220 < frame.thumbnail[:, 340:].min()


@pytest.mark.parametrize("decoder", ["abacus", "qsv", "drm", "amf"])
def test_a_decoder_that_cannot_be_used_is_refused_and_not_offered(tmp_path, decoder):
    with pytest.raises(HullprintError, match="Give one of: software") as refused:
        Feeds([source(write_video(tmp_path / "clip.mp4", greys(2)), decoder=decoder)])
    assert decoder not in refused.value.args[1]


def encoded(path, codec="libx264", pixel_aspect=None, **options):
    """Twelve frames, at 10 a second."""
    with av.open(str(path), "w") as video:
        stream = video.add_stream(codec, 10, options, width=64, height=48)
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if pixel_aspect:
            stream.codec_context.sample_aspect_ratio = pixel_aspect
        for shade in range(12):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((48, 64, 3), 3 * shade, np.uint8), "rgb24")))
        video.mux(stream.encode())
    return path


@pytest.mark.parametrize("suffix", ["avi", "asf", "h264", "mp4", "ts", "flv"])
def test_b_frames_keep_their_times_in_every_container(tmp_path, suffix):
    frames = read_frames(source(encoded(tmp_path / f"clip.{suffix}", bf="3")))
    assert [frame.stream_s for frame in frames] == pytest.approx(np.arange(12) / 10)


def test_a_file_without_a_frame_rate_is_refused_and_takes_a_setting(tmp_path):
    bare = encoded(tmp_path / "clip.mjpeg", "mjpeg")
    for path in (bare, encoded(tmp_path / "clip.mp4")):
        assert [frame.stream_s for frame in read_frames(source(path, fps=2))] == pytest.approx(np.arange(12) / 2)
    for path in (bare, tmp_path):
        with pytest.raises(HullprintError, match=r"no frame rate.*--fps"):
            Feeds([source(path)])


@pytest.mark.parametrize("delivered_fps", [5, 21, 30])
def test_a_live_clock_follows_arrival_when_the_stamps_drift(delivered_fps):
    clock = LiveClock()
    times = [clock.advance(number / 25, 7 + number / delivered_fps) for number in range(600 * delivered_fps)]
    assert times[-1] - times[-1 - 300 * delivered_fps] == pytest.approx(300, abs=0.3)
    assert times[-1] == pytest.approx(607, abs=10)
    assert all(before < after for before, after in pairwise(times))


def test_a_live_clock_keeps_good_stamps_through_jitter_and_a_stall():
    stamps = np.arange(500) / 25
    arrivals = np.maximum.accumulate(stamps + np.random.default_rng(0).uniform(0, 0.3, 500))
    arrivals[200:] = arrivals[200:].clip(arrivals[200] + 2.5)
    assert np.diff(list(map(LiveClock().advance, stamps, arrivals))) == pytest.approx(0.04)


@pytest.mark.parametrize(
    ("pixel_aspect", "settings"), [(Fraction(2), {}), (None, {"aspect": "8:3"}), (Fraction(1, 2), {"aspect": 8 / 3})]
)
def test_pixels_are_made_square(tmp_path, pixel_aspect, settings):
    squeezed = source(encoded(tmp_path / "clip.mp4", pixel_aspect=pixel_aspect), **settings)
    frame = next(read_frames(squeezed))
    assert frame.aspect == pytest.approx(8 / 3)
    assert frame.picture.shape == (48, 128, 3)
    assert stored_size(squeezed) == (64, 48)


def test_a_cameras_aspect_holds_for_pictures_too(tmp_path):
    Image.fromarray(greys(1)[0]).save(tmp_path / "one.png")
    assert next(read_frames(source(tmp_path, aspect="8:3"))).picture.shape == (48, 128, 3)
    _, snapshot, _ = read(Feeds([source(tmp_path, aspect="2/3", snapshots=True)]))
    assert snapshot.picture.shape == (96, 64, 3)


@pytest.mark.parametrize(("lost_of_ten", "for_s", "share"), [(9, 70, 0.9), (9, 50, 0), (1, 300, 0)])
def test_only_heavy_overload_that_lasts_is_a_problem(lost_of_ten, for_s, share):
    load = Load()
    for number in range(10 * for_s):
        load.note(number / 10, dropped=number % 10 < lost_of_ten)
    assert load.overloaded(for_s)
    assert load.lasting_loss(for_s) == pytest.approx(share, abs=0.01)
    assert not load.lasting_loss(for_s + 20)


def test_a_variable_frame_rate_keeps_its_times(tmp_path):
    times_ms = [0, 40, 500, 540, 3000]
    with av.open(str(tmp_path / "clip.mkv"), "w") as video:
        stream = video.add_stream("libx264", 25, width=64, height=48, time_base=Fraction(1, 1000))
        stream.codec_context.time_base = Fraction(1, 1000)
        for frame, at in zip((av.VideoFrame.from_ndarray(one, "rgb24") for one in greys(5)), times_ms, strict=True):
            frame.pts = at
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    assert [1000 * frame.stream_s for frame in read_frames(source(tmp_path / "clip.mkv"))] == times_ms


def test_a_rotated_video_is_turned_upright(tmp_path):
    upright = np.zeros((64, 48, 3), np.uint8)
    upright[:32] = 255
    stored = write_video(tmp_path / "clip.mp4", [np.ascontiguousarray(np.rot90(upright))]).read_bytes()
    unrotated, rotated = (
        struct.pack(">5i", *(one << 16 for one in row)) for row in ((1, 0, 0, 0, 1), (0, 1, 0, -1, 0))
    )
    before, _, track = stored.partition(b"tkhd")  # as a phone says that it was held upright
    (tmp_path / "clip.mp4").write_bytes(before + b"tkhd" + track.replace(unrotated, rotated, 1))
    (frame,) = read_frames(source(tmp_path / "clip.mp4"))
    assert frame.aspect == 0.75
    assert frame.thumbnail[:150].min() > 200 > 40 > frame.thumbnail[210:].max()
    assert np.abs(frame.picture - upright.astype(int)).mean() < 3


def test_a_truncated_file_gives_the_frames_that_it_has(tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(20, 48, 64, 3), dtype=np.uint8)
    for suffix in ("mkv", "ts", "mp4"):
        path = write_video(tmp_path / f"clip.{suffix}", list(noise))
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert all(5 < len(list(read_frames(source(tmp_path / f"clip.{suffix}")))) < 15 for suffix in ("mkv", "ts"))
    with pytest.raises(HullprintError, match="cannot be opened as video"):  # its index is at its end
        read_frames(source(tmp_path / "clip.mp4"))


def test_a_frame_past_the_limit_is_refused(tmp_path):
    with pytest.raises(HullprintError, match="over 8192 pixels"):
        next(read_frames(source(write_video(tmp_path / "clip.mkv", [np.zeros((16, 8208, 3), np.uint8)]))))
