"""Decoding only the key frames while nothing moves fast, and going back when something does."""

from collections import deque
from contextlib import closing
from itertools import takewhile

import numpy as np
import pytest

from edge.app.frame_selector import PacketSizes
from edge.core.frame import Frame
from edge.core.scaling import resized
from edge.core.settings import CameraSettings, DetectSettings
from edge.store.database import open_state
from edge.store.pace import read_pace, write_pace
from edge.video import packet_reader
from edge.video.live_scheduling import _trim_backlog
from edge.video.load import Stalls
from edge.video.on_demand import OnDemandDecoder
from edge.video.reader import read_frames
from edge.video.source import Source
from edge.video.status import StatusChange
from tests.cameras import Camera, LossyProxy
from tests.edge.painted import GREEN, RED, painting, watch
from tests.edge.test_video import source
from tests.support import of_kind, write_video

FPS = 10
GATE = {"lines": {"gate": [[0.5, 1], [0.5, 0]]}}
X265 = "log-level=none:keyint=10:min-keyint=10:scenecut=0:pools=none:frame-threads=1"
STREAMS = {
    "plain.mp4": {"g": "10"},
    "b-frames.mp4": {"g": "10", "bf": "3", "x264-params": "b-adapt=0:b-pyramid=normal"},
    "b-frames.ts": {"g": "10", "bf": "2"},
    "open-groups.mkv": {"g": "10", "bf": "2", "x264-params": "open-gop=1:b-adapt=0"},
    "gradual-refresh.mkv": {"g": "10", "x264-params": "intra-refresh=1"},
    "h265.mp4": {"codec": "libx265", "x265-params": f"{X265}:open-gop=0"},
    "h265.ts": {"codec": "libx265", "x265-params": f"{X265}:open-gop=0"},
    "h265-layers.mp4": {"codec": "libx265", "x265-params": f"{X265}:open-gop=0:temporal-layers=3"},
    "h265-open-groups.mkv": {"codec": "libx265", "x265-params": X265},
}


def scene(length_s, *passes):
    """`passes` are (colour, start, seconds to cross, length)."""

    def vessels(at_s):
        for colour, start_s, pass_s, length in passes:
            left = (at_s - start_s) / pass_s * (1 + length) - length
            yield colour, (left, 0.4, left + length, 0.6)

    return [painting(*vessels(number / FPS)) for number in range(length_s * FPS)]


@pytest.fixture
def decoded(monkeypatch):
    """The numbers of the packets that have gone into a decoder on demand."""
    numbers = []
    feed = OnDemandDecoder._feed

    def counting(self, packet, wanted):
        numbers.extend([packet.pts] if packet else [])
        feed(self, packet, wanted)

    monkeypatch.setattr(OnDemandDecoder, "_feed", counting)
    return numbers


@pytest.mark.parametrize("name", STREAMS)
def test_frames_decoded_on_demand_in_any_order_are_those_of_plain_decoding(tmp_path, name):
    video = source(write_video(tmp_path / name, scene(4, (RED, 0, 4, 0.3)), FPS, **STREAMS[name]))
    plain = list(read_frames(video))
    deferred = list(read_frames(video, on_demand=True))
    assert [frame.stream_s for frame in deferred] == [frame.stream_s for frame in plain]
    assert all(frame.decoder for frame in deferred)
    order = np.random.default_rng(0).permutation(len(plain))
    intact = [number for number in order if deferred[number].decode(alone=number % 20 == 0)]
    assert len(intact) >= len(plain) - (12 if name.startswith("h265-open") else 0)
    assert all(np.array_equal(deferred[number].picture, plain[number].picture) for number in intact)


@pytest.mark.parametrize("name", ["plain.mp4", "b-frames.mp4", "h265.mp4"])
def test_going_forward_decodes_no_packet_twice(tmp_path, name, decoded):
    video = source(write_video(tmp_path / name, scene(4, (RED, 0, 4, 0.3)), FPS, **STREAMS[name]))
    assert all(frame.decode() for number, frame in enumerate(read_frames(video, on_demand=True)) if number % 3 == 0)
    assert len(decoded) == len(set(decoded)) > 15


@pytest.mark.parametrize("name", ["b-frames.mp4", "b-frames.ts", "h265.mp4", "h265.ts", "h265-layers.mp4"])
def test_a_frame_that_is_not_wanted_and_that_no_other_refers_to_is_not_decoded(tmp_path, name, decoded):
    video = source(write_video(tmp_path / name, scene(4, (RED, 0, 4, 0.3)), FPS, **STREAMS[name]))
    pairs = list(zip(read_frames(video, on_demand=True), read_frames(video), strict=True))
    for deferred, plain in pairs[9::10]:  # the last frame of each group
        assert deferred.decode()
        assert np.array_equal(deferred.picture, plain.picture)
    assert len(decoded) < 0.8 * len(pairs)


