"""A track's way across the picture, and how well a transmitter's course explains it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from edge.ais.geometry import Lens, seen_from, turn
from edge.ais.traffic import DRIFT_M_S, FIX_M, Transmitter, positions
from edge.core.boxes import FRAME_MARGIN
from edge.core.pictures import Floats
from edge.core.settings import Pose

MOST_STEPS = 60
LENS_ERROR, LEVEL_ERROR = 0.005, 0.0015  # of the field of view: what is left when heading and tilt are right
ROLL_ERROR, HEIGHT_ERROR = 0.02, 0.1  # in radians; of the camera's height, which the tide changes
ANTENNA = 0.3  # of the hull's length, from its middle
BOX_ERROR, WATERLINE_ERROR = 0.04, 0.12  # of the box's width, and of its height
FASTEST_M_S = 8
BEAM, BEAM_ERROR, WRONG_LENGTH = 1 / 8, 0.15, -8  # of the length; of its log; the log odds that a length is false


class Step(NamedTuple):
    time_s: float
    left: float  # azimuths of the waterline's ends, from the camera's heading
    right: float
    elevation: float
    height: float
    cut_left: bool
    cut_right: bool
    cut_below: bool


class Agreement(NamedTuple):
    """The log-likelihood ratios of pairs, against a vessel without AIS, if the pose were off by some degrees.

    The fields are arrays of one shape, with an element for each pair.
    """

    azimuth: Floats
    azimuth_doubt: Floats
    elevation: Floats
    elevation_doubt: Floats
    rest: Floats

    def select(self, index: Any) -> "Agreement":
        return Agreement(*(values[index] for values in self))

    def score(self, heading_errors: Floats, tilt_errors: Floats) -> Floats:
        """[..., heading errors, tilt errors]."""
        by_heading, by_tilt = (terms.astype(np.float32) for terms in self._terms(heading_errors, tilt_errors))
        return by_heading[..., :, None] + by_tilt[..., None, :]

    def best_score(self, heading_errors: Floats, tilt_errors: Floats) -> Floats:
        by_heading, by_tilt = self._terms(heading_errors, tilt_errors)
        return by_heading.max(-1) + by_tilt.max(-1)

    def _terms(self, heading_errors: Floats, tilt_errors: Floats) -> tuple[Floats, Floats]:
        azimuth, azimuth_doubt, elevation, elevation_doubt, rest = (np.asarray(values)[..., None] for values in self)
        across = (azimuth - heading_errors) / azimuth_doubt
        below = (elevation - tilt_errors) / elevation_doubt
        return rest - across**2 / 2, -(below**2) / 2


class Trail:
    def __init__(self) -> None:
        self.steps: Floats = np.zeros((0, len(Step._fields)))  # a `Step` in each row
        self.last_s = -np.inf

    def add(self, step: Step) -> None:
        self.steps = np.concatenate([self.steps[1 - MOST_STEPS :], [step]])
        self.last_s = step.time_s


def steps_of(time_s: float, boxes: Floats, pose: Pose, aspect: float) -> list[Step]:
    """Of boxes [n, 4] in one frame."""
    left, top, right, bottom = boxes.T
    points = np.column_stack([np.concatenate([left, right, (left + right) / 2]), np.concatenate([bottom, bottom, top])])
    azimuths, elevations = (angles.reshape(3, -1) for angles in Lens(pose, aspect).direction(points))
    start, end, _ = turn(azimuths - pose.heading)
    level = elevations[:2].mean(0)
    columns = (
        start,
        end,
        level,
        elevations[2] - level,
        left < FRAME_MARGIN,
        right > 1 - FRAME_MARGIN,
        bottom > 1 - FRAME_MARGIN,
    )
    return [Step(time_s, *values) for values in zip(*(column.tolist() for column in columns), strict=True)]


def agreements(pose: Pose, trails: Sequence[Trail], transmitters: Sequence[Transmitter], length_m: Floats) -> Agreement:
    """[trails, transmitters]. `length_m` is 0 for a transmitter that has not given its length.

    The trails are laid out over the times of all their steps, so that a mean over a trail's steps is a matrix product.
    """
    steps = np.concatenate([trail.steps for trail in trails])
    times_s, columns = np.unique(steps[:, 0], return_inverse=True)
    rows = np.repeat(np.arange(len(trails)), [len(trail.steps) for trail in trails])
    seen = np.zeros((len(trails), len(times_s)), bool)
    seen[rows, columns] = True
    laid_out = np.zeros((len(Step._fields), *seen.shape))
    laid_out[:, rows, columns] = steps.T
    _, left, right, elevation, height, cut_left, cut_right, cut_below = laid_out
    over_steps = seen / seen.sum(1, keepdims=True)

    latitude, longitude, doubt_m = positions(transmitters, times_s)
    azimuth, expected_elevation, distance_m = seen_from(pose, latitude, longitude)
    azimuth = turn(azimuth - pose.heading)
    field = pose.field_of_view
    range_m = np.maximum(over_steps @ distance_m, 20)
    doubt = over_steps @ doubt_m
    per_m = np.degrees(1 / range_m)

    # Of a hull that the frame cuts, the middle is only known to lie further out.
    whole = seen & (cut_left + cut_right == 0)
    was_whole = whole.any(1, keepdims=True)
    width = np.max(right - left, 1, keepdims=True, where=seen, initial=-np.inf)
    used = np.where(was_whole, whole, seen)
    over_used = used / used.sum(1, keepdims=True)
    length = np.where(was_whole, width, np.maximum(2 * width, np.minimum(length_m * per_m, 180)))
    outwards = (cut_right - cut_left) / 2

    def middle(weights: Floats) -> Floats:
        return _sum(weights * ((left + right) / 2 - outwards * (right - left))) + _sum(weights * outwards) * length

    azimuth_doubt = _together(ANTENNA * length, doubt * per_m, LENS_ERROR * field)

    # Even from ahead, a ship is as wide as its beam.
    has_width = was_whole & (width > 0)
    too_narrow = np.log(np.maximum(BEAM * length_m * per_m / np.where(has_width, width, np.inf), 1))
    size = np.maximum(-((too_narrow / BEAM_ERROR) ** 2) / 2, WRONG_LENGTH)

    depression = -(over_steps @ expected_elevation)
    hull_m = np.where(length_m > 0, length_m, width / per_m)
    nearer = np.minimum(_together(doubt, ANTENNA * hull_m) / range_m, 1)
    of_pose = _together(LEVEL_ERROR * field, ROLL_ERROR * middle(over_steps), HEIGHT_ERROR * depression)
    unseen_waterline = depression * (_sum(cut_below) == _sum(seen))
    waterline = WATERLINE_ERROR * _sum(over_steps * height)
    elevation_doubt = _together(waterline, depression * nearer, of_pose, unseen_waterline)

    stranger = np.log(np.maximum(field, 2.5 * azimuth_doubt))
    stranger += np.log(np.maximum(2 * depression, 2.5 * elevation_doubt).clip(0.5))
    rest = size + stranger - np.log(2 * np.pi * azimuth_doubt * elevation_doubt)
    edges = [(left, seen & (cut_left == 0)), (right, seen & (cut_right == 0))]
    rest += _pace(times_s - times_s[0], edges, azimuth, width, per_m, doubt)
    azimuth_off = turn(over_used @ azimuth - middle(over_used))
    elevation_off = -depression - _sum(over_steps * elevation)
    return Agreement(azimuth_off, azimuth_doubt, elevation_off, elevation_doubt, rest)


def _pace(
    times_s: Floats,
    edges: Sequence[tuple[Floats, Floats]],
    azimuth: Floats,
    width: Floats,
    per_m: Floats,
    doubt_m: Floats,
) -> Floats:
    """The evidence of how fast the hull crosses the picture, which no error of the pose changes.

    Each edge comes with the steps in which the frame does not cut it. The paces are least-squares slopes.
    """
    spread, seen, span_s = np.zeros((3, len(width), 1))
    told = np.zeros_like(per_m)
    for edge, uncut in edges:
        centred_s = uncut * (times_s - _sum(uncut * times_s) / np.maximum(_sum(uncut), 1))
        spread += _sum(centred_s**2)
        seen += _sum(centred_s * edge)
        told += centred_s @ azimuth
        span_s = np.maximum(span_s, np.ptp(centred_s, 1, keepdims=True))
    has_pace = spread > 0
    spread = np.where(has_pace, spread, 1)
    seen /= spread
    told /= spread
    seen_doubt = _together(BOX_ERROR * width / spread**0.5, BOX_ERROR * width / (span_s + 5), 0.002)
    doubt = _together(seen_doubt, per_m * DRIFT_M_S * (doubt_m / FIX_M) ** 0.5, 0.1 * told)
    anything = _together(FASTEST_M_S / 2 * per_m, doubt)
    stranger = np.logaddexp(
        _normal(seen, _together(seen_doubt, 0.1 * per_m)) + np.log(0.3), _normal(seen, anything) + np.log(0.7)
    )
    return np.where(has_pace, _normal(seen - told, doubt) - stranger, 0)


def _sum(values: Floats) -> Floats:
    """Over each trail's steps, as a column."""
    return values.sum(1, keepdims=True)


def _together(*doubts: Floats | float) -> Floats:
    return np.sqrt(sum(np.square(doubt) for doubt in doubts))


def _normal(value: Floats, doubt: Floats) -> Floats:
    return -((value / doubt) ** 2) / 2 - np.log(doubt * (2 * np.pi) ** 0.5)
