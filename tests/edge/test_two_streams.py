"""A small stream for detection, and the main stream on demand."""

import io
import threading

import av
import numpy as np
import pytest

from edge.core.pictures import read_picture
from edge.core.scaling import resized
from edge.video.main_stream import MainStream
from edge.video.reader import read_frames
from tests.cameras import Camera
from tests.edge.painted import RED, painting, procession, watch
from tests.edge.test_evidence_files import opened
from tests.edge.test_key_frames import FPS, decoded, scene  # noqa: F401
from tests.edge.test_video import source
from tests.support import Node, of_kind, wait_for, write_video


def doubled(pictures):
    return [np.repeat(np.repeat(picture, 2, 0), 2, 1) for picture in pictures]


def error_in_box(picture, box):
    """How much the picture differs from a red vessel in this box, as a share of the vessel."""
    red = resized(painting((RED, box)), *picture.shape[1::-1])[..., 0] > 128
    return ((picture[..., 0] > 128) != red).sum() / red.sum()


@pytest.mark.parametrize("late_s", [-0.7, 0, 1.1])
def test_the_streams_are_aligned_by_their_pictures(tmp_path, late_s):
    small = source(write_video(tmp_path / "small.mp4", scene(6, (RED, 0, 8, 0.3)), FPS, g="20"))
    large = source(write_video(tmp_path / "main.mp4", doubled(scene(6, (RED, late_s, 8, 0.3))), FPS, g="20"))
    main = MainStream(read_frames(large, on_demand=True), False, 10, None)
    for frame in list(read_frames(small))[30:45:5]:
        main.attach(frame)
        left = frame.stream_s / 8 * 1.3 - 0.3
        same = frame.in_main_stream(frame, np.array([[left, 0.4, left + 0.3, 0.6]]))
        assert (same.stream_s, same.picture.shape) == (frame.stream_s, (360, 640, 3))
        assert error_in_box(same.picture, (left, 0.4, left + 0.3, 0.6)) < 0.03


def test_crops_and_evidence_come_from_the_main_stream_which_is_otherwise_not_decoded(tmp_path, decoded):  # noqa: F811
    small = write_video(tmp_path / "small.avi", scene(24, (RED, 10, 8, 0.3)), FPS, g="20")  # AVI is not counted
    large = write_video(tmp_path / "main.mp4", doubled(scene(24, (RED, 10.5, 8, 0.3))), FPS, g="20")
    (ended,) = of_kind(watch(tmp_path, [{"name": "a", "source": str(large), "detect_source": str(small)}]), "track.e")
    assert all(number == 0 or 80 <= number < 200 for number in decoded)
    with opened(tmp_path / "state") as gallery:
        frame, clip = gallery.media.of(ended["track_id"])
        crops = gallery.observations.crops(ended["track_id"])
    assert frame.details["width"] == 640
    assert error_in_box(read_picture(frame.path), frame.details["box"]) < 0.05
    with av.open(clip.path) as video:
        assert video.streams.video[0].width == 640
    for crop in crops:
        pixels = read_picture(io.BytesIO(crop.jpeg))
        assert pixels.shape[1] > 0.25 * 640
        assert (pixels[..., 0] > 128).mean() > 0.95


def test_the_writer_converts_no_frame(tmp_path, monkeypatch):
    threads = []

    def noting(picture, aspect):
        threads.append(threading.current_thread().name)
        return picture

    monkeypatch.setattr("edge.core.frame.with_aspect", noting)
    small = write_video(tmp_path / "small.mp4", scene(6, (RED, 0, 6, 0.3)), FPS, g="20")
    large = write_video(tmp_path / "main.mp4", doubled(scene(6, (RED, 0, 6, 0.3))), FPS, g="20")
    assert of_kind(watch(tmp_path, [{"name": "a", "source": str(large), "detect_source": str(small)}]), "identity")
    assert "a" in threads
    assert not any(name.startswith("writer") for name in threads)


def test_a_live_camera_uses_its_main_stream_and_goes_on_without_it(mediamtx, tmp_path):
    def widths():
        with node.gallery() as gallery:
            files = [file for one in node.of_kind("track.started") for file in gallery.media.of(one["track_id"])]
        return {file.details.get("width", "clip") for file in files}

    camera = mediamtx.camera("main") | {"detect_source": mediamtx.camera("small")["source"]}
    pictures = procession(RED)
    with Camera(mediamtx, "small", pictures), Node(tmp_path, cameras=[camera]) as node:
        with Camera(mediamtx, "main", doubled(pictures)):
            node.start()
            wait_for(lambda: node.of_kind("track.started") and widths() >= {640, "clip"})
        wait_for(lambda: any("main stream is offline" in problem for problem in node.health()["problems"]))
        frames = node.health()["cameras"]["main"]["frames"]
        wait_for(lambda: node.health()["cameras"]["main"]["frames"] > frames + 1)
        node.stop()
