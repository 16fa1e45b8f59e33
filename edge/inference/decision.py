"""A bundle's decision: the weights that turn likenesses and their neighbourhood into the odds of one vessel.

`edge/reid/scorer.py` says what the terms are, and `trainer/identity/decision.py` fits the weights.
"""

from collections.abc import Mapping

from edge.core.settings_file import Strict


class Linear(Strict):
    """A weighted sum. A term without a weight counts for nothing."""

    weights: dict[str, float]
    bias: float = 0

    def __call__(self, terms: Mapping[str, float]) -> float:
        return self.bias + sum(weight * terms.get(name, 0) for name, weight in self.weights.items())


class Decision(Strict):
    """The defaults suit any calibration, and are what a bundle gets that has no fitted decision.

    They are Bayes' rule for one of 50 vessels, less what the likeness has in common with the look-alikes.
    """

    likeness: Linear = Linear(weights={"log_ratio": 1})  # of two windows, on the scale of a log likelihood ratio
    # The log odds that two groups of passages show one vessel, at a site where every second passage is a return.
    link: Linear = Linear(weights={"likeness": 1, "near": -0.7, "dense": -1, "common": -40}, bias=-3.9)
