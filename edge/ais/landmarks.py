"""Fits a camera's pose to landmarks: those of passages with AIS, or marked points. Its position is taken as given."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from edge.ais.geometry import seen_from, wrap_angle
from edge.ais.traffic import RANGE_M
from edge.core.boxes import shows_whole_waterline
from edge.core.csv_reader import CsvReader
from edge.core.errors import HullprintError
from edge.core.lens import Lens
from edge.core.pictures import Floats
from edge.core.settings import Pose
from edge.passages.passage import Passage
from edge.store.landmarks import Landmark

MIN_SPACING = 0.1  # between two landmarks of one passage, as a share of the picture's width
MAX_PER_PASSAGE = 12
COLUMNS = {"x": ("x",), "y": ("y",), "latitude": ("latitude", "lat"), "longitude": ("longitude", "lon", "long", "lng")}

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


def collect(collected: list[Landmark], passage: Passage, aspect: float) -> None:
    """Add the middle of the vessel's waterline, if the whole hull is in view and has moved far enough."""
    left, _, right, bottom = map(float, passage.track.box)
    is_whole = shows_whole_waterline(passage.track.box)
    middle = (left + right) / 2
    is_spaced = all(abs(one.x - middle) > MIN_SPACING for one in collected)
    if passage.ais and is_whole and is_spaced and len(collected) < MAX_PER_PASSAGE:
        collected.append(Landmark(middle, bottom, passage.ais.latitude, passage.ais.longitude, aspect))


def read_marked_points(path: Path, size: str) -> list[Landmark]:
    """Read a CSV file in which x and y are pixels from the top left of a picture of that `size`."""
    if not (sides := re.fullmatch(r"([1-9]\d{0,4}) ?[xX×] ?([1-9]\d{0,4})", size)):
        raise HullprintError("The size of the marked picture is needed", "Give it in pixels, as --size 1920x1080.")
    width, height = map(int, sides.groups())
    landmarks = []
    for row in CsvReader(path.read_bytes(), str(path), COLUMNS, [set(COLUMNS)]):
        x, y, latitude, longitude = map(row.number, COLUMNS)
        if x is None or y is None or latitude is None or longitude is None:
            raise row.fault("a cell holds no number", "Fill it in, or delete the row.")
        if any(re.fullmatch(r"[1-9][.,]\d{3}", row[axis]) for axis in "xy"):
            raise row.fault("its pixels may be thousands or have decimals", "Write whole numbers, without a mark.")
        if not (0 <= x <= width and 0 <= y <= height and abs(latitude) <= 90 and abs(longitude) <= 180):
            raise row.fault("the point is outside the picture or the chart", "Give pixels, and decimal degrees.")
        landmarks.append(Landmark(x / width, y / height, latitude, longitude, width / height))
    if landmarks and all(max(one.x * width, one.y * height) <= 2 for one in landmarks):
        raise HullprintError(f"{path} gives x and y as shares", "Give them in pixels.")
    return landmarks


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
