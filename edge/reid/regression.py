"""Fits weights of a decision to labelled cases. The trainer does so for a bundle, and the daemon for its site."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from edge.core.pictures import Floats
from edge.inference.decision import Linear

Bounds = Mapping[str, tuple[int | None, int | None]]

FREE, RISES, FALLS = (None, None), (0, None), (None, 0)
# The direction in which each term may count, so that a few odd cases cannot teach nonsense.
LINK_TERMS: Bounds = {
    **dict.fromkeys(("likeness", "watched", "rarity"), RISES),
    **dict.fromkeys(("twin", "spread", "gap", "rival", "nearest", "near", "dense", "other_near"), FALLS),
    **dict.fromkeys(("far", "pairs", "groups", "joining", "parting", "overlap", "averaging"), FREE),
}
PRIOR_STD = 1.0  # in log odds, of what a term's spread adds to the earlier decision's
CASES_OF_A_VESSEL = 4  # a vessel's cases are not independent, so all of them together weigh as much as this many
LEAST_LIKENESS = -6  # less alike pairs are no question, and would pull a straight line away from the close calls


class Case(NamedTuple):
    terms: dict[str, float]
    same: float  # the share of its pairs that show one vessel
    vessel: str  # the one that was asked about
    weight: float


def have_both_answers(cases: Sequence[Case]) -> bool:
    return any(one.same for one in cases) and any(not one.same for one in cases)


def regression(cases: Sequence[Case], bounds: Bounds, prior: Linear, offset: float) -> Linear:
    """It stays near the `prior` as far as the vessels are few, and terms without `bounds` keep its weights.

    `offset` is added to all log odds.
    """
    from scipy.optimize import minimize  # it loads slowly

    kept = Linear(weights={name: weight for name, weight in prior.weights.items() if name not in bounds})
    offsets = offset + np.array([kept(one.terms) for one in cases])
    terms = np.array([[one.terms.get(name, 0) for name in bounds] for one in cases], float)
    same = np.array([one.same for one in cases])
    weight = np.array([one.weight for one in cases])
    weight = weight * min(CASES_OF_A_VESSEL * len({one.vessel for one in cases}) / (weight @ same), 1)
    centre = terms.mean(0)
    spread = np.maximum(terms.std(0), 0.01)
    scaled = np.column_stack([(terms - centre) / spread, np.ones(len(cases))])
    start = np.array([prior.weights.get(name, 0) for name in bounds])
    start = np.append(start * spread, prior.bias + start @ centre)

    def loss(values: Floats) -> tuple[float, Floats]:
        logits = scaled @ values + offsets
        change = (values - start) / PRIOR_STD
        value = weight @ (np.logaddexp(0, logits) - same * logits) + change @ change / 2
        return float(value), (weight * (expit(logits) - same)) @ scaled + change / PRIOR_STD

    values = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[*bounds.values(), FREE]).x
    weights = values[:-1] / spread
    fitted = dict(zip(bounds, weights.tolist(), strict=True))
    return Linear(weights=kept.weights | fitted, bias=float(values[-1] - weights @ centre))
