"""Compares hulls patch by patch. Each patch looks for its best match on the other hull.

A load that has changed then spoils only its own patches, and a loose box only shifts the matches.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from edge.core.pictures import Floats

ROW_COST = 0.01  # of similarity, for a match one row away. It grows with the square of the distance
COLUMN_COST = 0.005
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
    vertical = ROW_COST * (row[:, None] - row) ** 2
    costs = [vertical + COLUMN_COST * (column[:, None] - other) ** 2 for other in (column, columns - 1 - column)]
    return np.array(costs, np.float32)


def match_patches(first: PatchGrids, second: PatchGrids, pairs: Any) -> Floats:
    """[2, p]: mean similarities for `pairs` [p, 2], of matches at about the same place, and of matches anywhere.

    The second stands a change of viewpoint better. Only the stretch of hull that both sides have seen counts.
    """
    scores = [
        _match(
            *(
                PatchGrids(grid.features[rows], grid.weights[rows])
                for grid, rows in zip((first, second), some.T, strict=True)
            )
        )
        for some in np.split(pairs, range(AT_ONCE, len(pairs), AT_ONCE))
    ]
    return np.concatenate(scores, 1)


def fit_better_mirrored(first: PatchGrids, second: PatchGrids) -> Any:
    """[n]: whether the n-th of `first` and the n-th of `second` seem to head opposite ways."""
    same_way, opposite = _match_both_ways(first, second)
    return opposite[0] > same_way[0]


def _match(first: PatchGrids, second: PatchGrids) -> Floats:
    """[2, n], for the n-th of `first` and the n-th of `second`, in the direction that fits better."""
    same_way, opposite = _match_both_ways(first, second)
    return np.asarray(np.where(same_way[0] >= opposite[0], same_way, opposite))


def _match_both_ways(first: PatchGrids, second: PatchGrids) -> Floats:
    """[2, 2, n]: the scores if the hulls head the same way, and if they head opposite ways."""
    count, rows, columns, width = first.features.shape
    shape = count, rows * columns
    products = first.features.reshape(*shape, width) @ second.features.reshape(*shape, width).swapaxes(1, 2)
    anywhere = _best_of_each(products)
    by_direction = []
    for step, costs in zip((1, -1), distance_costs(rows, columns), strict=True):
        shared = [
            (own.weights * (other.weights.max(1, keepdims=True) > SEEN)[..., ::step]).reshape(shape)
            for own, other in ((first, second), (second, first))
        ]
        weights = np.hstack(shared)
        weights = weights / (weights.sum(1, keepdims=True) + LEAST_WEIGHT)
        by_direction.append([(weights * best).sum(1) for best in (_best_of_each(products - costs), anywhere)])
    return np.array(by_direction)


def _best_of_each(products: Floats) -> Floats:
    """[n, 2 × patches]: the best match of each patch of the first hull, then of each of the second."""
    return np.hstack([products.max(2), products.max(1)])
