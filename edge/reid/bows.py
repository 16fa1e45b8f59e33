"""Says which way a hull's bow points, from how its patches differ between its left and its right."""

from collections.abc import Sequence

import numpy as np

from edge.core.events import Direction
from edge.core.pictures import Floats
from edge.reid.embeddings import Embeddings

LEAST_LOG_ODDS = 1  # a hull that is seen end on, or has two like ends, stays below this


def asymmetries(embeddings: Embeddings) -> Floats:
    """[n, d]: each patch feature's mean, with the left end counted as -1 and the right as +1. A mirror negates it."""
    assert embeddings.patches is not None
    _, rows, columns, _ = embeddings.patches.shape
    return np.asarray(np.einsum("nrcd,c->nd", embeddings.patches, np.linspace(-1, 1, columns)) / (rows * columns))


def bow_heading(embedding: Embeddings, weights: Sequence[float] | None) -> Direction | None:
    """For one window. The `weights` are the bundle's."""
    if not weights or embedding.patches is None:
        return None
    log_odds = asymmetries(embedding)[0] @ weights
    if abs(log_odds) < LEAST_LOG_ODDS:
        return None
    return "left_to_right" if log_odds > 0 else "right_to_left"
