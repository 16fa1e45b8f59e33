"""A track's trajectory in the picture, and how well each transmitter's positions agree with it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from edge.ais.geometry import seen_from, wrap_angle
from edge.ais.traffic import DRIFT_M_S, FIX_M, Transmitter, positions
from edge.core.boxes import FRAME_MARGIN
from edge.core.lens import Lens
from edge.core.pictures import Floats
from edge.core.settings import Pose

MOST_STEPS = 60
# Standard deviations of what can make a box differ from its transmitter's position.
LENS_ERROR = 0.005  # in azimuth, as a share of the field of view; it remains when the heading is right
LEVEL_ERROR = 0.0015  # the same in elevation, when the tilt is right
ROLL_ERROR = 0.02  # radians
HEIGHT_ERROR = 0.1  # as a share of the camera's height, which the tide changes
ANTENNA = 0.3  # its distance from the hull's middle, as a share of the length
BOX_ERROR = 0.04  # as a share of the box's width
WATERLINE_ERROR = 0.12  # as a share of the box's height
BEAM_ERROR = 0.15  # of the log of the beam

FASTEST_M_S = 8
BEAM = 1 / 8  # as a share of the length
WRONG_LENGTH = -8  # the log odds that a transmitter gives a false length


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
    """Gives the log-likelihood ratio of track-transmitter pairs, against a vessel without AIS, for any pose error.

    The fields are arrays of one shape, with an element for each pair.
    """

    azimuth: Floats  # the transmitter's minus the track's, in degrees
    azimuth_sigma: Floats
    elevation: Floats
    elevation_sigma: Floats
    rest: Floats  # the terms that do not depend on the pose error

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
        azimuth, azimuth_sigma, elevation, elevation_sigma, rest = (np.asarray(values)[..., None] for values in self)
        across = (azimuth - heading_errors) / azimuth_sigma
        below = (elevation - tilt_errors) / elevation_sigma
        return rest - across**2 / 2, -(below**2) / 2


class Trajectory:
    def __init__(self) -> None:
        self.steps: Floats = np.zeros((0, len(Step._fields)))  # a `Step` in each row
        self.last_s = -np.inf

    def add(self, step: Step) -> None:
        self.steps = np.concatenate([self.steps[1 - MOST_STEPS :], [step]])
        self.last_s = step.time_s


def steps_of(time_s: float, boxes: Floats, pose: Pose, aspect: float) -> list[Step]:
    """A step for each of the boxes [n, 4] in one frame."""
    left, top, right, bottom = boxes.T
    points = np.column_stack([np.concatenate([left, right, (left + right) / 2]), np.concatenate([bottom, bottom, top])])
    azimuths, elevations = (angles.reshape(3, -1) for angles in Lens(pose, aspect).direction(points))
    start, end, _ = wrap_angle(azimuths - pose.heading)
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


def agreements(
    pose: Pose, trajectories: Sequence[Trajectory], transmitters: Sequence[Transmitter], length_m: Floats
) -> Agreement:
    """[trajectories, transmitters]. `length_m` is 0 for a transmitter that has not given its length.

    All steps go into one [trajectories, times] array, so that the mean over each trajectory is a matrix product.
    """
    steps = np.concatenate([trajectory.steps for trajectory in trajectories])
    times_s, columns = np.unique(steps[:, 0], return_inverse=True)
    rows = np.repeat(np.arange(len(trajectories)), [len(trajectory.steps) for trajectory in trajectories])
    seen = np.zeros((len(trajectories), len(times_s)), bool)
    seen[rows, columns] = True
    laid_out = np.zeros((len(Step._fields), *seen.shape))
    laid_out[:, rows, columns] = steps.T
    _, left, right, elevation, height, cut_left, cut_right, cut_below = laid_out
    over_steps = seen / seen.sum(1, keepdims=True)

    latitude, longitude, sigma_m = positions(transmitters, times_s)
    azimuth, expected_elevation, distance_m = seen_from(pose, latitude, longitude)
    azimuth = wrap_angle(azimuth - pose.heading)
    field = pose.field_of_view
    range_m = np.maximum(over_steps @ distance_m, 20)
    sigma = over_steps @ sigma_m
    per_m = np.degrees(1 / range_m)

    # If the frame cuts a hull, its middle is estimated from the visible end and the hull's likely length.
    whole = seen & (cut_left + cut_right == 0)
    was_whole = whole.any(1, keepdims=True)
    width = np.max(right - left, 1, keepdims=True, where=seen, initial=-np.inf)
    used = np.where(was_whole, whole, seen)
    over_used = used / used.sum(1, keepdims=True)
    length = np.where(was_whole, width, np.maximum(2 * width, np.minimum(length_m * per_m, 180)))
    outwards = (cut_right - cut_left) / 2

    def middle(weights: Floats) -> Floats:
        return _sum(weights * ((left + right) / 2 - outwards * (right - left))) + _sum(weights * outwards) * length

    azimuth_sigma = _combined_sigma(ANTENNA * length, sigma * per_m, LENS_ERROR * field)

    # Even from ahead, a ship is as wide as its beam.
    has_width = was_whole & (width > 0)
    too_narrow = np.log(np.maximum(BEAM * length_m * per_m / np.where(has_width, width, np.inf), 1))
    size = np.maximum(-((too_narrow / BEAM_ERROR) ** 2) / 2, WRONG_LENGTH)

    depression = -(over_steps @ expected_elevation)
    hull_m = np.where(length_m > 0, length_m, width / per_m)
    nearer = np.minimum(_combined_sigma(sigma, ANTENNA * hull_m) / range_m, 1)
    of_pose = _combined_sigma(LEVEL_ERROR * field, ROLL_ERROR * middle(over_steps), HEIGHT_ERROR * depression)
    unseen_waterline = depression * (_sum(cut_below) == _sum(seen))
    waterline = WATERLINE_ERROR * _sum(over_steps * height)
    elevation_sigma = _combined_sigma(waterline, depression * nearer, of_pose, unseen_waterline)

    without_ais = np.log(np.maximum(field, 2.5 * azimuth_sigma))
    without_ais += np.log(np.maximum(2 * depression, 2.5 * elevation_sigma).clip(0.5))
    rest = size + without_ais - np.log(2 * np.pi * azimuth_sigma * elevation_sigma)
    edges = [(left, seen & (cut_left == 0)), (right, seen & (cut_right == 0))]
    rest += _speed_score(times_s - times_s[0], edges, azimuth, width, per_m, sigma)
    azimuth_off = wrap_angle(over_used @ azimuth - middle(over_used))
    elevation_off = -depression - _sum(over_steps * elevation)
    return Agreement(azimuth_off, azimuth_sigma, elevation_off, elevation_sigma, rest)


def _speed_score(
    times_s: Floats,
    edges: Sequence[tuple[Floats, Floats]],
    azimuth: Floats,
    width: Floats,
    per_m: Floats,
    sigma_m: Floats,
) -> Floats:
    """The log-likelihood ratio from the hull's angular speed, which a pose error does not change.

    Each edge of the box comes with a mask of the steps in which it is in view. Speeds are least-squares slopes.
    """
    spread, seen, span_s = np.zeros((3, len(width), 1))
    reported = np.zeros_like(per_m)
    for edge, uncut in edges:
        centred_s = uncut * (times_s - _sum(uncut * times_s) / np.maximum(_sum(uncut), 1))
        spread += _sum(centred_s**2)
        seen += _sum(centred_s * edge)
        reported += centred_s @ azimuth
        span_s = np.maximum(span_s, np.ptp(centred_s, 1, keepdims=True))
    has_speed = spread > 0
    spread = np.where(has_speed, spread, 1)
    seen /= spread
    reported /= spread
    seen_sigma = _combined_sigma(BOX_ERROR * width / spread**0.5, BOX_ERROR * width / (span_s + 5), 0.002)
    sigma = _combined_sigma(seen_sigma, per_m * DRIFT_M_S * (sigma_m / FIX_M) ** 0.5, 0.1 * reported)
    any_speed_sigma = _combined_sigma(FASTEST_M_S / 2 * per_m, sigma)
    without_ais = np.logaddexp(
        _log_normal_density(seen, _combined_sigma(seen_sigma, 0.1 * per_m)) + np.log(0.3),
        _log_normal_density(seen, any_speed_sigma) + np.log(0.7),
    )
    return np.where(has_speed, _log_normal_density(seen - reported, sigma) - without_ais, 0)


def _sum(values: Floats) -> Floats:
    """Sum over each trajectory's steps, as a column."""
    return values.sum(1, keepdims=True)


def _combined_sigma(*sigmas: Floats | float) -> Floats:
    """The standard deviation of a sum of independent errors."""
    return np.sqrt(sum(np.square(sigma) for sigma in sigmas))


def _log_normal_density(value: Floats, sigma: Floats) -> Floats:
    """The log density of a normal distribution with a mean of 0."""
    return -((value / sigma) ** 2) / 2 - np.log(sigma * (2 * np.pi) ** 0.5)
