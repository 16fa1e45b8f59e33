"""Estimates which part of a hull is in view, when the frame is too small for all of it."""

import numpy as np

from edge.core.boxes import FRAME_MARGIN
from edge.core.pictures import Floats, Picture
from edge.core.scaling import resized
from edge.window.crop import Placement

THUMBNAIL_SIZE = (32, 8)
LEAST_CHANGE = 2.5  # mean grey levels; a crop that changes less shows a hull that has stopped


class Odometer:
    """Adds up how far a hull has moved.

    While an end of the hull is in view, it measures that end. Otherwise it assumes the last speed, unless the picture
    has stopped changing.
    """

    def __init__(self) -> None:
        self._distance = 0.0
        self._speed = 0.0
        self._time_s = 0.0
        self._ends: Floats = np.full(2, np.nan)  # left and right; NaN for an end that is out of view
        self._thumbnail: Floats = np.zeros(1)

    def place(self, box: Floats, pixels: Picture, frame_aspect: float, time_s: float) -> Placement:
        """Where the box's `pixels` lie on the hull: in frame widths, from an origin that moves with the hull."""
        left, top, right, bottom = map(float, box)
        margin = FRAME_MARGIN * (1 + right - left)  # the edges of a wide box are less exact
        cut_left = left < margin
        cut_right = right > 1 - margin
        ends = np.where([cut_left, cut_right], np.nan, [left, right])
        thumbnail = resized(pixels, *THUMBNAIL_SIZE).astype(float)
        step_s = time_s - self._time_s
        moved = ends - self._ends
        if not np.isnan(moved).all():
            shift = float(np.nanmean(moved))
            self._speed += (shift / step_s - self._speed) * (min(step_s, 1) if self._speed else 1)
        else:
            is_moving = np.abs(thumbnail - self._thumbnail).mean() > LEAST_CHANGE
            shift = self._speed * step_s * is_moving
        self._distance += shift
        self._ends = ends
        self._thumbnail = thumbnail
        self._time_s = time_s
        height = (bottom - top) / frame_aspect
        return Placement(left - self._distance, right - self._distance, height, cut_left, cut_right)
