"""Learns the fusion of the models, and its calibration, from vessels that training did not see."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from edge.fuse.fusion import Calibration, Comparison, Weights, compare
from edge.pictures import Floats
from trainer.identity.describing import Described

MOST_WINDOWS = 2500
# Pairs are weighted as in a gallery of this size, so that the fit is best among the rare look-alikes.
TYPICAL_GALLERY = 200


def labelled_pairs(held_out: Described) -> tuple[Comparison, NDArray[np.bool_]]:
    """Every pair of windows once, and whether it shows one vessel."""
    vessel, sighting = held_out.vessel, held_out.sighting
    by_turn = np.argsort(np.arange(len(vessel)) - np.searchsorted(vessel, vessel), kind="stable")
    chosen = by_turn[vessel[by_turn] < MOST_WINDOWS // 4][:MOST_WINDOWS]  # a few windows each of many vessels
    vessel, sighting, descriptions = vessel[chosen], sighting[chosen], held_out.descriptions[chosen]
    same = vessel[:, None] == vessel
    # Two passes made from one photograph are too alike to learn from, where there are two photographs.
    one_photograph = same & (sighting[:, None] == sighting) & np.isin(vessel, vessel[sighting > 0])
    kept = np.triu(~one_photograph, 1)
    everything = compare(descriptions, descriptions)
    return Comparison(everything.cues[kept], everything.overlap[kept]), same[kept]


def calibrate_without_completion(
    pairs: Comparison, same: NDArray[np.bool_], vessels: int, least_trunk_share: float
) -> Calibration:
    """The baseline that completion has to beat: neither its score nor what it says of the overlap is used."""
    blind = Comparison(pairs.cues * [1, 0, 1], np.ones_like(pairs.overlap))
    fitted = calibrate(blind, same, vessels, least_trunk_share).whole
    weights = Weights(cues=(fitted.cues[0], 0, fitted.cues[2]), bias=fitted.bias)
    return Calibration(whole=weights, disjoint=weights)


def calibrate(pairs: Comparison, same: NDArray[np.bool_], vessels: int, least_trunk_share: float) -> Calibration:
    """Logistic regression with weights that cannot be negative.

    Made-up passes hold no real change of viewpoint, and so understate the trunk's cue. It keeps at
    least `least_trunk_share` of the weight.
    """
    mixing = (1 - least_trunk_share) * np.eye(3) + least_trunk_share * np.array([0, 0, 1])
    terms = np.column_stack([20 * pairs.cues @ mixing.T, np.ones(len(same))])
    terms = np.hstack([terms * pairs.overlap[:, None], terms * (1 - pairs.overlap[:, None])])
    weight = np.where(same, 1 / same.sum(), TYPICAL_GALLERY / (~same).sum())
    # Platt's soft targets, counted in vessels: a handful cannot justify certainty, however well they separate.
    target = np.where(same, (vessels + 1) / (vessels + 2), 1 / (vessels * (vessels - 1) * 10 + 2))
    prior = -np.log(TYPICAL_GALLERY)

    def loss(values: Floats) -> tuple[float, Floats]:
        logits, apart = terms @ values + prior, values[:4] - values[4:]
        value = weight @ (np.logaddexp(0, logits) - target * logits) + 1e-4 * apart @ apart
        return float(value), (weight * (expit(logits) - target)) @ terms + 2e-4 * np.concatenate([apart, -apart])

    bounds = [(1e-3, None)] * 3 + [(None, None)]
    fitted = minimize(loss, np.tile([0.5, 0.5, 0.1, -8], 2), jac=True, method="L-BFGS-B", bounds=bounds * 2).x
    whole, disjoint = (Weights(cues=tuple(20 * end[:3] @ mixing), bias=end[3]) for end in fitted.reshape(2, 4))
    return Calibration(whole=whole, disjoint=disjoint)
