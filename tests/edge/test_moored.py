"""A moored vessel keeps its track and its id. The pictures have texture, and the detections are scripted."""

import numpy as np
import pytest

from edge.app.camera_worker import CameraWorker
from edge.core.boxes import Detections
from edge.core.frame import Frame
from edge.core.scaling import resized
from edge.core.settings import DetectorScores, Site
from edge.identity.moorings import MooringClues
from tests.edge.painted import GREEN, RED, Harbour

BERTH = np.array([0.3, 0.5, 0.5, 0.7])
BOW = np.array([0.43, 0.55, 0.5, 0.7])
WHOLE_FRAME = np.array([0.0, 0, 1, 1])
RIGHT = np.array([1, 0, 1, 0])
SIZE = np.array([320, 180])


def texture(seed, low, high, cells=(5, 8)):
    return np.random.default_rng(seed).integers(low, high, cells, np.uint8)


class Marina:
    """One camera's worker. It is its own detector."""

    scores = DetectorScores()

    def __init__(self):
        site = Site.model_validate({"cameras": [{"name": "quay", "source": "none"}], "detect": {"sweep_s": 0}})
        self.worker = CameraWorker(site.cameras[0], site, self)
        self.water = resized(texture(0, 70, 170, (9, 16)), *SIZE)
        self.now_s = 0
        self.started = set()
        self.ended = []
        self.seen = []

    def __call__(self, *_):
        return self._found

    def run_pass(self, *_):
        return self._found[:0]

    def show(self, hulls, found=None, seconds=1, step_s=1, light=lambda picture: picture):
        """`hulls` are boxes by the seed of their look. By default, the detector finds exactly those."""
        picture = self.water.copy()
        for seed, box in hulls.items():
            left, top, right, bottom = (box * np.tile(SIZE, 2)).round().astype(int)
            hull = resized(texture(seed, 0, 225), right - left, bottom - top)
            picture[top:bottom, max(left, 0) : right] = hull[:, max(-left, 0) : SIZE[0] - left]
        boxes = np.reshape(list(hulls.values()) if found is None else found, (-1, 4)).clip(0, 1)
        self._found = Detections(boxes, np.full(len(boxes), 0.8))
        picture = np.dstack([np.uint8(light(picture.astype(float)).clip(0, 255))] * 3)
        for _ in range(round(seconds / step_s)):
            self.now_s += step_s
            result = self.worker(Frame("quay", self.now_s, self.now_s, picture))
            self.started |= {track.number for track in result.seen}
            self.ended += result.ended
            self.seen = result.seen


@pytest.fixture
def marina():
    marina = Marina()
    marina.show({1: BERTH}, seconds=30, step_s=2)
    return marina


def night(picture):
    return np.random.default_rng(0).normal(6, 3, picture.shape)


def glare(picture):
    picture[60:150, 60:200] = 255
    return picture


@pytest.mark.parametrize(("light", "found"), [(night, [WHOLE_FRAME]), (glare, [(0.2, 0.3, 0.6, 0.8)]), (night, [])])
def test_it_keeps_its_track_while_nothing_can_be_seen(marina, light, found):
    marina.show({1: BERTH}, found, seconds=300, step_s=10, light=light)
    marina.show({1: BERTH})
    assert (marina.started, marina.ended, len(marina.seen)) == ({0}, [], 1)


@pytest.mark.parametrize("found", [[], [BOW], [WHOLE_FRAME]])
def test_it_keeps_its_track_and_its_box_while_the_detector_fails(marina, found):
    marina.show({1: BERTH}, found, seconds=300, step_s=10, light=lambda picture: 0.7 * picture + 20)
    assert (marina.started, marina.ended) == ({0}, [])
    assert marina.seen[0].box == pytest.approx(BERTH)


def test_if_it_left_in_the_dark_its_track_ends_after_dawn(marina):
    marina.show({}, seconds=36_000, step_s=1800, light=night)
    assert not marina.ended
    marina.show({}, seconds=140, step_s=10)
    assert marina.ended == [0]


@pytest.mark.parametrize(("seed", "shift", "tracks"), [(1, 0.05, {0}), (2, 0, {0, 1})])
def test_after_a_night_its_track_goes_on_only_with_the_same_hull(marina, seed, shift, tracks):
    marina.show({}, seconds=600, step_s=60, light=night)
    marina.show({seed: BERTH + shift * RIGHT}, seconds=5)
    assert marina.started == tracks
    assert len(marina.worker._tracker.tracks) == 1


@pytest.mark.parametrize("speed", [0.004, 0.02, 0.05, 0.1])
def test_it_keeps_its_track_when_it_leaves(marina, speed):
    for shift in np.arange(speed, 0.45, speed):
        marina.show({1: BERTH + shift * RIGHT})
    assert (marina.started, marina.ended) == ({0}, [])
    assert marina.seen[0].has_moved


def test_it_keeps_its_track_when_it_speeds_away_and_looks_different(marina):
    for shift in np.arange(0.09, 0.4, 0.04):
        marina.show({2: BERTH + shift * RIGHT}, seconds=0.4, step_s=0.4)
    assert marina.started == {0}
    assert marina.seen[0].has_moved


def test_a_hull_that_comes_out_beside_it_and_hides_it_does_not_take_its_track(marina):
    """As from a boathouse, or from a masked part of the picture."""
    for shift in np.arange(-0.1, 0.45, 0.01):
        passing = BERTH + shift * RIGHT
        marina.show({1: BERTH, 2: passing}, [passing] if shift < 0.15 else None, seconds=0.4, step_s=0.4)
    assert [track.box for track in marina.seen if track.number == 0] == [pytest.approx(BERTH, abs=0.02)]


def test_a_passing_hull_does_not_take_its_track_along(marina):
    for shift in np.arange(-0.3, 0.45, 0.025):
        passing = BERTH + shift * RIGHT + [0, 0.02, 0, 0.02]
        together = np.hstack([np.minimum(BERTH, passing)[:2], np.maximum(BERTH, passing)[2:]])
        marina.show({1: BERTH, 2: passing}, [together] if abs(shift) < 0.15 else None)
    moored, passing = marina.seen
    assert marina.started == {0, 1}
    assert (moored.has_moved, passing.has_moved) == (False, True)
    assert moored.box == pytest.approx(BERTH)


def test_a_boat_that_moves_in_front_of_a_large_still_box_is_tracked():
    marina = Marina()
    quay = (0.05, 0.3, 0.95, 0.8)
    marina.show({}, [quay], seconds=30, step_s=2)
    for shift in np.arange(0, 0.3, 0.03):
        marina.show({1: BERTH + shift * RIGHT}, [quay, BERTH + shift * RIGHT])
    assert marina.started == {0, 1}


@pytest.mark.parametrize(
    ("colour", "box", "verdict"),
    [((250, 255, 0), BERTH, "matched"), ((250, 255, 0), BERTH + 0.3 * RIGHT, "new"), (GREEN, BERTH, "new")],
)
def test_after_a_restart_a_likely_hull_in_the_same_place_is_the_same_vessel(database, colour, box, verdict):
    def started():
        harbour = Harbour(database)
        moorings = MooringClues(harbour.gallery)
        harbour.sources.append(moorings)
        harbour.listeners.append(moorings)
        return harbour

    before = started()
    for _ in range(30):
        before.now_s += 10
        before.show((RED, BERTH))
    after = started()
    for _ in range(15):
        after.show((colour, box))
    assert after.verdicts()[-1][0] == verdict
