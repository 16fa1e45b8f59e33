"""A bundle's calibration, which fuses the cues' similarities into one likelihood ratio."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from pydantic import Field

from edge.core.pictures import Floats
from edge.core.settings_file import Strict


@dataclass(frozen=True)
class Comparison:
    """All arrays have one shape, with an entry for each pair of windows."""

    cues: dict[str, Floats]  # similarities, by name. There is none for a cue that either side lacks
    overlap: Floats  # the share of the hull that both sides have seen
    rarity: Floats  # the mean of both sides'
    averaging: Floats  # 0 for two single pictures, and nearer 1 the more crops both windows hold
    opposite: Floats  # 1 where the hulls fit better mirrored, and so seem to head opposite ways

    def __getitem__(self, pairs: Any) -> Self:
        cues = {name: values[pairs] for name, values in self.cues.items()}
        return type(self)(cues, self.overlap[pairs], self.rarity[pairs], self.averaging[pairs], self.opposite[pairs])

    def without_completion(self) -> Self:
        """Neither that model's score, nor what it says of the overlap."""
        cues = {name: values for name, values in self.cues.items() if name != "completion"}
        return replace(self, cues=cues, overlap=np.ones_like(self.overlap))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        cues = {name: np.concatenate([one.cues[name] for one in parts]) for name in parts[0].cues}
        rest = zip(*((one.overlap, one.rarity, one.averaging, one.opposite) for one in parts), strict=True)
        return cls(cues, *map(np.concatenate, rest))


class Weights(Strict):
    """A cue that has no weight counts for nothing, and so does a missing one. Neither makes a match likelier."""

    cues: dict[str, float]
    rarity: float = 0
    averaging: float = 0
    bias: float

    def log_ratio(self, comparison: Comparison) -> Floats:
        likeness = sum(self.cues.get(name, 0) * values for name, values in comparison.cues.items())
        return likeness + self.rarity * comparison.rarity + self.averaging * comparison.averaging + self.bias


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
        return self.as_similarity(self.log_ratio(comparison))

    def as_similarity(self, log_ratios: Floats) -> Floats:
        return (log_ratios - self.whole.bias) / max(sum(self.whole.cues.values()), 1e-6)
