"""Assigns tracks to transmitters one to one, and gives each pair's odds, summed over the possible pose errors."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.special import logsumexp

from edge.core.pictures import Floats

Indices = NDArray[np.intp]

NEGLIGIBLE = 9  # log odds: a pose error that scores this far below the best is not solved
# Pose errors are solved, the most promising first, until their score matrices have this many cells in all. The rest
# count against every pair with their upper bounds. So this limit can lose a correct pair, but cannot add a wrong one.
MOST_CELLS = 1_000_000


class _Solution(NamedTuple):
    error: int  # the index of the pose error
    matrix: Floats  # no more rows than columns
    columns: Indices  # the column assigned to each row
    total: float


def pair_odds(tracks: Indices, transmitters: Indices, scores: Floats, prior: Floats) -> dict[int, float]:
    """Map the index of each pair in the best assignment to its log odds against all assignments without it.

    `scores` is [pairs, pose errors], and `prior` is [pose errors]. A score of 0 is as good as no pair.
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
    """For each pose error, the total if every row (or column) in `owners` could have its best pair."""
    return np.sum([scores[owners == owner].max(0) for owner in range(owners.max() + 1)], 0, np.float64)


def _losses(matrices: Floats, chosen: Indices, gains: Floats) -> Floats:
    """[solutions, rows]: how much less the best assignment scores if a row may not keep its column.

    The row takes another row's column, that row takes a third's, and so on, until one takes a free column or none.
    The loss is therefore the shortest cycle through the row, in a graph of the rows and one node for "free".
    Floyd-Warshall finds all these cycles at once, which is quicker than solving the assignment again for each row.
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
