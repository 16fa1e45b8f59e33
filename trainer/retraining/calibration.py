"""Adjusts a bundle's calibration to retrained models, on a site's tracks that they did not learn from.

A gallery's labels are one-sided: many a return was missed, and stands as a second vessel. A regression would learn
from those pairs that no likeness is ever enough. They are too few to move a quantile, so this goes by quantiles.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.stats import norm

from edge.fuse.description import Descriptions
from edge.fuse.fusion import Calibration, Comparison, Weights, compare
from edge.pictures import Floats
from trainer.retraining.labels import Labels

TAIL = 0.99
FLUKES = 2  # of the most alike pairs that are known to be two: an operator's slips, or muddled tracks
SLOPES = 0.5, 1.5
WORTH_OF_THE_OLD = 5  # in vessels that came back


@dataclass(frozen=True)
class Pairs:
    comparison: Comparison
    same: NDArray[np.bool_]
    apart: NDArray[np.bool_]  # known to be two; the rest are only taken for two
    vessel: NDArray[np.int64]  # the first of each

    @classmethod
    def of(cls, described: Descriptions, tracks: NDArray[np.int64], labels: Labels) -> Self:
        """Every two of these tracks, unless they are open to doubt."""
        vessel, every = labels.vessel[tracks], compare(described, described)
        first, second = kept = np.nonzero(np.triu(~labels.open[np.ix_(vessel, vessel)], 1))
        comparison = Comparison(every.cues[kept], every.overlap[kept], every.rarity[kept])
        return cls(
            comparison, vessel[first] == vessel[second], labels.apart[vessel[first], vessel[second]], vessel[first]
        )


def recalibrated(before: Calibration, pairs: Pairs) -> Calibration:
    """The cues keep their shares. The slope is that between two normal distributions, of strangers and of returns."""
    if pairs.same.all():
        return before
    ratios = before.model_copy(update={"turned": None}).log_ratio(pairs.comparison)
    middle, spread = _strangers(ratios, pairs)
    returning, slope = len(set(pairs.vessel[pairs.same])), 1.0
    if returning:
        found = np.clip((np.median(ratios[pairs.same]) - middle) / spread**2, *SLOPES)
        slope = float(np.average([found, 1], weights=[returning, WORTH_OF_THE_OLD]))
    ends = {name: _scaled(getattr(before, name), slope, middle, spread) for name in ("whole", "disjoint")}
    turned = before.turned and _scaled(before.turned, 1, *_strangers(before.turned.log_ratio(pairs.comparison), pairs))
    return before.model_copy(update=ends | {"turned": turned})


def _strangers(ratios: Floats, pairs: Pairs) -> tuple[float, float]:
    """The normal distribution whose upper tail holds theirs. Known sister ships, however few, widen it."""
    middle, tail = np.quantile(ratios[~pairs.same], [0.5, TAIL])
    count = (~pairs.same).sum()
    known = -np.sort(-ratios[pairs.apart])[: int(count * (1 - TAIL))]
    spreads = (known - middle) / norm.isf((np.arange(len(known)) + 1) / count)
    return float(middle), float(max((tail - middle) / norm.ppf(TAIL), *spreads[FLUKES:], 1e-3))


def _scaled(old: Weights, slope: float, middle: float, spread: float) -> Weights:
    """Over pairs of two vessels, any true likelihood ratio has a mean of one. That gives the bias."""
    bias = slope * (old.bias - middle) - (slope * spread) ** 2 / 2
    return Weights(cues=tuple(np.multiply(slope, old.cues)), rarity=slope * old.rarity, bias=bias)
