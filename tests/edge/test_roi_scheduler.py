"""Where the detector looks, with a graph that finds white rectangles."""

import cv2
import numpy as np
import pytest

from edge.app.camera_worker import CameraWorker
from edge.core.boxes import NO_BOXES
from edge.core.frame import Frame
from edge.core.settings import CameraSettings, Site
from edge.detect.detector import Detector
from edge.detect.roi_scheduler import RoiScheduler
from edge.inference.manifest import DetectorManifest, InferencePass

SIZE = np.array([1280, 720, 1280, 720])
WHOLE_LOOK_PX = 640 * 352
SHIP, BOAT = (300, 400, 500, 460), (300, 400, 330, 412)


class WhiteFinder:
    """It misses what is under 24 pixels wide, and counts the pixels that it is shown."""

    pixels = 0

    def __call__(self, pictures):
        self.pixels += pictures[0, ..., 0].size
        stats = cv2.connectedComponentsWithStats((pictures[0, ..., 0] > 200).astype(np.uint8))[2][1:].astype(float)
        stats = stats[stats[:, 2] >= 24]
        return np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]])[None], np.full((1, len(stats)), 0.9)


class Watcher:
    def __init__(self, sweep_s=1e6):
        self.graph, self.now_s = WhiteFinder(), 0
        self.detector = Detector(self.graph, DetectorManifest(passes=[InferencePass(side=640)]))
        self._roi_scheduler = RoiScheduler(self.detector, 0.1, sweep_s)

    def see(self, picture, followed=NO_BOXES):
        """The boxes in pixels, left first."""
        self.now_s, self.graph.pixels = self.now_s + 1, 0
        boxes = self._roi_scheduler(Frame("quay", self.now_s, self.now_s, picture), followed / SIZE).boxes * SIZE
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


def test_what_has_not_changed_is_not_looked_at_again_and_is_still_there():
    watcher = Watcher()
    assert watcher.see(water(SHIP)) == close_to(SHIP)
    assert watcher.see(water(SHIP)) == close_to(SHIP)
    assert watcher.graph.pixels == 0
    assert not len(watcher.see(water()))


def test_a_vessel_that_moves_costs_a_part_of_the_frame_and_leaves_a_moored_one_alone():
    watcher, moored = Watcher(), (900, 150, 1100, 200)
    watcher.see(water(SHIP, moored))
    for pixels in (30, 60, 90):
        assert watcher.see(water(moved(SHIP, pixels), moored)) == close_to(moved(SHIP, pixels), moored)
        assert 0 < watcher.graph.pixels < 0.2 * WHOLE_LOOK_PX


def test_a_hull_that_reaches_out_of_its_region_is_found_whole():
    found = Watcher().detector.around(water(SHIP), np.array([[300, 400, 310, 460]]) / SIZE, NO_BOXES, 0.1)
    assert found.boxes * SIZE == close_to(SHIP)


def test_waves_are_learnt_and_a_vessel_among_them_is_still_noticed():
    watcher, waves, cost = Watcher(), np.random.default_rng(0), []
    for _ in range(40):
        watcher.see(water(waves=waves))
        cost.append(watcher.graph.pixels)
    assert cost[1] > 0.5 * WHOLE_LOOK_PX > 10 * np.mean(cost[-10:])
    assert watcher.see(water(SHIP, waves=waves)) == close_to(SHIP)


def test_the_whole_frame_is_swept_now_and_then():
    watcher, cost = Watcher(sweep_s=3), []
    for _ in range(7):
        watcher.see(water())
        cost.append(watcher.graph.pixels // WHOLE_LOOK_PX)
    assert cost == [1, 0, 0, 1, 0, 0, 1]


def test_a_small_boat_that_keeps_moving_is_found_in_a_close_up():
    watcher = Watcher()
    for pixels in (0, 10, 20):
        assert not len(watcher.see(water(moved(BOAT, pixels))))
    assert watcher.see(water(moved(BOAT, 30))) == close_to(moved(BOAT, 30))


def test_a_small_boat_that_is_followed_is_looked_at_though_it_hardly_moves():
    assert Watcher().see(water(BOAT), np.array([BOAT])) == close_to(BOAT)


@pytest.mark.parametrize(("pixels_a_second", "looks"), [(0, 10), (60, 15), (100, 25)])
def test_the_rate_follows_the_speed_of_the_vessels(pixels_a_second, looks):
    camera_worker, claimed = CameraWorker(CameraSettings(name="quay", source="none"), Site(), Watcher().detector), []
    for time_s in np.arange(0, 13, 0.05):
        hull = moved((0, 400, 200, 460), 40 + pixels_a_second * time_s * (time_s < 11))
        if camera_worker.wants(frame := Frame("quay", time_s, time_s, lambda hull=hull: water(hull))):
            camera_worker(frame)
            claimed.append(time_s)
    assert sum(4 <= time_s < 9 for time_s in claimed) == pytest.approx(looks / 2, abs=1.1)


def test_glitter_is_looked_at_ever_more_rarely_and_a_small_boat_is_still_found():
    watcher, looks = Watcher(), []
    for step in range(24):
        watcher.see(water(moved((900, 500, 908, 508), 16 * (step % 2))))
        looks.append(watcher.graph.pixels > 0)
    assert 0 < sum(looks[-10:]) <= 2
    assert any(len(watcher.see(water(moved(BOAT, 12 * step)))) for step in range(9))
