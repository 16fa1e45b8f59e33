"""Adjusts a bundle's calibration to retrained models, on a site's tracks that they did not learn from.

A gallery's labels are one-sided: many a return was missed, and stands as a second vessel. Taken for strangers, those
pairs would say that no likeness is ever enough. So the fit allows that only a share of the true pairs is labelled.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp

from edge.core.pictures import Floats
from edge.reid.embeddings import Embeddings
from edge.reid.fusion import Calibration, Comparison, Weights, compare
from trainer.retraining.labels import GalleryLabels

UNINFORMATIVE_SHARE = 0.1  # of the true pairs: a fragment or a muddled track says nothing either way
# Of the log of the slope, of the shift, and of the log odds that a true pair is labelled. Few pairs change little.
PRIOR_MEAN = np.array([0, 0, 0.5])
PRIOR_STD = np.array([0.08, 3, 0.7])
WEIGHT_CHANGE_STD = 5  # of the change in a cue's weight
MISLABELLED_SHARE = 0.05  # of the true pairs stand as two for certain: a hull in two boxes, or an operator's slip
PIVOT = 6  # the log ratio about which the slope turns


@dataclass(frozen=True)
class TrackPairs:
    comparison: Comparison
    same: NDArray[np.bool_]
    apart: NDArray[np.bool_]  # known to be two; the rest are only taken for two
    vessel: NDArray[np.int64]  # the first of each

    @classmethod
    def of(cls, embedded: Embeddings, tracks: NDArray[np.int64], labels: GalleryLabels) -> Self:
        """Every two of these tracks, unless they are open to doubt."""
        vessel = labels.vessel[tracks]
        kept = np.triu(~labels.open[np.ix_(vessel, vessel)], 1)
        first, second = np.nonzero(kept)
        comparison = compare(embedded, embedded, kept)[kept]
        return cls(
            comparison, vessel[first] == vessel[second], labels.apart[vessel[first], vessel[second]], vessel[first]
        )

    def scores(self, calibration: Calibration) -> Floats:
        """Log ratios for a vessel that is seen from the same side."""
        return calibration.model_copy(update={"turned": None}).log_ratio(self.comparison)


def recalibrated(before: Calibration, pairs: TrackPairs) -> Calibration:
    """Fits a slope, a shift, and a change of each cue's weight. A cue that had no weight can get one."""
    given = pairs.scores(before) - PIVOT
    cues = np.column_stack([*pairs.comparison.cues.values(), pairs.comparison.rarity])
    # Measured from a usual true pair, so that changing one weight does not shift them all.
    typical = np.median(cues[pairs.same], 0) if pairs.same.any() else cues.max(0)
    labelled_odds = np.log((pairs.same.sum() + 1) / ((~pairs.same).sum() + 1))
    start = np.append(PRIOR_MEAN, np.zeros(len(typical)))
    spread = np.append(PRIOR_STD, np.full(len(typical), WEIGHT_CHANGE_STD))

    def negative_log_posterior(steps: Floats) -> float:
        log_slope, shift, labelled, *changes = start + steps * spread
        ratios = np.exp(log_slope) * given + PIVOT + shift + (cues - typical) @ changes
        odds = np.logaddexp(ratios, np.log(UNINFORMATIVE_SHARE)) + labelled_odds - log_expit(labelled)
        unlabelled = np.log1p(-np.where(pairs.apart, 1 - MISLABELLED_SHARE, expit(labelled)) * expit(odds))
        likelihood = np.where(pairs.same, log_expit(labelled) + log_expit(odds), unlabelled)
        return float(steps @ steps / 2 - likelihood.sum())

    log_slope, shift, _, *changes = (
        start + minimize(negative_log_posterior, np.zeros(len(start)), method="L-BFGS-B").x * spread
    )
    slope = float(np.exp(log_slope))

    def fitted(old: Weights) -> Weights:
        earlier = slope * np.array([*(old.cues.get(name, 0) for name in pairs.comparison.cues), old.rarity])
        weights = np.maximum(earlier + changes, 0)
        return Weights(
            cues=dict(zip(pairs.comparison.cues, weights[:-1], strict=True)),
            rarity=weights[-1],
            averaging=slope * old.averaging,
            bias=slope * (old.bias - PIVOT) + PIVOT + shift - (weights - earlier) @ typical,
        )

    ends = {"whole": fitted(before.whole), "disjoint": fitted(before.disjoint)}
    return before.model_copy(update=ends | {"turned": before.turned and _centred(before.turned, pairs)})


def _centred(weights: Weights, pairs: TrackPairs) -> Weights:
    """Over pairs of two vessels, any true likelihood ratio has a mean of one."""
    strangers = weights.log_ratio(pairs.comparison)[~pairs.same]
    excess = logsumexp(strangers) - np.log(len(strangers)) if len(strangers) else 0
    return weights.model_copy(update={"bias": float(weights.bias - excess)})
