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
    """[2, n]: the `alignment` and the `detail` of each hull's patches on the other hull, for n pairs.

    `products` [n, patches, patches] are all similarities, and `matches` [n, 2, patches] each patch's best match.
    `alignment` is the share of the patches whose match is where the fitted mapping expects it. `detail` is how much
    better a patch fits at that place than one column to each side, so plain stretches of hull count for nothing.
    """
    found = np.array(np.divmod(np.arange(grid[0] * grid[1]), grid[1]), np.float32).take(matches, 1)
    rows, columns = _fitted(found, weights, grid)
    left, there, right = _interpolated(products, rows, np.array([columns - 1, columns, columns + 1]), grid)
    scores = np.array([np.exp(-((found[1] - columns) ** 2)), there - (left + right) / 2])
    return np.asarray((scores * weights).sum((2, 3)))


def similarities_at(products: Floats, places: Any) -> Floats:
    """Each patch's similarity to the other hull's patch in `places` [..., n, 2, patches]."""
    count, size, _ = products.shape
    steps = np.array([[1], [size]])  # the first hull's patches ask along rows, and the second's along columns
    starts = np.arange(count)[:, None, None] * size**2 + np.arange(size) * steps[::-1]
    return products.take(starts + places * steps)


def _fitted(places: Floats, weights: Floats, grid: tuple[int, int]) -> Floats:
    """The affine function of each patch's own place that fits `places`. Wrong matches lose weight in each round."""
    own = _own_places(*grid)
    squares = (own[:, :, None] * own[:, None]).reshape(-1, 9)
    flat = places.reshape(-1, len(own))
    trusted = weights = np.broadcast_to(weights, places.shape).reshape(flat.shape)
    for _ in range(FIT_ROUNDS):
        normal = (trusted @ squares).reshape(-1, 3, 3) + RIDGE * np.eye(3, dtype=np.float32)
        expected = np.linalg.solve(normal, ((trusted * flat) @ own)[..., None])[..., 0] @ own.T
        trusted = weights / (1 + (flat - expected) ** 2)
    return np.asarray(expected.reshape(places.shape))


@cache
def _own_places(rows: int, columns: int) -> Floats:
    """[patches, 3]: 1, and each patch's row and column from the middle."""
    row, column = np.divmod(np.arange(rows * columns), columns)
    return np.column_stack([np.ones_like(row), row - row.mean(), column - column.mean()]).astype(np.float32)


def _interpolated(products: Floats, rows: Floats, columns: Floats, grid: tuple[int, int]) -> Floats:
    """Each patch's similarity to places between the other hull's patches."""
    row, row_share = _neighbours(rows, grid[0])
    column, column_share = _neighbours(columns, grid[1])
    around = similarities_at(products, row[:, None, None] * grid[1] + column)
    return np.asarray(((around * column_share).sum(1) * row_share[:, None]).sum(0))


def _neighbours(places: Floats, count: int) -> tuple[Any, Floats]:
    """[2, ...] each: the index on each side of every place, and its share."""
    places = places.clip(0, count - 1)
    before = np.floor(places)
    past = places - before
    return np.array([before, np.minimum(before + 1, count - 1)], np.intp), np.array([1 - past, past])
