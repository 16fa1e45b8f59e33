"""Pairs tracks with transmitters one to one, and says how sure each pair is, over all errors of the camera's pose."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.special import logsumexp

from edge.core.pictures import Floats

Indices = NDArray[np.intp]

NEGLIGIBLE = 9  # log odds
# Errors are tried from the most promising, until their score matrices have this many cells in all. Those that are left
# count against every pair with their upper bounds, so the limit can cost a tie but cannot make one.
MOST_CELLS = 1_000_000


class _Solution(NamedTuple):
    error: int
    matrix: Floats  # no more rows than columns
    columns: Indices  # of each row
    total: float


def pair_odds(tracks: Indices, transmitters: Indices, scores: Floats, prior: Floats) -> dict[int, float]:
    """For each candidate pair in the best assignment, by its index, the log odds against every explanation without it.

    `scores` is [pairs, errors of the pose], and `prior` is [errors]. At 0, a pair is as good as no pair.
    """
    if not len(scores):
        return {}
    rows, columns = sorted((np.unique(side, return_inverse=True)[1] for side in (tracks, transmitters)), key=np.max)
    pair_at = np.full((rows.max() + 1, columns.max() + 1), -1)
    pair_at[rows, columns] = np.arange(len(scores))

    totals = prior + np.minimum(_upper_bound(scores, rows), _upper_bound(scores, columns))
    best = -np.inf
    solutions = []
    for error in map(int, np.argsort(-totals)[: max(MOST_CELLS // pair_at.size, 1)]):
        if totals[error] < best - NEGLIGIBLE:
            break
        matrix = np.zeros(pair_at.shape)
        matrix[rows, columns] = scores[:, error]
        assigned = linear_sum_assignment(matrix, maximize=True)
        totals[error] = prior[error] + matrix[assigned].sum()
        best = max(best, totals[error])
        solutions.append(_Solution(error, matrix, assigned[1], totals[error]))
    solutions = sorted((one for one in solutions if one.total >= best - NEGLIGIBLE), key=lambda one: -one.total)

    errors = [one.error for one in solutions]
    matrices = np.stack([one.matrix for one in solutions])
    chosen = np.stack([one.columns for one in solutions])
    gains = np.take_along_axis(matrices, chosen[..., None], 2)[..., 0]
    holds = (chosen == chosen[0]) & (gains > 0)  # [solutions, rows]: whether it has the best solution's pair
    paired = np.flatnonzero(holds[0])
    if not len(paired):
        return {}
    without = np.tile(totals[:, None], holds.shape[1])
    without[errors] -= np.where(holds, _losses(matrices, chosen, gains), 0)
    with_pair = np.where(holds, totals[errors, None], -np.inf)
    odds = logsumexp(with_pair[:, paired], 0) - logsumexp(without[:, paired], 0)
    return dict(zip(pair_at[paired, chosen[0, paired]].tolist(), odds.tolist(), strict=True))


def _upper_bound(scores: Floats, owners: Indices) -> Floats:
    """For each error, the total if every owner could have its best pair."""
    return np.sum([scores[owners == owner].max(0) for owner in range(owners.max() + 1)], 0, np.float64)


def _losses(matrices: Floats, chosen: Indices, gains: Floats) -> Floats:
    """[solutions, rows]: how much less the best assignment scores if a row may not keep its column.

    The row takes another row's column, that row takes a third's, and so on, until one takes a free column or none.
    The loss is therefore the shortest cycle through the row in a graph of the rows and one node for "free", and
    Floyd-Warshall finds all of them at once, where solving again would take an assignment for each row.
    """
    count, size = chosen.shape
    solution = np.arange(count)[:, None]
    free = matrices.copy()
    free[solution, :, chosen] = 0
    costs = np.zeros((count, size + 1, size + 1))
    costs[:, :size, :size] = gains[..., None] - np.take_along_axis(matrices, chosen[:, None, :], 2)
    costs[:, :size, size] = gains - free.max(2)
    costs += 1e-9  # so that rounding leaves no cycle below zero
    nodes = np.arange(size + 1)
    costs[:, nodes, nodes] = np.inf
    for via in nodes:
        np.minimum(costs, costs[:, :, via, None] + costs[:, None, via, :], out=costs)
    return costs[:, nodes[:size], nodes[:size]]
