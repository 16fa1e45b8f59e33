"""Fuses the models' similarities into a calibrated likelihood ratio."""

from dataclasses import dataclass

import numpy as np

from edge.fuse.components import Hulls, compare_hulls
from edge.fuse.description import Descriptions
from edge.pictures import Floats
from edge.settings_file import Strict

CUES = ("mcformer", "completion", "trunk")


@dataclass(frozen=True)
class Comparison:
    cues: Floats  # [..., 3]: cosine similarities, in the order of CUES
    overlap: Floats  # [...]: the share of the hull that both sides have seen


def compare(first: Descriptions, second: Descriptions) -> Comparison:
    """Every window of `first` against every window of `second`."""
    completion, overlap = compare_hulls(*(Hulls(one.components, one.doubt, one.seen) for one in (first, second)))
    return Comparison(
        np.stack([first.mcformer @ second.mcformer.T, completion, first.trunk @ second.trunk.T], -1), overlap
    )


class Weights(Strict):
    cues: tuple[float, float, float]
    bias: float


class Calibration(Strict):
    """Weights for two whole views, and for two with nothing in common. Any pair lies between."""

    whole: Weights
    disjoint: Weights

    def log_ratio(self, comparison: Comparison) -> Floats:
        """log p(these cues | one vessel) - log p(these cues | two vessels)."""
        whole, disjoint = (comparison.cues @ np.array(end.cues) + end.bias for end in (self.whole, self.disjoint))
        return np.asarray(comparison.overlap * whole + (1 - comparison.overlap) * disjoint)

    def similarity(self, comparison: Comparison) -> Floats:
        """The same evidence on the scale of a cosine: that of two whole views that would be as convincing."""
        return (self.log_ratio(comparison) - self.whole.bias) / max(sum(self.whole.cues), 1e-6)
