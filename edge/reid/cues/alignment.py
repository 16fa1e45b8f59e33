"""Asks whether the matches between two hulls' patches fit one rigid hull.

Two vessels of one type have the same parts, so each patch finds a good match. But only on one vessel are the parts
at the same distances from each other, which a shift, a stretch, a slant or a mirroring of the crop cannot
change.
"""

from functools import cache
from typing import Any

import numpy as np

from edge.core.pictures import Floats

FIT_ROUNDS = 3
RIDGE = 1e-4  # keeps the fit defined where a window shows only one column, or none


def alignment_scores(products: Floats, matches: Any, weights: Floats, grid: tuple[int, int]) -> Floats:
    """[2, n]: the `alignment` and the `detail` of one hull's patches on another hull, for n pairs.

    `products` [n, patches, patches] are all similarities, and `matches` [n, patches] each patch's best match.
    `alignment` is the share of the patches whose match is where the fitted mapping expects it. `detail` is how much
    better a patch fits at that place than one column to each side, so plain stretches of hull count for nothing.
    """
    found_rows, found_columns = (one.astype(np.float32) for one in np.divmod(matches, grid[1]))
    rows = _fitted(found_rows, weights, grid)
    columns = _fitted(found_columns, weights, grid)
    left, there, right = _interpolated(products, rows, np.array([columns - 1, columns, columns + 1]), grid)
    scores = np.array([np.exp(-((found_columns - columns) ** 2)), there - (left + right) / 2])
    return np.asarray((scores * weights).sum(-1))


def _fitted(places: Floats, weights: Floats, grid: tuple[int, int]) -> Floats:
    """The affine function of each patch's own place that fits `places`. Wrong matches lose weight in each round."""
    own = _own_places(*grid)
    trusted = weights
    for _ in range(FIT_ROUNDS):
        weighted = own.T * trusted[..., None, :]
        mapping = np.linalg.solve(weighted @ own + RIDGE * np.eye(3, dtype=np.float32), weighted @ places[..., None])
        expected = (own @ mapping)[..., 0]
        trusted = weights / (1 + (places - expected) ** 2)
    return np.asarray(expected)


@cache
def _own_places(rows: int, columns: int) -> Floats:
    """[patches, 3]: 1, and each patch's row and column from the middle."""
    row, column = np.divmod(np.arange(rows * columns), columns)
    return np.column_stack([np.ones_like(row), row - row.mean(), column - column.mean()]).astype(np.float32)


def _interpolated(products: Floats, rows: Floats, columns: Floats, grid: tuple[int, int]) -> Floats:
    """Each patch's similarity to places between the other hull's patches."""
    pair = np.arange(len(rows))[:, None]
    patch = np.arange(rows.shape[1])
    total = np.zeros_like(columns)
    for row, row_share in _neighbours(rows, grid[0]):
        for column, column_share in _neighbours(columns, grid[1]):
            total += row_share * column_share * products[pair, patch, row * grid[1] + column]
    return total


def _neighbours(places: Floats, count: int) -> list[tuple[Any, Floats]]:
    """The index on each side of every place, with its share."""
    past, before = np.modf(places.clip(0, count - 1))
    return [(before.astype(int), 1 - past), (np.minimum(before.astype(int) + 1, count - 1), past)]
