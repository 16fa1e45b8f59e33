"""Measures a vessel's length from its boxes, on a camera whose pose is known."""

from collections import deque
from functools import lru_cache
from statistics import median

import numpy as np

from edge.core.boxes import shows_whole_waterline, touching
from edge.core.lens import Lens
from edge.core.pictures import Floats
from edge.core.settings import Pose
from edge.track.state import TrackState

EARTH_RADIUS_M = 6_371_000
LEAST_DEPRESSION = 1.0  # in degrees. Nearer to the horizon, a tilt that is off by 0.1° changes the length by over 10%.
LEAST_BROADSIDE = np.sin(np.radians(60))  # between the course and the line of sight
BEAM_SHARE = 0.2  # of the length; the beam widens the box of a vessel that is not seen exactly from the side
BASELINE_SHARE = 0.3  # the course is taken over a travel of this share of the vessel's width in the picture
LEAST_SAMPLES = 3
MOST_SAMPLES = 64

_lens = lru_cache(maxsize=256)(Lens)


class LengthMeter:
    """A box shows the length only if the vessel is whole, uncovered and seen from the side.

    Its course tells which side is seen, so a vessel that never moves is not measured.
    """

    def __init__(self) -> None:
        self._lengths_m: deque[float] = deque(maxlen=MOST_SAMPLES)
        self._last_place: Floats | None = None

    @property
    def length_m(self) -> float | None:
        return round(median(self._lengths_m), 1) if len(self._lengths_m) >= LEAST_SAMPLES else None

    def follow(self, track: TrackState, pose: Pose, aspect: float) -> None:
        left, _, right, bottom = track.box
        is_whole = shows_whole_waterline(track.box)
        if not (track.has_moved and is_whole) or touching(track.box[None], track.in_front).any():
            return
        if (ends := _on_water(np.array([[left, bottom], [right, bottom]]), pose, aspect)) is None:
            return
        place = ends.mean(0)
        if self._last_place is None:
            self._last_place = place
        course = place - self._last_place
        sight = place / np.linalg.norm(place)
        across = np.array([sight[1], -sight[0]])
        width_m = abs(float((ends[1] - ends[0]) @ across))
        if (travel_m := float(np.linalg.norm(course))) <= BASELINE_SHARE * width_m:
            return
        self._last_place = place
        if (broadside := abs(course @ across) / travel_m) >= LEAST_BROADSIDE:
            # A hull's ends are pointed, so its outline is taken for an ellipse.
            self._lengths_m.append(width_m / float(np.hypot(broadside, BEAM_SHARE * (course @ sight) / travel_m)))


def _on_water(points: Floats, pose: Pose, aspect: float) -> Floats | None:
    """Metres east and north of the camera, for points [n, 2] of the picture. None if one is too near the horizon."""
    azimuth, elevation = _lens(pose, aspect).direction(points)
    slope = np.tan(np.radians(-elevation))
    # The water falls away from the camera's horizontal plane by distance² / (2 × the earth's radius).
    discriminant = slope**2 - 2 * pose.height_m / EARTH_RADIUS_M
    if (elevation > -LEAST_DEPRESSION).any() or (discriminant <= 0).any():
        return None
    distance_m = 2 * pose.height_m / (slope + np.sqrt(discriminant))
    return np.asarray(distance_m[:, None] * np.stack([np.sin(np.radians(azimuth)), np.cos(np.radians(azimuth))], 1))
