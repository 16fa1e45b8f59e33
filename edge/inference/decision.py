"""A bundle's decision: the weights that turn likenesses and their neighbourhood into the odds of one vessel.

`edge/reid/likeness.py` and `links.py` say what the terms are, and `trainer/identity/decision.py` fits the weights.
"""

from collections.abc import Mapping
from typing import Any

from edge.core.settings_file import Strict


class Linear(Strict):
    """A weighted sum. A term without a weight counts for nothing, and so does a weight without a term."""

    weights: dict[str, float]
    bias: float = 0

    def __call__(self, terms: Mapping[str, Any]) -> Any:
        return self.bias + sum(weight * terms.get(name, 0) for name, weight in self.weights.items())


class Decision(Strict):
    """The defaults suit any calibration, and are what a bundle gets that has no fitted decision.

    They are Bayes' rule for one of 50 vessels, less what the likeness has in common with the look-alikes.
    """

    # Of two whole views, from their cues, on the scale of the calibration's log ratio. Without it, that ratio is used.
    likeness: Linear | None = None
    # The log odds that two groups of passages show one vessel, at a site where every second passage is a return.
    link: Linear = Linear(weights={"likeness": 1, "near": -0.7, "dense": -1}, bias=-3.9)
