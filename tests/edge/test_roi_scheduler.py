"""Where the detector runs, tested with a graph that finds white rectangles."""

import cv2
import numpy as np
import pytest

from edge.app.camera_worker import CameraWorker
from edge.core.boxes import NO_BOXES
from edge.core.frame import Frame
from edge.core.settings import CameraSettings, Site
from edge.detect.change_probe import ChangeProbe
from edge.detect.detector import Detector
from edge.detect.roi_scheduler import RoiScheduler
from edge.inference.manifest import DetectorManifest, InferencePass

SIZE = np.array([1280, 720, 1280, 720])
FULL_FRAME_PX = 640 * 352
SHIP = (300, 400, 500, 460)
BOAT = (300, 400, 330, 412)


class WhiteFinder:
    """It misses what is under 24 pixels wide, and counts the pixels that it is shown."""

    pixels = 0

    def __call__(self, pictures):
        self.pixels += pictures[0, ..., 0].size
        stats = cv2.connectedComponentsWithStats((pictures[0, ..., 0] > 200).astype(np.uint8))[2][1:].astype(float)
        stats = stats[stats[:, 2] >= 24]
        return np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]])[None], np.full((1, len(stats)), 0.9)


class Scene:
    def __init__(self, sweep_s=1e6):
        self.graph = WhiteFinder()
        self.now_s = 0
        self.detector = Detector(self.graph, DetectorManifest(passes=[InferencePass(side=640)]))
        self._roi_scheduler = RoiScheduler(self.detector, 0.1, sweep_s)

    def detect(self, picture, tracked=NO_BOXES, resting=NO_BOXES):
        """The boxes in pixels, left first."""
        self.now_s = self.now_s + 1
        self.graph.pixels = 0
        frame = Frame("quay", self.now_s, self.now_s, picture)
        boxes = self._roi_scheduler(frame, tracked / SIZE, resting / SIZE).boxes * SIZE
        return boxes[np.argsort(boxes[:, 0])]


def water(*boxes, waves=None):
    picture = np.full((720, 1280, 3), 90, np.uint8)
    if waves:
        picture[360:] = cv2.resize(waves.integers(60, 120, (45, 80), np.uint8), (1280, 360))[..., None]
    for left, top, right, bottom in np.reshape(boxes, (-1, 4)).astype(int):
        picture[top:bottom, max(left, 0) : right] = 255
    return picture


def moved(box, pixels):
    return np.add(box, [pixels, 0, pixels, 0])


def close_to(*boxes):
    return pytest.approx(np.array(boxes), abs=3)


def test_what_has_not_changed_is_not_detected_again_and_is_still_there():
    scene = Scene()
    assert scene.detect(water(SHIP)) == close_to(SHIP)
    assert scene.detect(water(SHIP)) == close_to(SHIP)
    assert scene.graph.pixels == 0
    assert not len(scene.detect(water()))


def test_a_vessel_that_moves_costs_a_part_of_the_frame_and_leaves_a_moored_one_alone():
    scene = Scene()
    moored = (900, 150, 1100, 200)
    scene.detect(water(SHIP, moored))
    for pixels in (30, 60, 90):
        assert scene.detect(water(moved(SHIP, pixels), moored)) == close_to(moved(SHIP, pixels), moored)
        assert 0 < scene.graph.pixels < 0.2 * FULL_FRAME_PX


@pytest.mark.parametrize(("hull", "needs_full_frame"), [(SHIP, False), ((300, 400, 1100, 460), True)])
def test_a_hull_that_reaches_out_of_its_region_is_found_whole(hull, needs_full_frame):
    scene = Scene()
    found = scene.detector.around(water(hull), np.array([[300, 400, 310, 460]]) / SIZE, NO_BOXES, 0.1)
    assert found.boxes * SIZE == close_to(hull)
    assert (scene.graph.pixels > FULL_FRAME_PX) == needs_full_frame


def test_waves_are_learnt_and_a_vessel_among_them_is_still_noticed():
    scene = Scene()
    waves = np.random.default_rng(0)
    cost = []
    for _ in range(40):
        scene.detect(water(waves=waves))
        cost.append(scene.graph.pixels)
    assert cost[1] > 0.5 * FULL_FRAME_PX > 10 * np.mean(cost[-10:])
    assert scene.detect(water(SHIP, waves=waves)) == close_to(SHIP)