def test_a_stream_with_one_key_frame_is_decoded_in_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(packet_reader, "MOST_GROUP_PACKETS", 16)
    video = source(write_video(tmp_path / "a.mp4", scene(6, (RED, 0, 6, 0.3)), FPS, g="1000"))
    pairs = zip(read_frames(video, on_demand=True), read_frames(video), strict=True)
    for deferred, plain in (pair for number, pair in enumerate(pairs) if number % 5 == 0):
        assert deferred.decode()
        assert np.array_equal(deferred.picture, plain.picture)
        assert len(deferred.coded.group.packets) <= 24


def run(folder, pictures, key_every_s=2, areas=GATE, **detect):
    folder.mkdir(exist_ok=True)
    video = write_video(folder / "quay.mp4", pictures, FPS, g=str(key_every_s * FPS))
    camera = {"name": "quay", "source": str(video)} | areas
    return watch(folder, [camera], detect=detect, evidence={"clip_s": 0})


def crossings(events):
    return [one["stream_s"] for one in of_kind(events, "line")]


def test_on_empty_water_only_key_frames_are_decoded(tmp_path, decoded):
    assert run(tmp_path, scene(21)) == []
    assert [number for number in decoded if number > 20] == list(range(40, 201, 20))


def test_a_slow_vessel_is_followed_on_key_frames_once_it_is_identified(tmp_path, decoded):
    events = run(tmp_path, scene(45, (RED, 0, 70, 0.3)))
    assert len(of_kind(events, "track.started")) == len(of_kind(events, "identity.new")) == 1
    assert crossings(events) == pytest.approx([35], abs=0.3)
    assert [number for number in decoded if 280 <= number <= 440] == list(range(280, 441, 20))


