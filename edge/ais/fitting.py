"""Fits a camera's pose to landmarks. Its position is taken as given."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from edge.ais.geometry import Lens, seen_from, turn
from edge.ais.landmarks import Landmark
from edge.ais.traffic import RANGE_M
from edge.core.errors import HullprintError
from edge.core.pictures import Floats
from edge.core.settings import Pose

FEWEST_POINTS = 3
POINT_ERROR = 0.2  # degrees; a point that is much further off counts for less
# What is fitted, its bounds, and how far the guess may be off. That decides only where the points cannot.
FITTED = {
    "heading": (-np.inf, np.inf, 180),
    "tilt": (-89, 89, 30),
    "roll": (-89, 89, 3),
    "field_of_view": (0.01, 169, 30),
    "height_m": (0.01, np.inf, 10),
}


class Fit(NamedTuple):
    pose: Pose
    points: int
    error: float  # the root mean square of the angles between the points and their places, in degrees
    worst: float
    error_before: float


def fit_pose(guess: Pose, landmarks: list[Landmark]) -> Fit:
    if (places := len({one[:2] for one in landmarks})) < FEWEST_POINTS:
        remedy = f"Mark at least {FEWEST_POINTS} with --points, or let the daemon match more traffic."
        raise HullprintError(f"{places} different points are too few to fit a pose", remedy)
    x, y, latitude, longitude, aspects = np.array(landmarks).T
    if (farthest_m := seen_from(guess, latitude, longitude)[2].max()) > RANGE_M:
        cause = f"A point lies {farthest_m / 1000:.0f} km from the camera"
        raise HullprintError(cause, "Check both positions, and which is the latitude and which the longitude.")

    def misses(pose: Pose) -> Floats:
        azimuth, elevation, _ = seen_from(pose, latitude, longitude)
        seen_azimuth, seen_elevation = Lens(pose, float(aspects[-1])).direction(np.column_stack([x, y]))
        return np.stack([turn(azimuth - seen_azimuth) * np.cos(np.radians(elevation)), elevation - seen_elevation])

    def posed(values: Floats) -> Pose:
        return guess.model_copy(update=dict(zip(FITTED, map(float, values), strict=True)))

    lowest, highest, doubts = np.array(list(FITTED.values())).T
    start = np.array([getattr(guess, name) for name in FITTED], float).clip(lowest, highest)
    start[0] += np.angle(np.exp(1j * np.radians(misses(guess)[0])).sum(), deg=True)  # their circular mean
    values = least_squares(
        lambda values: np.concatenate([misses(posed(values)).ravel() / POINT_ERROR, (values - start) / doubts]),
        start,
        bounds=(lowest, highest),
        loss="soft_l1",
    ).x
    values[0] %= 360
    pose = posed(values.round(3))
    after, before = (np.hypot(*misses(one)) for one in (pose, guess))
    errors = (round(float(one), 3) for one in (np.mean(after**2) ** 0.5, after.max(), np.mean(before**2) ** 0.5))
    return Fit(pose, len(landmarks), *errors)
