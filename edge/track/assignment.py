"""Decides which detection belongs to which track."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from edge.core.boxes import overlap, sizes
from edge.core.pictures import Floats
from edge.track.state import Track

LEAST_BACKGROUND_AFFINITY = 0.55  # when only one of the track and the box is background
UNCONFIRMED_WEIGHT = 0.7  # so that a confirmed track wins a box that fits both


def affinity(expected: Floats, found: Floats, search_margins: Floats) -> Floats:
    """[tracks, detections]: the overlap of the boxes, widened by the track's search margin.

    It is lower where the waterlines differ: hulls that cross overlap, but the nearer one is lower in the frame.
    """
    rows = []
    for box, share in zip(expected, search_margins, strict=True):
        width, height = sizes(box)
        margin = share * max(width, 0.03) * np.array([-1, 0, 1, 0]) + 0.01 * np.array([0, -1, 0, 1])
        waterline_gap = (found[:, 3] - box[3]) / np.maximum(sizes(found)[:, 1], height).clip(0.04)
        rows.append(overlap((box + margin)[None], found + margin)[0] * np.exp(-((waterline_gap / 0.45) ** 2)))
    return np.reshape(rows, (len(expected), len(found)))


def assign(
    tracks: list[Track], boxes: Floats, is_background: NDArray[np.bool_], time_s: float, least_affinity: float
) -> dict[int, int]:
    """For each track that gets a box: its index in `tracks` -> the index in `boxes`."""
    if not (tracks and len(boxes)):
        return {}
    expected = np.array([track.expected(time_s) for track in tracks])
    affinities = affinity(expected, boxes, np.array([track.search_margin(time_s) for track in tracks]))
    # Without this stricter limit, a pier and a vessel that passes it would swap tracks.
    mixed = np.array([track.is_background for track in tracks])[:, None] != is_background
    allowed = affinities >= np.where(mixed, LEAST_BACKGROUND_AFFINITY, least_affinity)
    weights = np.array([1 if track.confirmed else UNCONFIRMED_WEIGHT for track in tracks])
    affinities *= allowed * weights[:, None]
    pairs = zip(*linear_sum_assignment(affinities, maximize=True), strict=True)
    return {row: column for row, column in pairs if affinities[row, column]}
