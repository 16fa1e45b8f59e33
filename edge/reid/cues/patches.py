"""Compares hulls patch by patch. Each patch looks for its best match on the other hull.

A load that has changed then spoils only its own patches, and a loose box only shifts the matches.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from edge.core.pictures import Floats
from edge.reid.cues.alignment import alignment_scores

PATCH_CUES = ("patches", "patches_anywhere", "alignment", "detail")
ROW_COST = 0.01  # of similarity, for a match one row away. It grows with the square of the distance
COLUMN_COST = 0.005
COSTED_ROWS = 8  # a taller grid has the same cost for the same share of the height
SEEN = 1e-3  # a column with less weight than this was in no crop
LEAST_WEIGHT = 2  # added to the patches' total, so that hulls with little in common cannot score high
AT_ONCE = 32  # pairs


class PatchGrids(NamedTuple):
    features: Any  # [n, rows, columns, d], each of unit length, or zero where the hull was not seen
    weights: Any  # [n, rows, columns]: how much each patch says about who the vessel is


@cache
def distance_costs(rows: int, columns: int) -> Floats:
    """[2, patches, patches]: for two hulls that head the same way, and for two that head opposite ways."""
    row, column = np.divmod(np.arange(rows * columns), columns)
    vertical = ROW_COST * ((row[:, None] - row) * min(COSTED_ROWS / rows, 1)) ** 2
    costs = [vertical + COLUMN_COST * (column[:, None] - other) ** 2 for other in (column, columns - 1 - column)]
    return np.array(costs, np.float32)


def match_patches(first: PatchGrids, second: PatchGrids, pairs: Any) -> Floats:
    """[5, p]: the `PATCH_CUES` for `pairs` [p, 2], and 1 where the hulls seem to head opposite ways.

    Only the stretch of hull that both sides have seen counts.
    The first two are mean similarities: of matches at about the same place, and of matches anywhere, which stands a
    change of viewpoint better. The next are the `alignment_scores`.
    """
    scores = []
    for some in np.split(pairs, range(AT_ONCE, len(pairs), AT_ONCE)):
        own = PatchGrids(*(part[some[:, 0]] for part in first))
        other = PatchGrids(*(part[some[:, 1]] for part in second))
        scores.append(_match(own, other))
    return np.concatenate(scores, 1)


def _match(first: PatchGrids, second: PatchGrids) -> Floats:
    """[5, n], for the n-th of `first` and the n-th of `second`, in the direction that fits better."""
    count, rows, columns, width = first.features.shape
    size = rows * columns
    costs = distance_costs(rows, columns)
    shared = _shared_weights(first, second)
    products = np.empty((count, size, size), np.float32)
    weights = np.empty((count, 2, size), np.float32)
    matches = np.empty((count, 2, size), np.intp)
    scores = np.empty((3, count), np.float32)
    # One pair at a time, so that its products stay in the processor's cache.
    for n in range(count):
        np.matmul(first.features[n].reshape(size, width), second.features[n].reshape(size, width).T, out=products[n])
        nearby = products[n] - costs
        of_first = nearby.argmax(2)
        best = np.stack([np.take_along_axis(nearby, of_first[..., None], 2)[..., 0], nearby.max(1)], 1)
        in_place = (shared[:, n] * best).sum((1, 2))
        direction = in_place.argmax()
        weights[n] = shared[direction, n]
        matches[n] = of_first[direction], (nearby[direction] == best[direction, 1]).argmax(0)
        anywhere = products[n, np.arange(size), products[n].argmax(1)], products[n].max(0)
        scores[:, n] = in_place[direction], (weights[n] * anywhere).sum(), direction
    aligned = alignment_scores(products, matches[:, 0], weights[:, 0], (rows, columns))
    aligned += alignment_scores(products.swapaxes(1, 2), matches[:, 1], weights[:, 1], (rows, columns))
    return np.vstack([scores[:2], aligned, scores[2]])


def _shared_weights(first: PatchGrids, second: PatchGrids) -> Floats:
    """[directions, n, hulls, patches]: each patch's share of the weight, in the columns that both hulls show."""
    count, rows, columns = first.weights.shape
    seen = [one.weights.max(1, keepdims=True) > SEEN for one in (first, second)]
    shared = [
        np.stack([first.weights * seen[1][..., ::step], second.weights * seen[0][..., ::step]], 1) for step in (1, -1)
    ]
    weights = np.reshape(shared, (2, count, 2, rows * columns))
    return np.asarray(weights / (weights.sum((2, 3), keepdims=True) + LEAST_WEIGHT))
