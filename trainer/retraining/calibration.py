"""Adjusts a bundle's calibration to the retrained models, on a site's held-out tracks.

A gallery's labels are incomplete: a missed return is stored as a second vessel. If such pairs counted as different
vessels, the fit would conclude that no similarity is high enough for a match. So the fit assumes that only a share of
the true pairs is labelled.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp

from edge.core.pictures import Floats
from edge.inference.calibration import Calibration, Comparison, Weights
from edge.reid.comparison import compare
from edge.reid.embeddings import Embeddings
from trainer.retraining.labels import GalleryLabels

# The share of true pairs that carry no evidence, such as those with a fragment or a mixed-up track.
UNINFORMATIVE_SHARE = 0.1
# The prior on three parameters: the log of the slope, the shift, and the log odds that a true pair is labelled. It
# keeps the change small when there are few pairs.
PRIOR_MEAN = np.array([0, 0, 0.5])
PRIOR_STD = np.array([0.08, 3, 0.7])
WEIGHT_CHANGE_STD = 5  # the prior's standard deviation for the change in a cue's weight
# The share of true pairs that are wrongly marked as different: one hull in two boxes, or an operator's mistake.
MISLABELLED_SHARE = 0.05
PIVOT = 6  # the log ratio that stays fixed when the slope changes


@dataclass(frozen=True)
class TrackPairs:
    comparison: Comparison
    same: NDArray[np.bool_]
    apart: NDArray[np.bool_]  # known to be different vessels; other pairs are only assumed to be
    vessel: NDArray[np.int64]  # the vessel of each pair's first track

    @classmethod
    def of(cls, embedded: Embeddings, tracks: NDArray[np.int64], labels: GalleryLabels) -> Self:
        """Pair every two of these tracks, except those whose label is uncertain."""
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
    """Fit a slope, a shift, and a change of each cue's weight. A cue that had no weight can get one."""
    given = pairs.scores(before) - PIVOT
    cues = np.column_stack([*pairs.comparison.cues.values(), pairs.comparison.rarity])
    # Centre the cues on a typical true pair, so that changing a weight does not shift every score.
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
    """Set the bias so that the likelihood ratio has a mean of one over pairs of different vessels, as it must."""
    strangers = weights.log_ratio(pairs.comparison)[~pairs.same]
    excess = logsumexp(strangers) - np.log(len(strangers)) if len(strangers) else 0
    return weights.model_copy(update={"bias": float(weights.bias - excess)})
