import numpy as np
import pytest

from edge.core.boxes import Detections
from edge.core.scaling import resized
from edge.core.settings import TrackSettings
from edge.track.background import BackgroundModel
from edge.track.motion import BoxMotion
from edge.track.panning import PanEstimator
from edge.track.tracker import Tracker

STEP_S = 0.4


def follow(frames, tracker=None):
    """Frames of (left, top, right, bottom, score) -> for each confirmed track, the boxes that it took."""
    tracker = tracker or Tracker(TrackSettings())
    taken = {}
    for number, rows in enumerate(frames):
        rows = np.reshape(rows, (-1, 5)).clip(0, 1)
        for track in tracker.update(Detections(rows[:, :4], rows[:, 4]), number * STEP_S)[0]:
            taken.setdefault(track.number, []).append(track.box)
    return [np.array(boxes) for boxes in taken.values()]


def hull(left, waterline=0.6, score=0.9):
    return left, waterline - 0.1, left + 0.2, waterline, score


def test_motion_learns_a_steady_speed():
    motion = BoxMotion(np.array(hull(0)[:4]), 0)
    for second in range(1, 8):
        motion.observe(np.array(hull(0.05 * second)[:4]), second)
    assert motion.expected(10) == pytest.approx(hull(0.5)[:4], abs=0.005)


def test_a_flicker_starts_no_track():
    assert not follow([[hull(0.4)], [hull(0.4)], [], [], [hull(0.4)], [], []])


def test_low_scoring_boxes_keep_a_track_but_start_none():
    frames = [[hull(0.02 * n, score=0.9 if n < 4 else 0.2), hull(0.5, 0.3, 0.2)] for n in range(30)]
    (boxes,) = follow(frames)
    assert len(boxes) == 28


def test_a_track_goes_on_behind_a_pylon():
    (boxes,) = follow([[] if 10 < n < 19 else [hull(0.025 * n)] for n in range(30)])
    assert boxes[-1, 0] == pytest.approx(0.725)


@pytest.mark.parametrize(("length", "tracks"), [(0.2, 1), (0.35, 2)])
def test_a_track_on_a_hull_goes_on_with_its_superstructure_but_not_with_a_longer_ship(length, tracks):
    frames = [[hull(0.02 * n), *[(0.02 * n, 0.3, 0.02 * n + length, 0.6, 0.9)] * (n > 5)] for n in range(20)]
    followed = follow(frames)
    assert len(followed) == tracks
    assert followed[-1][-1, 1] == pytest.approx(0.3)


def test_crossing_vessels_keep_their_tracks():
    tracks = follow([[hull(0.025 * n), hull(0.8 - 0.025 * n, 0.64)] for n in range(32)])
    assert [set(boxes[:, 3]) for boxes in tracks] == [{0.6}, {0.64}]


def test_a_vessel_that_has_left_does_not_take_over_the_next():
    leaving = [[hull(left)] for left in np.arange(0.5, 0.97, 0.04)]
    assert len(follow([*leaving, [], [], *leaving[::-1]])) == 2


def test_a_box_on_the_bridge_is_not_a_second_vessel():
    assert len(follow([[hull(0.4), (0.42, 0.5, 0.47, 0.56, 0.6)]] * 6)) == 1


def test_a_pan_is_measured_and_tracks_go_with_it():
    shore = resized(np.random.default_rng(0).integers(256, size=(30, 80), dtype=np.uint8), 960, 360)
    estimator = PanEstimator()
    tracker = Tracker(TrackSettings())
    nothing = np.zeros((0, 4))
    follow([[(0.5, 0.5, 0.53, 0.52, 0.9)]] * 5, tracker)
    (before,) = tracker.tracks
    estimator.measure(shore[:, :640], nothing)
    shift = estimator.measure(shore[:, 32:672], nothing)
    assert shift == pytest.approx([-0.05, 0], abs=0.002)
    tracker.pan(shift)
    (after,), _ = tracker.update(Detections(np.array([[0.45, 0.5, 0.48, 0.52]]), np.array([0.9])), 2)
    assert after.number == before.number


def test_a_vessel_and_a_pier_that_it_passes_do_not_swap_tracks():
    tracker = Tracker(TrackSettings())
    pier = (0.5, 0.52, 0.62, 0.6)
    owners = {}
    for number, left in enumerate([-1] * 5 + [0.35, 0.39, 0.43, 0.47, 0.51, 0.55] + [-1] * 3):
        box = pier if left < 0 else hull(left)[:4]  # while the one is found, the other is not
        for track in tracker.update(Detections(np.array([box]), np.array([0.8])), number * STEP_S, [left < 0])[0]:
            owners.setdefault(track.number, set()).add("pier" if left < 0 else "vessel")
    assert list(owners.values()) == [{"pier"}, {"vessel"}]


def test_background_is_what_is_always_there_in_any_light():
    shore = resized(np.random.default_rng(0).integers(200, size=(30, 50), dtype=np.uint8), 640, 360)
    background = BackgroundModel()
    boxes = np.array([[0.1, 0.5, 0.3, 0.6], [0.6, 0.5, 0.8, 0.6]])
    background.update(shore, boxes[:0])
    later = shore // 2 + 40
    later[180:216, 384:512] = 230
    background.update(later, boxes[1:])
    assert background.is_background(boxes) == [True, False]
