"""Learns the fusion of the models, and its calibration, from vessels that training did not see."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

from edge.fuse.fusion import Calibration, Comparison, Weights, compare
from edge.pictures import Floats
from trainer.identity.describing import Described
from trainer.identity.recipe import Turning

MOST_WINDOWS = 2500
SCALE = 20  # brings the weights near one, for the optimiser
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
    return Comparison(everything.cues[kept], everything.overlap[kept], everything.rarity[kept]), same[kept]


def calibrate_without_completion(
    pairs: Comparison, same: NDArray[np.bool_], vessels: int, turning: Turning
) -> Calibration:
    """The baseline that completion has to beat: neither its score nor what it says of the overlap is used."""
    blind = Comparison(pairs.cues * [1, 0, 1], np.ones_like(pairs.overlap), pairs.rarity)
    fitted = calibrate(blind, same, vessels, turning)
    weights = fitted.whole.model_copy(update={"cues": (fitted.whole.cues[0], 0, fitted.whole.cues[2])})
    return fitted.model_copy(update={"whole": weights, "disjoint": weights})


def calibrate(pairs: Comparison, same: NDArray[np.bool_], vessels: int, turning: Turning) -> Calibration:
    """Logistic regression with weights that cannot be negative."""
    terms = np.column_stack([SCALE * pairs.cues, SCALE * pairs.rarity, np.ones(len(same))])
    terms = np.hstack([terms * pairs.overlap[:, None], terms * (1 - pairs.overlap[:, None])])
    weight = np.where(same, 1 / same.sum(), TYPICAL_GALLERY / (~same).sum())
    # Platt's soft targets, counted in vessels: a handful cannot justify certainty, however well they separate.
    target = np.where(same, (vessels + 1) / (vessels + 2), 1 / (vessels * (vessels - 1) * 10 + 2))
    prior = -np.log(TYPICAL_GALLERY)

    def loss(values: Floats) -> tuple[float, Floats]:
        logits, apart = terms @ values + prior, np.subtract(*values.reshape(2, -1))
        value = weight @ (np.logaddexp(0, logits) - target * logits) + 1e-4 * apart @ apart
        return float(value), (weight * (expit(logits) - target)) @ terms + 2e-4 * np.concatenate([apart, -apart])

    bounds = [(1e-3, None)] * 3 + [(0, 2), (None, None)]
    fitted = minimize(loss, np.tile([0.5, 0.5, 0.1, 0, -8], 2), jac=True, method="L-BFGS-B", bounds=bounds * 2).x
    whole, disjoint = (
        Weights(cues=tuple(SCALE * end[:3]), rarity=SCALE * end[3], bias=end[4]) for end in fitted.reshape(2, -1)
    )
    return Calibration(whole=whole, disjoint=disjoint, turned=_turned(pairs, same, turning), turned_share=turning.share)


def _turned(pairs: Comparison, same: NDArray[np.bool_], turning: Turning) -> Weights:
    """Made-up passes never turn a vessel, so these weights cannot be learnt from them, and are given.

    Their bias can: over pairs of two vessels, any true likelihood ratio has a mean of one.
    """
    weights = Weights(cues=(turning.mcformer, 0, turning.trunk), bias=0)
    strangers = weights.log_ratio(pairs)[~same]
    return weights.model_copy(update={"bias": float(np.log(len(strangers)) - logsumexp(strangers))})
