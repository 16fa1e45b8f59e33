"""Which stretch of a hull is in view, when the frame is too small for all of it."""

import numpy as np

from edge.core.pictures import Floats, Picture
from edge.core.scaling import resized
from edge.window.crop import Placement

EDGE = 0.012  # a box this near the frame's side is cut by it; a wide box is less exact, and gets twice that
GLIMPSE = (32, 8)
UNCHANGED = 2.5  # grey levels


class Odometer:
    """Follows an end of the hull while one is in view. Between them it keeps its speed, unless the hull stops."""

    def __init__(self) -> None:
        self._travel = self._speed = self._time_s = 0.0
        self._ends: Floats = np.full(2, np.nan)
        self._glimpse: Floats = np.zeros(1)

    def place(self, box: Floats, cut_out: Picture, frame_aspect: float, time_s: float) -> Placement:
        """In frame widths, from an origin that is fixed to the hull."""
        left, top, right, bottom = map(float, box)
        margin = EDGE * (1 + right - left)
        cut_left, cut_right = left < margin, right > 1 - margin
        ends = np.where([cut_left, cut_right], np.nan, [left, right])
        glimpse, step_s = resized(cut_out, *GLIMPSE).astype(float), time_s - self._time_s
        if not np.isnan(moved := ends - self._ends).all():
            shift = float(np.nanmean(moved))
            self._speed += (shift / step_s - self._speed) * (min(step_s, 1) if self._speed else 1)
        else:
            shift = self._speed * step_s * (np.abs(glimpse - self._glimpse).mean() > UNCHANGED)
        self._travel, self._ends, self._glimpse, self._time_s = self._travel + shift, ends, glimpse, time_s
        return Placement(left - self._travel, right - self._travel, (bottom - top) / frame_aspect, cut_left, cut_right)
