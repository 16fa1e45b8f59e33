"""Fits a camera's pose to landmarks. Its position is taken as given."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from edge.ais.geometry import seen_from, wrap_angle
from edge.ais.traffic import RANGE_M
from edge.core.errors import HullprintError
from edge.core.lens import Lens
from edge.core.pictures import Floats
from edge.core.settings import Pose
from edge.store.landmarks import Landmark

FEWEST_POINTS = 3
POINT_ERROR = 0.2  # degrees; a point with a much larger error gets less weight
# Each fitted setting: its lower and upper bound, and the standard deviation of the guess. The guess is a weak prior,
# and matters only for what the points leave undetermined.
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
    error: float  # RMS angle between where the points are seen and where the pose puts them, in degrees
    worst: float
    error_before: float


def fit_pose(guess: Pose, landmarks: list[Landmark]) -> Fit:
    places = len({one[:2] for one in landmarks})
    if places < FEWEST_POINTS:
        remedy = f"Mark at least {FEWEST_POINTS} with --points, or let the daemon match more traffic."
        raise HullprintError(f"{places} different points are too few to fit a pose", remedy)
    x, y, latitude, longitude, aspects = np.array(landmarks).T
    if (farthest_m := seen_from(guess, latitude, longitude)[2].max()) > RANGE_M:
        cause = f"A point lies {farthest_m / 1000:.0f} km from the camera"
        raise HullprintError(cause, "Check both positions, and which is the latitude and which the longitude.")

    def residuals(pose: Pose) -> Floats:
        azimuth, elevation, _ = seen_from(pose, latitude, longitude)
        seen_azimuth, seen_elevation = Lens(pose, float(aspects[-1])).direction(np.column_stack([x, y]))
        return np.stack(
            [wrap_angle(azimuth - seen_azimuth) * np.cos(np.radians(elevation)), elevation - seen_elevation]
        )

    def pose_with(values: Floats) -> Pose:
        return guess.model_copy(update=dict(zip(FITTED, map(float, values), strict=True)))

    lowest, highest, sigmas = np.array(list(FITTED.values())).T
    start = np.array([getattr(guess, name) for name in FITTED], float).clip(lowest, highest)
    start[0] += np.angle(np.exp(1j * np.radians(residuals(guess)[0])).sum(), deg=True)  # their circular mean
    values = least_squares(
        lambda values: np.concatenate([residuals(pose_with(values)).ravel() / POINT_ERROR, (values - start) / sigmas]),
        start,
        bounds=(lowest, highest),
        loss="soft_l1",
    ).x
    values[0] %= 360
    pose = pose_with(values.round(3))
    after, before = (np.hypot(*residuals(one)) for one in (pose, guess))
    errors = (round(float(one), 3) for one in (np.mean(after**2) ** 0.5, after.max(), np.mean(before**2) ** 0.5))
    return Fit(pose, len(landmarks), *errors)
