"""Clips of streams that change, have rare key frames, or have pixels that are not square."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest

from edge.video.clips import as_mp4, shown_span
from edge.video.reader import read_frames
from tests.edge.test_evidence_files import buffered, decoded
from tests.edge.test_stream_starts import FPS, TEXTURE
from tests.edge.test_video import encoded, source
from tests.support import write_video

X265 = "log-level=none:keyint=5:open-gop=0:bframes=0:pools=none:frame-threads=1"


def moving(count, scale=1):
    return [np.roll(TEXTURE, number, 1).repeat(scale, 0).repeat(scale, 1) for number in range(count)]


def assert_shows_the_frames(frames, at_s, half_s, expected_span):
    packets = buffered(frames).around(at_s, half_s, half_s)
    assert shown_span(packets) == pytest.approx(expected_span)
    first, last = (round(FPS * time_s) for time_s in expected_span)
    content = as_mp4(packets)
    clip = decoded(io.BytesIO(content))
    assert np.array_equal([picture for _, picture in clip], [frame.picture for frame in frames[first : last + 1]])
    with av.open(io.BytesIO(content)) as video:
        assert video.duration / av.time_base == pytest.approx((last + 1 - first) / FPS)


@pytest.mark.parametrize(("scale", "change", "first_s"), [(2, "", 1), (1, ":cbqpoffs=3:signhide=1", 0.7)])
def test_a_clip_is_whole_after_and_across_a_change_of_parameter_sets(tmp_path, scale, change, first_s):
    parts = [
        write_video(tmp_path / "part.hevc", pictures, FPS, codec="libx265", **{"x265-params": options}).read_bytes()
        for pictures, options in ((moving(10), X265), (moving(20, scale), X265 + change))
    ]
    (tmp_path / "both.hevc").write_bytes(b"".join(parts))
    frames = list(read_frames(source(tmp_path / "both.hevc")))
    assert_shows_the_frames(frames, 2.2, 0.55, (1.7, 2.7))
    assert_shows_the_frames(frames, 1.2, 0.55, (first_s, 1.7))


@pytest.mark.parametrize("b_frames", ["0", "2"])
def test_a_clip_has_its_length_however_long_ago_the_key_frame_was(tmp_path, b_frames):
    video = write_video(tmp_path / "a.mp4", moving(100), FPS, g="1000", bf=b_frames, sc_threshold="0")
    assert_shows_the_frames(list(read_frames(source(video))), 9.4, 0.55, (8.9, 9.9))


@pytest.mark.parametrize(("pixel_aspect", "settings"), [(Fraction(2), {}), (Fraction(1, 2), {"aspect": "8:3"})])
def test_a_clip_has_the_pictures_true_shape(tmp_path, pixel_aspect, settings):
    frames = read_frames(source(encoded(tmp_path / "a.mp4", pixel_aspect=pixel_aspect), **settings))
    with av.open(io.BytesIO(as_mp4(buffered(frames).around(0.5, 1, 1)))) as clip:
        assert clip.streams.video[0].sample_aspect_ratio == 2


def test_a_moment_between_a_groups_last_frame_and_the_next_key_frame_has_a_clip(tmp_path):
    frames = list(read_frames(source(write_video(tmp_path / "main.mp4", moving(30), FPS, g="10", sc_threshold="0"))))
    assert frames[10].is_key
    assert_shows_the_frames(frames, 0.95, 0.5, (0.5, 1.4))
