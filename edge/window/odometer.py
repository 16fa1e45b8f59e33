"""Estimates which part of a hull is in view, when the frame is too small for all of it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge.core.boxes import FRAME_MARGIN
from edge.core.pictures import Floats, Picture
from edge.core.scaling import shrunk
from edge.window.crop import Placement

THUMBNAIL_SIZE = (160, 36)
CLOSE_HULL = 0.4  # the share of the frame's width from which a hull that is cut off is followed by its picture

LONGEST_SHIFT = 0.45  # frame widths
LEAST_CHANGE = 2.5  # mean grey levels; a picture that changes less shows a hull that has stopped
MOST_UNEXPLAINED = 0.55  # of the change between the frames, for a shift that is trusted
MOST_OF_USUAL = 0.75  # of what the median shift leaves unexplained. Any shift explains some change by chance


class Odometer:
    """Adds up how far a hull has moved.

    It measures a close hull by its picture. If that fails, it measures an end that is in view, or else assumes the
    last speed.
    """

    def __init__(self) -> None:
        self._distance = 0.0
        self._speed = 0.0
        self._time_s = 0.0
        self._ends: Floats = np.full(2, np.nan)  # left and right; NaN for an end that is out of view
        self._thumbnail: Floats | None = None  # of the last frame, if the hull was close

    def place(self, box: Floats, picture: Picture, time_s: float) -> Placement:
        """Where the box lies on the hull: in frame widths, from an origin that moves with the hull."""
        left, top, right, bottom = map(float, box)
        margin = FRAME_MARGIN * (1 + right - left)  # the edges of a wide box are less exact
        cut_left = left < margin
        cut_right = right > 1 - margin
        ends = np.where([cut_left, cut_right], np.nan, [left, right])
        is_close = (cut_left or cut_right) and right - left >= CLOSE_HULL
        thumbnail = shrunk(picture, *THUMBNAIL_SIZE).mean(2, dtype=np.float32) if is_close else None
        step_s = time_s - self._time_s
        shift = self._measured_shift(box, ends, thumbnail)
        if shift is None:
            shift = self._speed * step_s
        else:
            self._speed += (shift / step_s - self._speed) * (min(step_s, 1) if self._speed else 1)
        self._distance += shift
        self._ends = ends
        self._thumbnail = thumbnail
        self._time_s = time_s
        height = (bottom - top) * picture.shape[0] / picture.shape[1]
        return Placement(left - self._distance, right - self._distance, height, cut_left, cut_right)

    def _measured_shift(self, box: Floats, ends: Floats, thumbnail: Floats | None) -> float | None:
        if thumbnail is not None and self._thumbnail is not None:
            rows = slice(int(box[1] * len(thumbnail)), int(box[3] * len(thumbnail)) + 1)
            if (shift := hull_shift(self._thumbnail[rows], thumbnail[rows])) is not None:
                return shift
        moved = ends - self._ends
        return None if np.isnan(moved).all() else float(np.nanmean(moved))


def hull_shift(before: Floats, after: Floats) -> float | None:
    """How far a close hull has moved sideways, in frame widths, from its rows in two small grey frames.

    None if no shift explains their difference. A pixel shows background, which stays, or hull, which moves.
    So the better of the two explanations counts.
    """
    change = np.abs(after - before)
    if change.mean() <= LEAST_CHANGE:
        return 0.0
    columns = after.shape[1]
    reach = int(LONGEST_SHIFT * columns)
    padded = np.pad(before, ((0, 0), (reach, reach)), constant_values=np.inf)
    shifted = sliding_window_view(padded, columns, axis=1)  # [rows, shifts, columns], from `reach` down to `-reach`
    is_shared = np.isfinite(shifted[0])
    left_over = np.minimum(np.abs(shifted - after[:, None]), change[:, None]).sum(0)
    unexplained = ((left_over * is_shared).sum(1) + 1) / (is_shared @ change.sum(0) + 1)
    best = int(unexplained.argmin())
    is_clear = unexplained[best] <= min(MOST_UNEXPLAINED, MOST_OF_USUAL * float(np.median(unexplained)))
    return (reach - best) / columns if is_clear else None
