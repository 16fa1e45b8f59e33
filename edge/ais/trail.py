"""A track's way across the picture, and how well a transmitter's course explains it."""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge.ais.geometry import Lens, seen_from, turn
from edge.ais.traffic import DRIFT_M_S, FIX_M, Transmitter
from edge.config import Pose
from edge.pictures import Floats
from edge.track.tracker import EDGE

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


@dataclass(frozen=True)
class Agreement:
    """The log-likelihood ratio of a pair, against a vessel without AIS, if the pose were off by some degrees."""

    azimuth: float
    azimuth_doubt: float
    elevation: float
    elevation_doubt: float
    rest: float

    def score(self, heading_errors: Floats, tilt_errors: Floats) -> Floats:
        across = ((self.azimuth - heading_errors) / self.azimuth_doubt) ** 2
        return self.rest - (across[:, None] + ((self.elevation - tilt_errors) / self.elevation_doubt) ** 2) / 2


class Trail:
    def __init__(self, pose: Pose) -> None:
        self._pose = pose
        self.steps: deque[Step] = deque(maxlen=MOST_STEPS)

    def follow(self, time_s: float, box: Floats, lens: Lens) -> None:
        left, top, right, bottom = box
        azimuths, elevations = lens.direction(np.array([(left, bottom), (right, bottom), ((left + right) / 2, top)]))
        (start, end, _), level = turn(azimuths - self._pose.heading), float(elevations[:2].mean())
        cuts = left < EDGE, right > 1 - EDGE, bottom > 1 - EDGE
        self.steps.append(Step(time_s, start, end, level, elevations[2] - level, *cuts))

    def agreement(self, transmitter: Transmitter, length_m: float | None) -> Agreement:
        times_s, left, right, elevation, height, cut_left, cut_right, cut_below = np.array(self.steps, float).T
        latitude, longitude, doubt_m = transmitter.at(times_s)
        azimuth, expected_elevation, distance_m = seen_from(self._pose, latitude, longitude)
        azimuth, field = turn(azimuth - self._pose.heading), self._pose.field_of_view
        range_m, doubt = max(float(distance_m.mean()), 20), float(doubt_m.mean())
        per_m = np.degrees(1 / range_m)

        # Of a hull that the frame cuts, the middle is only known to lie further out.
        whole, width = cut_left + cut_right == 0, float((right - left).max())
        used = whole if whole.any() else ~whole
        length = width if whole.any() else max(2 * width, min((length_m or 0) * per_m, 180))
        middle = (left + right) / 2 + (cut_right - cut_left) * (length - (right - left)) / 2
        azimuth_doubt = _together(ANTENNA * length, doubt * per_m, LENS_ERROR * field)

        # Even from ahead, a ship is as wide as its beam.
        too_narrow = max(np.log(BEAM * length_m * per_m / width), 0) if length_m and whole.any() and width > 0 else 0
        size = max(-((too_narrow / BEAM_ERROR) ** 2) / 2, WRONG_LENGTH)

        depression, length_m = -float(expected_elevation.mean()), length_m or width / per_m
        nearer = min(_together(doubt, ANTENNA * length_m) / range_m, 1)
        of_pose = _together(LEVEL_ERROR * field, ROLL_ERROR * middle.mean(), HEIGHT_ERROR * depression)
        elevation_doubt = _together(WATERLINE_ERROR * height.mean(), depression * nearer, of_pose)
        if cut_below.all():
            elevation_doubt = _together(elevation_doubt, depression)

        stranger = np.log(max(field, 2.5 * azimuth_doubt)) + np.log(max(2 * depression, 0.5, 2.5 * elevation_doubt))
        rest = size + stranger - np.log(2 * np.pi * azimuth_doubt * elevation_doubt)
        edges = [(edge[cut == 0], cut == 0) for edge, cut in ((left, cut_left), (right, cut_right))]
        rest += _pace([(times_s[kept], edge, azimuth[kept]) for edge, kept in edges], width, per_m, doubt)
        off = float(turn(azimuth - middle)[used].mean()), float((expected_elevation - elevation).mean())
        return Agreement(off[0], azimuth_doubt, off[1], elevation_doubt, float(rest))


def _pace(edges: list[tuple[Floats, Floats, Floats]], width: float, per_m: float, doubt_m: float) -> float:
    """The evidence of how fast the hull crosses the picture, which no error of the pose changes."""
    edges = [(times_s - times_s.mean(), seen, told) for times_s, seen, told in edges if len(times_s) > 1]
    if not (spread := sum(float(times_s @ times_s) for times_s, _, _ in edges)):
        return 0
    seen, told = (sum(float(edge[0] @ edge[which]) for edge in edges) / spread for which in (1, 2))
    span_s = max(float(np.ptp(times_s)) for times_s, _, _ in edges)
    seen_doubt = _together(BOX_ERROR * width / spread**0.5, BOX_ERROR * width / (span_s + 5), 0.002)
    doubt = _together(seen_doubt, per_m * DRIFT_M_S * (doubt_m / FIX_M) ** 0.5, 0.1 * told)
    anything = _together(FASTEST_M_S / 2 * per_m, doubt)
    stranger = np.logaddexp(
        _normal(seen, _together(seen_doubt, 0.1 * per_m)) + np.log(0.3), _normal(seen, anything) + np.log(0.7)
    )
    return float(_normal(seen - told, doubt) - stranger)


def _together(*doubts: float) -> float:
    return math.hypot(*doubts)


def _normal(value: float, doubt: float) -> float:
    return float(-((value / doubt) ** 2) / 2 - np.log(doubt * (2 * np.pi) ** 0.5))
