"""A recorder's folder of files."""

import json
import logging
import math
import os
import shutil
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from zoneinfo import ZoneInfo

import av
import numpy as np
import pytest

from edge.ais.receiver import Receiver
from edge.core.errors import HullprintError
from edge.core.frame import Frame
from edge.core.settings import CameraSettings, read_site
from edge.video import annotation
from edge.video.feeds import Feeds
from edge.video.recording_times import plan
from edge.video.recordings import WATCHED, RecordingFolder, Span
from edge.video.source import Source
from tests.edge.painted import BLUE, GREEN, RED, painting, procession, watch
from tests.edge.test_video import read
from tests.support import of_kind, write_video

START = datetime(2026, 12, 26, 14, 30, tzinfo=UTC)
SECOND = timedelta(seconds=1)


def record(folder, at_s, pictures, name=None, **options):
    path = folder / (name or f"ch1_{START + at_s * SECOND:%Y%m%d_%H%M%S}.mp4")
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_video(path, pictures, **options)


def shades(first, count):
    """Each frame's brightness is four times its number."""
    return [np.full((48, 64, 3), 4 * number, np.uint8) for number in range(first, first + count)]


def source(folder, name="lock", **settings):
    return Source.of(CameraSettings(name=name, source=str(folder), **{"time_zone": "UTC"} | settings))


def times(folder, **settings):
    return [(frame.seen_at - START) / SECOND for frame in RecordingFolder(source(folder, **settings)).frames(None)]


def fifths(*spans):
    return pytest.approx([number / 5 for first, last in spans for number in range(5 * first, 5 * last)], abs=1e-3)


def test_files_are_one_stream_with_their_gaps_and_each_moment_once(tmp_path, caplog):
    for first_s, length_s in ((0, 3), (2, 3), (3, 1), (9, 2)):
        record(tmp_path, first_s, shades(5 * first_s, 5 * length_s))
    (tmp_path / "ch1_20261226_143006.mp4").write_bytes(b"still being written")
    (tmp_path / "preview.jpg").touch()
    folder = RecordingFolder(source(tmp_path))
    frames = list(folder.frames(None))
    assert [frame.stream_s for frame in frames] == fifths((0, 5), (9, 11))
    assert [frame.picture.mean() / 20 for frame in frames] == pytest.approx([one.stream_s for one in frames], abs=0.15)
    assert (frames[-1].file, frames[-1].seen_at) == ("ch1_20261226_143009.mp4", START + 10.8 * SECOND)
    assert [frame.stream_s for frame in frames[1:] if frame.after_gap] == [9]
    assert (len(folder.files_read), len(folder.gaps)) == (3, 1)
    assert "143006.mp4 cannot be opened" in caplog.text


def test_names_rounded_to_the_second_leave_no_gap_or_overlap(tmp_path):
    for at_s in (0, 1, 3):  # they begin at 0, 1.6 and 3.2 s
        record(tmp_path, at_s, shades(0, 8))
    assert times(tmp_path) == pytest.approx(np.arange(24) / 5, abs=1e-3)


def test_the_time_comes_from_start_else_the_name_else_the_metadata(tmp_path):
    created = {"creation_time": f"{START + 20 * SECOND:%FT%TZ}"}
    record(tmp_path, 0, shades(0, 5), "2026-12-26/14-30-00.mp4", metadata=created)
    record(tmp_path, 0, shades(5, 5), "export-a.mp4", metadata=created)
    record(tmp_path, 0, shades(10, 5), "export-b.mp4", metadata=created)  # cut from the same video
    assert times(tmp_path) == fifths((0, 1), (20, 22))
    assert times(tmp_path, start="20261226_143100") == fifths((60, 61), (80, 82))
    assert times(tmp_path, time_zone="Europe/Rome") == fifths((-3600, -3599), (20, 22))


def test_files_without_a_time_follow_each_other_from_a_start_and_are_refused_without(tmp_path):
    for name in ("part10.h264", "part9.mkv"):
        os.utime(record(tmp_path, 0, shades(0, 10), name), (0, START.timestamp() + 2))
    assert times(tmp_path, start="2026-12-26T14:30:05Z") == fifths((5, 9))
    with pytest.raises(HullprintError, match=r"part9\.mkv has no time.*--time-pattern.*--start"):
        times(tmp_path)


@pytest.mark.parametrize("name", ["{}-video.mp4", "{}-video.h264.mp4", "incomplete.mp4"])
def test_files_with_only_their_dates_end_then_and_an_events_id_is_no_time(tmp_path, name):
    for event, end_s in ((134702, 2), (134703, 7202)):
        path = record(tmp_path, 0, shades(0, 10), f"2026-12-26/{event}/{name.format(event)}")
        os.utime(path, (0, START.timestamp() + end_s))
    (tmp_path / "newest.mp4").symlink_to(path)
    assert times(tmp_path) == fifths((0, 2), (7200, 7202))


def test_the_parts_in_a_folder_with_a_time_follow_each_other(tmp_path):
    for part in range(2):
        record(tmp_path, 0, shades(5 * part, 5), f"export_20261226_143000/part{part}.mp4")
    assert times(tmp_path) == fifths((0, 2))


