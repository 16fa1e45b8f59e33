"""A crossing is neither lost behind another vessel nor made by a turn of the camera."""

import numpy as np
import pytest

from edge.core.boxes import NO_BOXES
from edge.core.scaling import resized
from edge.core.settings import CameraSettings
from edge.track.areas import Route
from edge.track.home_view import LONGEST_AWAY_S, RENEW_EVERY_S, HomeView
from edge.track.occlusion import LONGEST_HIDDEN_S, Occlusions
from edge.track.position import Position
from edge.track.state import TrackState
from tests.edge.test_crossings import CAMERA, box
from tests.edge.test_moored import texture

SETTINGS = CameraSettings.model_validate(CAMERA)
SCENE = resized(texture(0, 40, 220, (30, 200)), 1280, 180)
WATER = np.full((180, 320), 120, np.uint8)


def view(left):
    return SCENE[:, left : left + 320].copy()


def shifts(*pictures, step_s=1, first=None):
    home = HomeView()
    for time_s in (-RENEW_EVERY_S, 0):
        home.update(SETTINGS, view(0) if first is None else first, NO_BOXES, time_s)
    return [home.update(SETTINGS, one, NO_BOXES, step_s * number) for number, one in enumerate(pictures, 1)]


def test_a_small_turn_is_measured_and_a_large_one_is_away_until_the_camera_is_back():
    found = shifts(view(0), view(16), view(120), view(900), view(900), view(8), view(0))
    assert found == [(0, 0), (-0.05, 0), None, None, None, (-0.025, 0), (0, 0)]


def test_a_horizon_does_not_hide_a_pan():
    scene = SCENE // 8 + np.where(np.arange(180) % 90 < 45, 190, 40).astype(np.uint8)[:, None]
    first, *others = (scene[:, left : left + 320].copy() for left in (0, 80, 160, 0))
    assert shifts(*others, first=first) == [None, None, (0, 0)]


def test_waves_that_last_for_a_few_frames_are_no_landmarks():
    home = HomeView()
    waves = [view(320 * (number // 3 % 3)) for number in range(16)]
    assert {home.update(SETTINGS, one, NO_BOXES, 0.3 * number) for number, one in enumerate(waves)} == {(0, 0)}


def test_a_jump_to_another_scene_is_away_until_it_has_become_the_view():
    assert shifts(view(0), *[view(900)] * 3, step_s=LONGEST_AWAY_S / 2.5) == [(0, 0), None, None, (0, 0)]


def test_darkness_and_a_hull_that_slides_past_are_no_turn():
    hulls = [np.hstack([view(0)[:, :100], view(500 + 9 * step)[:, 100:]]) for step in range(12)]
    assert set(shifts(*hulls, view(0), view(0) // 30, view(0))) == {(0, 0)}


def test_a_moored_boat_crosses_nothing_when_the_camera_turns():
    route = Route()
    changes = []
    for second, shift in enumerate([0, -0.09, -0.3, -0.4, -0.3, -0.09, 0]):
        route.follow(Position(np.array(box(0.6 + shift, 0.08)), second), SETTINGS, (shift, 0) if shift > -0.1 else None)
        changes += [("left", one.exited) for one in route.just_left]
        changes += [("entered", one.entry_seen) for one in route.just_entered]
    assert (list(route.crossings), changes) == ([], [("entered", False), ("left", None), ("entered", False)])


def numbers_after_hiding(hidden_s, seed=1, off_course=0, shown=1, cover=()):
    """A boat sails at 0.01 a second, and the tracker loses it. Returns the numbers that are then seen and ended."""
    occlusions = Occlusions()
    ended = []

    def show(second, number=None, seed=1, off_course=0, shown=1, lost=()):
        picture = WATER.copy()
        place = np.array(box(0.15 + 0.01 * second + off_course))
        left, top, right, bottom = (place * [320, 180, 320, 180]).round().astype(int)
        picture[top:bottom, left:right] = resized(texture(seed, 0, 225), right - left, bottom - top)
        place[0] += 0.2 * (1 - shown)
        boxes = {9: np.array(cover)} if cover and number is None else {} if number is None else {number: place}
        tracks = [TrackState(one, at, second, 0.9, 0.9, True, NO_BOXES) for one, at in boxes.items()]
        seen, gone = occlusions.update(tracks, lost, picture, second)
        ended.extend(gone)
        return [one.number for one in seen]

    for second in range(10):
        show(second, 0)
    for second in range(10, 10 + hidden_s):
        show(second, lost=[0] * (second == 15))
    return show(10 + hidden_s, 1, seed, off_course, shown), ended


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"hidden_s": 15}, ([0], [])),
        ({"hidden_s": 15, "shown": 0.4}, ([0], [])),
        ({"hidden_s": 45, "cover": (0.1, 0.3, 0.9, 0.7)}, ([0], [])),
        ({"hidden_s": LONGEST_HIDDEN_S + 2}, ([1], [0])),
        ({"hidden_s": 15, "seed": 2}, ([1], [])),
        ({"hidden_s": 15, "off_course": 0.3}, ([1], [])),
    ],
    ids=["comes out", "its bow comes out", "behind a barge", "too late", "another hull", "off its course"],
)
def test_a_hidden_vessel_keeps_its_track_only_if_it_comes_out_on_its_course(change, expected):
    assert numbers_after_hiding(**change) == expected
