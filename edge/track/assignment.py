"""Decides which detection belongs to which track."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from edge.core.boxes import sizes
from edge.core.pictures import Floats
from edge.track.state import SAME_BOX, Track

LEAST_BACKGROUND_AFFINITY = 0.55  # when only one of the track and the box is background
LEAST_MOORED_AFFINITY = 0.5  # a moored vessel's track must not shrink to its bow, or grow around a neighbour
WEAK_WEIGHT = 0.7  # of a track that is unconfirmed or covered, so that another wins a box that fits both
OWN_BOX_WEIGHT = 2
EXTRA_HEIGHT = 0.02  # of the frame


def affinity(expected: Floats, found: Floats, search_margins: Floats) -> Floats:
    """[tracks, detections]: the overlap of the boxes, widened by the track's search margin.

    It is lower where the waterlines differ: hulls that cross overlap, but the nearer one is lower in the frame.
    """
    width, height = sizes(expected).T[..., None]
    found_width, found_height = sizes(found).T
    left, top, right, bottom = expected.T[..., None]
    extra_width = 2 * search_margins[:, None] * width.clip(0.03)
    shared_width = np.minimum(right, found[:, 2]) - np.maximum(left, found[:, 0]) + extra_width
    shared_height = np.minimum(bottom, found[:, 3]) - np.maximum(top, found[:, 1]) + EXTRA_HEIGHT
    shared = shared_width.clip(0) * shared_height.clip(0)
    area = (width + extra_width) * (height + EXTRA_HEIGHT)
    found_area = (found_width + extra_width) * (found_height + EXTRA_HEIGHT)
    waterline_gap = (found[:, 3] - bottom) / np.maximum(found_height, height).clip(0.04)
    return np.asarray(shared / (area + found_area - shared) * np.exp(-((waterline_gap / 0.45) ** 2)))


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
    least = np.array([LEAST_MOORED_AFFINITY if track.moored else least_affinity for track in tracks])
    allowed = affinities >= np.where(mixed, LEAST_BACKGROUND_AFFINITY, least[:, None])
    weights = np.array([1 if track.confirmed and not track.is_covered else WEAK_WEIGHT for track in tracks])
    # A passing vessel's track must not stay behind on a moored one that is plainly still there.
    is_own = np.array([track.is_in_place for track in tracks])[:, None] & (affinities >= SAME_BOX)
    affinities *= allowed * np.where(is_own, OWN_BOX_WEIGHT, weights[:, None])
    pairs = zip(*linear_sum_assignment(affinities, maximize=True), strict=True)
    return {row: column for row, column in pairs if affinities[row, column]}