def test_while_nothing_changes_only_every_eighth_sweep_runs_the_detector():
    scene = Scene(sweep_s=3)
    cost = []
    for _ in range(26):
        scene.detect(water())
        cost.append(scene.graph.pixels / FULL_FRAME_PX)
    assert cost == [1, *[0] * 23, 1, 0]


def test_a_sweep_finds_a_hull_that_is_too_faint_for_the_motion_gate():
    scene = Scene(sweep_s=3)
    scene.detect(water().clip(195, 195))
    assert [len(scene.detect(water(SHIP).clip(195, 204))) for _ in range(3)] == [0, 0, 1]
    assert scene.graph.pixels < 0.2 * FULL_FRAME_PX


def test_a_sweep_finds_a_boat_that_creeps_into_view():
    """Its bow makes only a little motion, and only now and then."""
    scene = Scene(sweep_s=15)
    for step in range(76):
        found = scene.detect(water(moved((-90, 400, 0, 428), step)))
    assert len(found) == 1


def test_small_motion_on_a_vessel_that_is_in_its_place_costs_nothing():
    scene = Scene()
    scene.detect(water(SHIP))
    for step in range(6):
        picture = water(SHIP)
        picture[420:440, 400:420] = 255 * (step % 2)
        assert scene.detect(picture, resting=np.array([SHIP])) == close_to(SHIP)
        assert scene.graph.pixels == 0


def test_a_key_frame_that_was_looked_at_is_not_detected_again_and_earlier_frames_are_unaffected():
    scene = Scene()
    probe = ChangeProbe(RoiScheduler(scene.detector, 0.1, 15))
    empty, between, key = (Frame("quay", at, at, one) for at, one in enumerate([water(), water(), water(SHIP)]))
    probe.detect(empty, NO_BOXES, NO_BOXES)
    assert probe.look_ahead(key, NO_BOXES, NO_BOXES).changed.boxes * SIZE == close_to(SHIP)
    assert not len(probe.detect(between, NO_BOXES, NO_BOXES))
    probe.look_ahead(key, NO_BOXES, NO_BOXES)
    scene.graph.pixels = 0
    assert probe.detect(key, NO_BOXES, NO_BOXES).boxes * SIZE == close_to(SHIP)
    assert scene.graph.pixels == 0


def test_a_small_boat_that_keeps_moving_is_found_in_a_close_up():
    scene = Scene()
    for pixels in (0, 10, 20):
        assert not len(scene.detect(water(moved(BOAT, pixels))))
    assert scene.detect(water(moved(BOAT, 30))) == close_to(moved(BOAT, 30))


def test_a_small_boat_that_is_tracked_gets_a_close_up_though_it_hardly_moves():
    assert Scene().detect(water(BOAT), np.array([BOAT])) == close_to(BOAT)


@pytest.mark.parametrize(("pixels_a_second", "frames_in_10_s"), [(0, 10), (60, 15), (100, 25)])
def test_the_rate_follows_the_speed_of_the_vessels(pixels_a_second, frames_in_10_s):
    camera_worker = CameraWorker(CameraSettings(name="quay", source="none"), Site(), Scene().detector)
    processed = []
    for time_s in np.arange(0, 13, 0.05):
        hull = moved((0, 400, 200, 460), 40 + pixels_a_second * time_s * (time_s < 11))
        if camera_worker.wants(frame := Frame("quay", time_s, time_s, lambda hull=hull: water(hull))):
            camera_worker(frame)
            processed.append(time_s)
    assert sum(4 <= time_s < 9 for time_s in processed) == pytest.approx(frames_in_10_s / 2, abs=1.1)


def test_glitter_is_checked_less_and_less_often_and_a_small_boat_is_still_found():
    scene = Scene()
    ran = []
    for step in range(24):
        scene.detect(water(moved((900, 500, 908, 508), 16 * (step % 2))))
        ran.append(scene.graph.pixels > 0)
    assert 0 < sum(ran[-10:]) <= 2
    assert any(len(scene.detect(water(moved(BOAT, 12 * step)))) for step in range(9))