def test_of_frigates_tree_one_camera_is_read(tmp_path):
    record(tmp_path, 0, shades(0, 5), "2026-12-26/14/lock/30.00.mp4")
    record(tmp_path, 0, shades(0, 5), "2026-12-26/14/quay/30.07.mp4")
    assert times(tmp_path, time_zone="Europe/Rome") == fifths((0, 1))
    with pytest.raises(HullprintError, match="several cameras: lock, quay"):
        times(tmp_path, name="recordings")


def test_a_site_gives_its_own_pattern(tmp_path):
    record(tmp_path, 0, shades(0, 5), "26-12-2026/cam1 143000.mp4")
    assert times(tmp_path, time_pattern="%d-%m-%Y/* %H%M%S") == fifths((0, 1))
    for pattern, message in (("%H%M%S", "needs the year"), ("%Y%m%d%H%M%Q", "%Q is not one of")):
        with pytest.raises(HullprintError, match=message):
            read_site(None, {}, [{"name": "lock", "source": ".", "time_pattern": pattern}])


@pytest.mark.parametrize("late_s", [-3, 7])
def test_both_of_autumns_repeated_hours_are_read_though_the_files_lost_their_dates(tmp_path, late_s):
    first = datetime(2026, 10, 24, 23, 50, tzinfo=UTC)
    starts = [first + (1200 * number + late_s * (number > 3)) * SECOND for number in range(8)]
    for number, start in enumerate(starts):
        name = f"{start.astimezone(ZoneInfo('Europe/Rome')):%Y%m%d_%H%M%S}.mp4"
        write_video(tmp_path / name, shades(number, 2), Fraction(1, 600))
    shutil.copy(tmp_path / "20261025_021000.mp4", tmp_path / "20261025_021000 (copy).mp4")
    recordings = plan(source(tmp_path, time_zone="Europe/Rome"))
    assert sorted({one.start_s for one in recordings}) == [start.timestamp() for start in starts]


def test_a_file_that_states_too_long_a_length_hides_no_other_now_or_later(tmp_path):
    with av.open(tmp_path / "20261226_143000.mkv", "w") as video:
        stream = video.add_stream("libx264", 5, width=64, height=48)
        for number, picture in zip([*range(9), 5 * 10_800], shades(0, 10), strict=True):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts = number
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    record(tmp_path, 2, shades(0, 5))
    folder = RecordingFolder(source(tmp_path))
    assert [frame.stream_s for frame in folder.frames(None)][8:] == pytest.approx([1.6, 2, 2.2, 2.4, 2.6, 2.8, 10_800])
    record(tmp_path, 3600, shades(0, 5))
    later = RecordingFolder(source(tmp_path)).frames(None, folder.spans_until(math.inf))
    assert [frame.stream_s for frame in later] == fifths((3600, 3601))


def test_times_that_were_watched_in_another_way_are_left_out(tmp_path):
    record(tmp_path, 0, shades(0, 20))
    watched = Span(WATCHED, START.timestamp() + 60.9, START.timestamp() + 62.9)
    frames = RecordingFolder(source(tmp_path, start=START + 60 * SECOND)).frames(None, [watched])
    assert [frame.stream_s for frame in frames] == fifths((0, 1), (3, 4))


@pytest.mark.parametrize("start", ["yesterday", "14:30", "0001-01-01"])
def test_a_start_that_is_no_time_is_refused(start):
    with pytest.raises(HullprintError, match="write a time as"):
        read_site(None, {}, [{"name": "lock", "source": ".", "start": start}])


def test_folders_are_read_in_step_by_real_time_and_single_files_start_together(tmp_path):
    early = record(tmp_path / "a", 0, shades(0, 5))
    late = record(tmp_path / "b", 30, shades(0, 5))
    for paths, late_clock_s in (((late.parent, early.parent), 30), ((late, early), 0)):
        items = read(Feeds([source(paths[0], "late"), source(paths[1], "early")]))
        first = next(item for item in items if isinstance(item, Frame) and item.camera == "late")
        assert (first.clock_s, first.stream_s, first.seen_at) == (late_clock_s, 0, START + 30 * SECOND)


def test_recorded_ais_is_on_the_recordings_clock(tmp_path):
    record(tmp_path / "lock", 0, shades(0, 5))
    rows = [f"244660000,{START + at_s * SECOND:%F %T},52.0,4.0" for at_s in (-100, 7)]
    (tmp_path / "ais.csv").write_text("\n".join(["mmsi,time,latitude,longitude", *rows]))
    pose = {"latitude": 52, "longitude": 4, "height_m": 9, "heading": 0, "field_of_view": 60}
    camera = {"name": "lock", "source": str(tmp_path / "lock"), "time_zone": "UTC", "pose": pose}
    site = read_site(None, {"ais.source": str(tmp_path / "ais.csv")}, [camera])
    assert [at_s for at_s, *_ in Receiver(site, Feeds([Source.of(site.cameras[0])])).due(60)] == [-100, 7]


