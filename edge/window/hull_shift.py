"""Measures how far a close hull has moved sideways between two frames."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge.core.pictures import Floats

LONGEST_SHIFT = 0.45  # frame widths
LEAST_CHANGE = 2.5  # mean grey levels; a picture that changes less shows a hull that has stopped
MOST_UNEXPLAINED = 0.55  # of the change between the frames, for a shift that is trusted
MOST_OF_USUAL = 0.75  # of what the median shift leaves unexplained. Any shift explains some change by chance


def hull_shift(before: Floats, after: Floats) -> float | None:
    """In frame widths, from the hull's rows in two small grey frames. None if no shift explains their difference.

    A pixel shows background, which stays, or hull, which moves. So the better of the two explanations counts.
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
