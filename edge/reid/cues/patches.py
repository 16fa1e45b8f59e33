"""Compares hulls patch by patch. Each patch looks for its best match on the other hull.

A load that has changed then spoils only its own patches, and a loose box only shifts the matches.
"""

from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np

from edge.core.pictures import Floats
from edge.reid.cues.alignment import alignment_scores, similarities_at

ROW_COST = 0.01  # of similarity, for a match one row away. It grows with the square of the distance
COLUMN_COST = 0.005
COSTED_ROWS = 8  # a taller grid has the same cost for the same share of the height
SEEN = 1e-3  # a column with less weight than this was in no crop
LEAST_WEIGHT = 2  # added to the patches' total, so that hulls with little in common cannot score high
AT_ONCE = 12  # pairs, whose products should stay in the processor's cache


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


class Matches(NamedTuple):
    """For n pairs of hulls, each in the direction that fits better. The second axis is the hull whose patches ask."""

    products: Floats  # [n, patches, patches]
    found: Any  # [n, 2, patches]: each patch's best match on the other hull, at about the same place
    weights: Floats  # [n, 2, patches]
    cues: dict[str, Floats]

    def mean(self, values: Floats) -> Floats:
        return np.asarray((self.weights * values).sum((1, 2)))


def match_patches(
    first: PatchGrids, second: PatchGrids, pairs: Any, raw: tuple[Floats, Floats] | None = None
) -> dict[str, Floats]:
    """The cues for `pairs` [p, 2], and `opposite`, which is 1 where the hulls seem to head opposite ways.

    Only the stretch of hull that both sides have seen counts. `raw` holds both sides' `Embeddings.raw_patches`.
    """
    parts = []
    for some in np.split(pairs, range(AT_ONCE, len(pairs), AT_ONCE)):
        own = PatchGrids(*(part[some[:, 0]] for part in first))
        other = PatchGrids(*(part[some[:, 1]] for part in second))
        matches = _match(own, other)
        aligned = alignment_scores(matches.products, matches.found, matches.weights, own.weights.shape[1:])
        similarities = similarities_at(matches.products, matches.found)
        cues = matches.cues | {"alignment": aligned[0], "detail": aligned[1], "squares": matches.mean(similarities**2)}
        cues["pattern"] = matches.mean(_without_livery(similarities, matches, own.features, other.features))
        if raw:
            cues["raw"] = matches.mean(_at_matches(raw[0][some[:, 0]], raw[1][some[:, 1]], matches.found))
        parts.append(cues)
    return {name: np.concatenate([one[name] for one in parts]) for name in parts[0]}


def _without_livery(similarities: Floats, matches: Matches, first: Floats, second: Floats) -> Floats:
    """The `similarities` that remain when each hull's mean feature is taken from all its patches."""
    count, _, size = matches.found.shape
    features = [one.reshape(count, size, one.shape[-1]) for one in (first, second)]
    shares = matches.weights / (matches.weights.sum(2, keepdims=True) + 1e-9)
    means = np.concatenate([shares[:, side, None] @ features[side] for side in (0, 1)], 1)
    among = means @ means.swapaxes(1, 2)
    along = [one @ means.swapaxes(1, 2) for one in features]  # [n, patches, the mean's hull]
    lengths = [np.sqrt(np.maximum(1 - 2 * along[n][..., n] + among[:, n, n, None], 1e-3)) for n in (0, 1)]
    centred = np.empty_like(similarities)
    for own, other in ((0, 1), (1, 0)):
        found = np.arange(count)[:, None], matches.found[:, own]
        product = similarities[:, own] - along[own][..., other] - along[other][..., own][found] + among[:, 0, 1, None]
        centred[:, own] = product / (lengths[own] * lengths[other][found])
    return centred


def _at_matches(first: Floats, second: Floats, found: Any) -> Floats:
    """[n, 2, patches]: the similarity of other features than those that were matched."""
    count, _, size = found.shape
    features = [one.reshape(count * size, one.shape[-1]) for one in (first, second)]
    places = found + np.arange(count)[:, None, None] * size
    sides = [np.einsum("pd,pd->p", features[n], features[1 - n].take(places[:, n].ravel(), 0)) for n in (0, 1)]
    return np.reshape(sides, (2, count, size)).swapaxes(0, 1)


def _match(first: PatchGrids, second: PatchGrids) -> Matches:
    """The n-th of `first` with the n-th of `second`.

    Its cues are mean similarities: of matches at about the same place, and of matches anywhere, which stands a change
    of viewpoint better.
    """
    count, rows, columns, width = first.features.shape
    size = rows * columns
    costs = distance_costs(rows, columns)
    products = np.empty((count, size, size), np.float32)
    best = np.empty((3, count, 2, size), np.intp)  # nearby in each direction, and anywhere
    nearby = np.empty_like(costs)
    # One pair at a time, so that its products stay in the processor's cache. NumPy's search is quick only along rows.
    for n in range(count):
        np.matmul(first.features[n].reshape(size, width), second.features[n].reshape(size, width).T, out=products[n])
        for side, asked in enumerate((products[n], cv2.transpose(products[n]))):
            best[:2, n, side] = np.subtract(asked, costs, out=nearby).argmax(2)
            best[2, n, side] = asked.argmax(1)
    similarities = similarities_at(products, best)
    shared = _shared_weights(first, second)
    paid = costs.take(np.arange(2 * size).reshape(2, 1, 1, size) * size + best[:2])
    in_place = (shared * (similarities[:2] - paid)).sum((2, 3))
    chosen = in_place.argmax(0), np.arange(count)
    weights = shared[chosen].astype(np.float32)
    scores = np.array([in_place[chosen], (weights * similarities[2]).sum((1, 2)), chosen[0]], np.float32)
    cues = dict(zip(("patches", "patches_anywhere", "opposite"), scores, strict=True))
    return Matches(products, best[chosen], weights, cues)


def _shared_weights(first: PatchGrids, second: PatchGrids) -> Floats:
    """[directions, n, hulls, patches]: each patch's share of the weight, in the columns that both hulls show."""
    count, rows, columns = first.weights.shape
    seen = [one.weights.max(1, keepdims=True) > SEEN for one in (first, second)]
    shared = [
        np.stack([first.weights * seen[1][..., ::step], second.weights * seen[0][..., ::step]], 1) for step in (1, -1)
    ]
    weights = np.reshape(shared, (2, count, 2, rows * columns))
    return np.asarray(weights / (weights.sum((2, 3), keepdims=True) + LEAST_WEIGHT))