def test_a_vessel_that_comes_nearer_gets_the_frames_between_again_for_its_name(tmp_path, decoded):
    """It grows from the 14th second to the 22nd, by half."""
    heights = np.interp(np.arange(34 * FPS) / FPS, [14, 22], [0.2, 0.3])
    pictures = [painting((RED, (0.1 + n / 700, 0.4, 0.4 + n / 700, 0.4 + one))) for n, one in enumerate(heights)]
    assert len(of_kind(run(tmp_path, pictures), "track.started")) == 1
    seconds = {number // FPS for number in decoded if number % 20}
    assert seconds & set(range(16, 32)) == {22, 23}


def test_near_a_line_a_faster_vessel_is_followed_in_steps_that_end_on_the_key_frames(tmp_path, decoded):
    """It moves a fifth of its length in 0.74 s, so the last third of each group is not needed."""
    events = run(tmp_path, scene(17, (RED, 0, 16, 0.3)))
    assert crossings(events) == pytest.approx([8], abs=0.2)
    for key in (60, 80, 100):
        assert key + 7 <= max(number for number in decoded if key <= number < key + 20) < key + 15


def sailing(length_s, times_s, lefts, length=0.1):
    places = np.interp(np.arange(length_s * FPS) / FPS, times_s, lefts)
    return [painting((RED, (left, 0.4, left + length, 0.6))) for left in places]


def test_a_boat_that_keeps_its_course_is_followed_on_key_frames_until_it_has_left(tmp_path, decoded, monkeypatch):
    """It moves more than its length from one to the next."""
    monkeypatch.setattr(PacketSizes, "has_surge", lambda *_: False)
    events = run(tmp_path, scene(25, (RED, 0, 18, 0.1)), areas={})
    assert len(of_kind(events, "track.started")) == len(of_kind(events, "track.ended")) == 1
    assert [number for number in decoded if 60 <= number <= 240] == list(range(60, 241, 20))


@pytest.mark.parametrize("last_left", [0.5, 0.2], ids=["stops", "turns"])
def test_a_boat_that_leaves_its_course_between_key_frames_keeps_its_track(tmp_path, decoded, monkeypatch, last_left):
    monkeypatch.setattr(PacketSizes, "has_surge", lambda *_: False)
    events = run(tmp_path, sailing(17, [0, 10.2, 16], [-0.1, 0.5, last_left]), areas={})
    assert len(of_kind(events, "track.started")) == 1
    assert 90 not in decoded
    assert 110 in decoded


@pytest.mark.parametrize("pause_s", [0.1, 0.5, 2])
def test_a_boat_that_comes_in_where_another_has_just_left_is_another_vessel(tmp_path, monkeypatch, pause_s):
    monkeypatch.setattr(PacketSizes, "has_surge", lambda *_: False)
    pictures = scene(28, (RED, -3.5, 19, 0.2))
    coming = scene(28, (GREEN, 15.5 + pause_s, 17, 0.2))
    events = run(tmp_path, [one | other[:, ::-1] for one, other in zip(pictures, coming, strict=True)])
    assert len(of_kind(events, "identity.new")) == 2
    assert len({one["track_id"] for one in of_kind(events, "line")}) == 2


def test_a_hull_is_matched_on_its_first_whole_views_though_they_lie_between_key_frames(tmp_path, monkeypatch):
    """It is whole from 4.4 s."""
    monkeypatch.setattr(PacketSizes, "has_surge", lambda *_: False)
    (new,) = of_kind(run(tmp_path, scene(9, (RED, 1.2, 16, 0.25)), areas={}), "identity.new")
    assert new["stream_s"] <= 6.2


def test_a_vessel_is_followed_until_it_has_left_if_another_is_under_way(tmp_path, monkeypatch):
    monkeypatch.setattr(PacketSizes, "has_surge", lambda *_: False)
    other = [painting((GREEN, (0.1 + n / 500, 0.7, 0.3 + n / 500, 0.9))) for n in range(19 * FPS)]
    pictures = [one | two for one, two in zip(scene(19, (RED, 0, 15.9, 0.2)), other, strict=True)]
    assert of_kind(run(tmp_path, pictures, areas={}), "track.ended")[0]["stream_s"] > 15


def test_a_hull_that_fills_the_frame_gets_frames_as_often_as_its_last_speed_needs(tmp_path, decoded, monkeypatch):
    monkeypatch.setattr(PacketSizes, "has_surge", lambda *_: False)
    run(tmp_path, scene(15, (RED, 0, 20, 3)), areas={})  # neither end is in view from 5 s
    assert {105, 125} <= set(decoded)


def test_no_boat_jumps_over_a_zone_between_key_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(PacketSizes, "has_surge", lambda *_: False)
    zone = {"zones": {"gap": [[0.58, 0], [0.66, 0], [0.66, 1], [0.58, 1]]}}  # it is in there from 10.4 to 11.6 s
    events = run(tmp_path, scene(21, (RED, 0, 18, 0.1)), areas=zone)
    assert [one["zones"] for one in of_kind(events, "track.ended")] == [[]]
    assert len(of_kind(events, "zone")) == 2


@pytest.mark.parametrize("start_s", [6.1, 6.9, 7.6])
@pytest.mark.parametrize("key_every_s", [2, 30])
def test_a_boat_that_crosses_in_three_seconds_is_found(tmp_path, start_s, key_every_s):
    events = run(tmp_path, scene(13, (RED, start_s, 3, 0.3)), key_every_s)
    assert len(of_kind(events, "identity.new")) == 1
    if key_every_s == 2:  # going back finds it earlier than a frame each second does
        assert crossings(events) == pytest.approx([start_s + 1.5], abs=0.2)


def test_a_boat_that_no_key_frame_shows_is_found_by_the_size_of_the_packets(tmp_path):
    pictures = scene(14, (RED, 8.1, 3.8, 0.3))
    assert not pictures[80].any()
    assert not pictures[120].any()
    assert len(of_kind(run(tmp_path, pictures, key_every_s=4, key_frame_s=4), "identity.new")) == 1


def test_in_a_noisy_picture_a_small_rise_of_the_packets_sizes_stands_out():
    rng = np.random.default_rng(0)
    sizes = PacketSizes()
    surges = []
    for mean in [9000] * 12 + [9200, 9000, 8500, 9000]:
        surges.append(sizes.has_surge(rng.normal(mean, 150, 49), 0.04))
        sizes.note_calm()
    assert surges[1:] == [False] * 11 + [True, False, False, False]


def test_once_a_camera_has_seen_fast_traffic_no_boat_passes_between_key_frames(tmp_path, monkeypatch):
    """The packets' sizes tell nothing, as at a constant bit rate."""
    monkeypatch.setattr(PacketSizes, "has_surge", lambda *_: False)
    pictures = scene(27, (GREEN, 2, 6, 0.3), (RED, 16.05, 1.9, 0.4), (RED, 22.05, 1.9, 0.4))
    assert not any(pictures[key].any() for key in (160, 180, 220, 240))
    started = of_kind(run(tmp_path, pictures), "track.started")
    assert [int(one["stream_s"]) for one in started[1:]] == [17, 23]


def test_a_camera_remembers_its_fast_traffic_after_a_restart(tmp_path, monkeypatch):
    monkeypatch.setattr(PacketSizes, "has_surge", lambda *_: False)
    (folder := tmp_path / "quay").mkdir()

    def tracks_in(minute, boat):
        write_video(folder / f"20261226_14{minute}00.mp4", scene(9, boat), FPS, g=str(2 * FPS))
        return len(of_kind(watch(tmp_path, [{"name": "quay", "source": str(folder)}]), "track.started"))

    fast = RED, 4.05, 1.9, 0.4
    assert [tracks_in(10, fast), tracks_in(20, (GREEN, 2, 6, 0.3)), tracks_in(30, fast)] == [0, 1, 1]


def test_a_single_file_leaves_what_its_camera_has_learned_alone(tmp_path):
    with open_state(tmp_path / "state") as database:
        write_pace(database, "quay", {20_000: 4.0})
    assert of_kind(run(tmp_path, scene(9, (GREEN, 2, 6, 0.3))), "track.started")
    with open_state(tmp_path / "state") as database:
        assert read_pace(database, "quay") == {20_000: 4.0}


def test_a_fast_boat_is_found_beside_a_moored_one(tmp_path):
    pictures = [one | painting((GREEN, (0.3, 0.7, 0.6, 0.9))) for one in scene(14, (RED, 8.5, 3, 0.3))]
    assert crossings(run(tmp_path, pictures)) == pytest.approx([10], abs=0.2)


def test_a_site_that_has_raised_its_idle_rate_keeps_it():
    assert [DetectSettings(**one).longest_skip_s for one in ({}, {"idle_rate_hz": 4}, {"key_frame_s": 0})] == [
        2,
        0.25,
        0,
    ]


def test_a_live_backlog_is_cut_at_a_key_frame_and_no_further_than_needed(tmp_path):
    frames = list(read_frames(source(write_video(tmp_path / "a.mp4", scene(9), FPS, g="20")), on_demand=True))
    online = StatusChange("quay", "online")
    waiting = deque([online, *frames[:60]])
    assert _trim_backlog(waiting, most_s=6) == []
    waiting.extend(frames[60:])
    assert _trim_backlog(waiting, most_s=9) == []
    assert _trim_backlog(waiting, most_s=6) == frames[:40]
    assert list(waiting) == [online, *frames[40:]]


def test_cameras_may_lag_after_a_long_change_but_not_under_overload():
    stalls = Stalls()
    stalls.begin(0)
    assert [stalls.allowed_lag_s(now_s) for now_s in (20, 50)] == [20, 30]
    stalls.end(20)
    assert [stalls.allowed_lag_s(now_s) for now_s in (20, 120, 300)] == pytest.approx([20, 10, 0])
    for now_s in range(300, 400):
        stalls.begin(now_s)
        stalls.end(now_s + 1)
    assert stalls.allowed_lag_s(400) == pytest.approx(1)


def test_no_frame_that_lost_a_packet_is_decoded_on_demand(mediamtx):
    codec = "h264"
    rng = np.random.default_rng(0)
    pictures = [resized(rng.integers(256, size=(30, 40, 3), dtype=np.uint8), 320, 192) for _ in range(7)]
    with (
        Camera(mediamtx, codec, pictures, codec, fps=40),
        closing(LossyProxy(mediamtx.port, lambda number: number % 61 == 0)) as proxy,
    ):
        camera = CameraSettings(**mediamtx.camera(codec, source=f"rtsp://127.0.0.1:{proxy.port}/{codec}"))
        with closing(read_frames(Source.of(camera), on_demand=True)) as feed:
            frames = list(takewhile(lambda _: proxy.lost < 12, feed))
    assert all(frame.decoder for frame in frames)
    taken = [frame.picture.astype(int) for frame in filter(Frame.decode, frames)]
    assert len(taken) > 10
    assert max(min(np.abs(frame - picture).mean((1, 2)).max() for picture in pictures) for frame in taken) < 25


def test_a_boat_that_crosses_before_its_track_is_confirmed_is_counted(tmp_path):
    events = run(tmp_path, scene(6, (RED, 2.05, 1.9, 0.4)), key_frame_s=0, idle_rate_hz=2.5)
    assert crossings(events) == pytest.approx([3], abs=0.2)
