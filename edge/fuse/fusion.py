"""Fuses the models' similarities into a calibrated likelihood ratio."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from edge.fuse.components import Hulls, compare_hulls
from edge.fuse.description import Descriptions
from edge.pictures import Floats
from edge.settings_file import Strict

CUES = ("mcformer", "completion", "trunk")


@dataclass(frozen=True)
class Comparison:
    cues: Floats  # [..., 3]: cosine similarities, in the order of CUES
    overlap: Floats  # [...]: the share of the hull that both sides have seen
    rarity: Floats  # [...]: the mean of both sides'


def compare(first: Descriptions, second: Descriptions) -> Comparison:
    """Every window of `first` against every window of `second`."""
    completion, overlap = compare_hulls(*(Hulls(one.components, one.doubt, one.seen) for one in (first, second)))
    cues = np.stack([first.mcformer @ second.mcformer.T, completion, first.trunk @ second.trunk.T], -1)
    return Comparison(cues, overlap, (first.rarity[:, None] + second.rarity) / 2)


class Weights(Strict):
    cues: tuple[float, float, float]
    rarity: float = 0
    bias: float

    def log_ratio(self, comparison: Comparison) -> Floats:
        return np.asarray(comparison.cues @ np.array(self.cues) + self.rarity * comparison.rarity + self.bias)


class Calibration(Strict):
    """Weights for two whole views, and for two with nothing in common: any pair seen from one side lies between.

    A vessel that is seen from another side looks less like itself, and other cues tell that best.
    """

    whole: Weights
    disjoint: Weights
    turned: Weights | None = None
    turned_share: float = Field(0, ge=0, lt=1)

    def log_ratio(self, comparison: Comparison) -> Floats:
        """log p(these cues | one vessel) - log p(these cues | two vessels)."""
        whole, disjoint = (end.log_ratio(comparison) for end in (self.whole, self.disjoint))
        alike = np.asarray(comparison.overlap * whole + (1 - comparison.overlap) * disjoint)
        if not (self.turned and self.turned_share):
            return alike
        turned = self.turned.log_ratio(comparison) + np.log(self.turned_share)
        return np.asarray(np.logaddexp(alike + np.log(1 - self.turned_share), turned))

    def similarity(self, comparison: Comparison) -> Floats:
        """The same evidence on the scale of a cosine: that of two whole views that would be as convincing."""
        return (self.log_ratio(comparison) - self.whole.bias) / max(sum(self.whole.cues), 1e-6)