def lock(folder):
    return [{"name": "lock", "source": str(folder), "time_zone": "UTC"}]


@pytest.mark.parametrize("dated", [True, False])
def test_a_passage_spans_two_files_and_another_run_adds_only_what_is_new(tmp_path, dated):
    folder = tmp_path / "lock"
    pictures = procession(RED, GREEN)
    for at_s, end_s in ((0, 3), (3, 12)):
        record(folder, at_s, pictures[5 * at_s : 5 * end_s], None if dated else f"{at_s}.mp4")
    cameras = [lock(folder)[0] | ({} if dated else {"start": START})]
    ended = of_kind(watch(tmp_path, cameras), "track.ended")
    assert [one["seen_at"][:19] for one in ended] == ["2026-12-26T14:30:04", "2026-12-26T14:30:10"]
    assert watch(tmp_path, cameras) == []
    record(folder, 12, procession(BLUE), None if dated else "12.mp4")
    assert [one["seen_at"][:19] for one in of_kind(watch(tmp_path, cameras), "track.ended")] == ["2026-12-26T14:30:16"]


def test_an_interrupted_run_goes_on_where_it_stopped(tmp_path):
    record(tmp_path / "lock", 0, procession(RED, GREEN, BLUE))

    def fail_after_first_passage(event):
        if json.loads(event)["type"].endswith("track.ended"):
            raise OSError("power cut")

    with pytest.raises(OSError, match="power cut"):
        watch(tmp_path, lock(tmp_path / "lock"), show=fail_after_first_passage)
    assert [one["stream_s"] // 6 for one in of_kind(watch(tmp_path, lock(tmp_path / "lock")), "track.started")] == [
        1,
        2,
    ]


@pytest.mark.parametrize(("gap_s", "passages"), [(30, 1), (600, 2)])
def test_a_moored_vessel_is_one_passage_across_a_short_gap_only(tmp_path, gap_s, passages):
    moored = [painting((RED, (0.3, 0.4, 0.6, 0.6)))]
    record(tmp_path / "lock", 0, moored * 25, fps=1)
    record(tmp_path / "lock", 25 + gap_s, moored * 5, fps=1)
    assert len(of_kind(watch(tmp_path, lock(tmp_path / "lock")), "track.ended")) == passages


def test_a_file_without_a_time_keeps_its_lengths_and_follows_the_last_run(tmp_path):
    cameras = lock(write_video(tmp_path / "clip.mp4", procession(RED)))
    first, again = (of_kind(watch(tmp_path, cameras), "") for _ in range(2))
    assert again[0]["seen_at"] == first[0]["seen_at"]
    second = of_kind(watch(tmp_path, lock(write_video(tmp_path / "other.mp4", procession(RED), crf="20"))), "")
    elapsed = datetime.fromisoformat(first[-1]["seen_at"]) - datetime.fromisoformat(first[0]["seen_at"])
    assert elapsed / SECOND == pytest.approx(first[-1]["stream_s"] - first[0]["stream_s"], abs=0.01)
    assert second[1]["previous"] == {"camera": "lock", "time": first[-1]["seen_at"]}


def test_a_run_ends_with_a_summary_and_can_write_an_annotated_video(tmp_path, caplog):
    caplog.set_level(logging.INFO, "edge")
    record(tmp_path / "lock", 0, procession(RED, GREEN))
    record(tmp_path / "lock", 72, procession(RED))
    areas = {"lines": {"gate": [[0.7, 1], [0.7, 0]]}, "directions": {"gate": {"left_to_right": "inbound"}}}
    watch(tmp_path, [lock(tmp_path / "lock")[0] | areas], options={"annotate": tmp_path / "out.mp4"}, time_zone="UTC")
    for line in (
        "2 files read, 0 with nothing new, 0 unreadable, 1 gap",
        "nothing recorded for 0:01:00 from 2026-12-26 14:30:12",
        "3 passages: 2 new, 1 known, 0 uncertain, 0 not identified; 0 alerts",
        "line gate: 3 inbound",
    ):
        assert f"Camera lock: {line}" in caplog.messages
    with av.open(tmp_path / "out.mp4") as video:
        frames = [(frame.time, frame.to_ndarray(format="rgb24")) for frame in video.decode(video=0)]

    def times_with(colour):
        return [
            at_s
            for at_s, picture in frames
            if (np.abs(picture[:280:2, ::2] - np.array(colour)).max(2) < 25).sum() > 200
        ]

    assert 18 < frames[-1][0] < 20  # without the gap
    assert np.abs(frames[0][1][600, 896] - np.array(annotation.LINE)).max() < 50
    assert max(times_with(annotation.VERDICTS["new"])) < 12 < min(times_with(annotation.VERDICTS["matched"]))


def test_an_annotated_video_is_not_written_among_its_sources(tmp_path):
    video = record(tmp_path / "lock", 0, shades(0, 5))
    for given, target in ((video, video), (video.parent, video.parent / "out.mp4")):
        with pytest.raises(HullprintError, match="among the sources"):
            watch(tmp_path, lock(given), options={"annotate": target})
