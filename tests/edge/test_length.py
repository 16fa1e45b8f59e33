"""A vessel's length, measured from its boxes. The boxes are projected from a hull's outline on the curved earth."""

import numpy as np
import pymap3d
import pytest

from edge.ais.geometry import seen_from
from edge.core.boxes import NO_BOXES
from edge.core.lens import Lens
from edge.core.settings import Pose
from edge.track.length import LengthMeter
from edge.track.state import TrackState

POSE = Pose(latitude=53.5, longitude=9.9, height_m=12, heading=0, tilt=-4, field_of_view=60)
ASPECT = 16 / 9


def measured(length_m, distance_m, course):
    """Of a vessel that passes straight ahead of the camera. A course of 90° shows its side."""
    meter = LengthMeter()
    forward = np.array([np.sin(np.radians(course)), np.cos(np.radians(course))])
    around = np.linspace(0, 2 * np.pi, 90)[:, None]
    outline = length_m / 2 * (np.cos(around) * forward + np.sin(around) * forward[::-1] * [0.25, -0.25])
    for travelled_m in np.linspace(-0.5, 0.5, 60) * distance_m:
        east, north = (outline + travelled_m * forward + [0, distance_m]).T
        latitude, longitude, _ = pymap3d.enu2geodetic(east, north, 0 * east, POSE.latitude, POSE.longitude, 0)
        points = Lens(POSE, ASPECT).project(*seen_from(POSE, latitude, longitude)[:2])
        box = np.array([*points.min(0) - [0, 0.05], *points.max(0)]).clip(0, 1)
        meter.follow(TrackState(0, box, 0, 1, 1, has_moved=True, in_front=NO_BOXES), POSE, ASPECT)
    return meter.length_m


@pytest.mark.parametrize(("length_m", "distance_m", "course"), [(12, 60, 90), (80, 400, 270), (25, 150, 70)])
def test_a_vessel_that_shows_its_side_is_measured(length_m, distance_m, course):
    assert measured(length_m, distance_m, course) == pytest.approx(length_m, rel=0.06)


@pytest.mark.parametrize(
    ("length_m", "distance_m", "course"),
    [(25, 150, 10), (80, 2000, 90), (110, 60, 90)],
    ids=["from astern", "near the horizon", "longer than the picture"],
)
def test_a_box_that_does_not_show_the_length_gives_none(length_m, distance_m, course):
    assert measured(length_m, distance_m, course) is None
