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
AT_ONCE = 16  # pairs; their products then stay in the processor's cache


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
    """[4, p]: the `PATCH_CUES` for `pairs` [p, 2]. Only the stretch of hull that both sides have seen counts.

    The first two are mean similarities: of matches at about the same place, and of matches anywhere, which stands a
    change of viewpoint better. The others are the `alignment_scores`.
    """
    scores = []
    for some in np.split(pairs, range(AT_ONCE, len(pairs), AT_ONCE)):
        own = PatchGrids(*(part[some[:, 0]] for part in first))
        other = PatchGrids(*(part[some[:, 1]] for part in second))
        scores.append(_match(own, other))
    return np.concatenate(scores, 1)


def fit_better_mirrored(first: PatchGrids, second: PatchGrids) -> Any:
    """[n]: whether the n-th of `first` and the n-th of `second` seem to head opposite ways."""
    return _in_place(_products(first, second), _shared_weights(first, second), first.weights.shape[1:]).argmax(0) == 1


def _match(first: PatchGrids, second: PatchGrids) -> Floats:
    """[4, n], for the n-th of `first` and the n-th of `second`, in the direction that fits better."""
    grid = first.weights.shape[1:]
    products = _products(first, second)
    weights = _shared_weights(first, second)
    in_place = _in_place(products, weights, grid)
    direction = in_place.argmax(0)
    weights = weights[direction, np.arange(len(products))]
    anywhere = (weights * _best_of_each(products)).sum((1, 2))
    nearby = products - distance_costs(*grid)[direction]
    of_first = alignment_scores(products, nearby.argmax(2), weights[:, 0], grid)
    of_second = alignment_scores(products.swapaxes(1, 2), nearby.argmax(1), weights[:, 1], grid)
    return np.vstack([in_place.max(0), anywhere, of_first + of_second])


def _products(first: PatchGrids, second: PatchGrids) -> Floats:
    """[n, patches, patches]"""
    count, rows, columns, width = first.features.shape
    shape = count, rows * columns, width
    return np.asarray(first.features.reshape(shape) @ second.features.reshape(shape).swapaxes(1, 2))


def _shared_weights(first: PatchGrids, second: PatchGrids) -> Floats:
    """[directions, n, hulls, patches]: each patch's share of the weight, in the columns that both hulls show."""
    count, rows, columns = first.weights.shape
    seen = [one.weights.max(1, keepdims=True) > SEEN for one in (first, second)]
    shared = [
        np.stack([first.weights * seen[1][..., ::step], second.weights * seen[0][..., ::step]], 1) for step in (1, -1)
    ]
    weights = np.reshape(shared, (2, count, 2, rows * columns))
    return np.asarray(weights / (weights.sum((2, 3), keepdims=True) + LEAST_WEIGHT))


def _in_place(products: Floats, weights: Floats, grid: tuple[int, int]) -> Floats:
    """[directions, n]: the scores if the hulls head the same way, and if they head opposite ways."""
    best = [_best_of_each(products - costs) for costs in distance_costs(*grid)]
    return np.asarray((weights * best).sum((2, 3)))


def _best_of_each(products: Floats) -> Floats:
    """[n, hulls, patches]: the best match of each patch of the first hull, and of each of the second."""
    return np.stack([products.max(2), products.max(1)], 1)
