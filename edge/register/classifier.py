"""Guesses the types of vessels from a few examples of each, with the help of all the others that the site has seen.

It is a logistic regression on each vessel's key and on its mean with those of the nearest vessels, corrected for how
common each type is.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from edge.core.pictures import Floats

DIMENSIONS = 128
WHITENING = 0.25  # the power of each direction's variance by which it is divided
NEIGHBOURS = 10
OWN_SHARE = 0.15
MOST_COMPARED = 8000  # vessels, among which neighbours are looked for
BLOCK = 1000
PENALTY = 0.01
PRIOR_ROUNDS = 10
USUAL_SHARE = 0.1  # a vessel that is farther from all examples than all but this share of them is partly a stranger


def guess_types(keys: Floats, labels: NDArray[np.int_]) -> tuple[NDArray[np.int_], Floats]:
    """`labels` counts the types from 0, and is -1 for a vessel that is no example. The latest vessels come first.

    Returns each vessel's likeliest type, and the probability of that.
    """
    is_example = labels >= 0
    own = _reduced(keys)
    smoothed = _smoothed(own)
    features = _unit(np.hstack([smoothed, own]))
    weights = _fit(features[is_example], labels[is_example])
    probabilities = _with_site_shares(softmax(features @ weights[:-1] + weights[-1], 1))
    return probabilities.argmax(1), probabilities.max(1) * _familiarity(smoothed, is_example)


def _reduced(keys: Floats) -> Floats:
    """Along the directions in which this site's vessels differ most."""
    centred = keys - keys.mean(0)
    sample = centred[:MOST_COMPARED]
    variances, directions = np.linalg.eigh(sample.T @ sample / len(sample))
    variances = variances[-DIMENSIONS:].clip(1e-4 * variances[-1] + 1e-12)
    return _unit(centred @ directions[:, -DIMENSIONS:] / variances**WHITENING)


def _smoothed(features: Floats) -> Floats:
    """Look-alikes are mostly of one type, so their mean keeps the type, and loses the light and the cargo."""
    compared = features[:MOST_COMPARED]
    count = min(NEIGHBOURS, len(compared) // (4 * NEIGHBOURS))  # in a small gallery, neighbours are of other types
    if count < 2:
        return features
    nearest = np.vstack([np.argpartition(-block @ compared.T, count)[:, : count + 1] for block in _blocks(features)])
    smoothed = features
    for _ in range(2):
        smoothed = OWN_SHARE * features + (1 - OWN_SHARE) * sum(smoothed[one] for one in nearest.T) / (count + 1)
    return _unit(smoothed)


def _fit(features: Floats, labels: NDArray[np.int_]) -> Floats:
    """Logistic regression in which every type weighs the same. The last row of the weights is the bias."""
    inputs = np.hstack([features, np.ones((len(features), 1))])
    counts = np.bincount(labels)
    targets = np.eye(len(counts))[labels]
    row_weights = (counts.mean() / counts)[labels, None]

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(-1, len(counts))
        logs = log_softmax(inputs @ weights, 1)
        loss = -(row_weights * targets * logs).sum() + PENALTY / 2 * (flat @ flat)
        return loss, (inputs.T @ (row_weights * (np.exp(logs) - targets))).ravel() + PENALTY * flat

    start = np.zeros(inputs.shape[1] * len(counts))
    return np.asarray(minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B").x).reshape(-1, len(counts))


def _with_site_shares(probabilities: Floats) -> Floats:
    """The examples do not say how common each type is, so that is estimated from the traffic, by EM."""
    adjusted = probabilities
    for _ in range(PRIOR_ROUNDS):
        adjusted = probabilities * (adjusted.sum(0) + 1)
        adjusted /= adjusted.sum(1, keepdims=True)
    return adjusted


def _familiarity(features: Floats, is_example: NDArray[np.bool_]) -> Floats:
    """1, or less for a vessel that is unlike every example, and so may be of a type that has none."""
    examples = features[is_example]
    among_examples = np.sort(np.sort(examples @ examples.T, 1)[:, -2])
    nearest = np.concatenate([(block @ examples.T).max(1) for block in _blocks(features)])
    rank = (np.searchsorted(among_examples, nearest + 1e-3) + 1) / (len(examples) + 1)
    return np.asarray(np.minimum(rank / min(USUAL_SHARE + 1 / len(examples), 1), 1))


def _blocks(features: Floats) -> list[Floats]:
    return [features[first : first + BLOCK] for first in range(0, len(features), BLOCK)]


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9), np.float32)
