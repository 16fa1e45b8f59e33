"""Fits the weights that fuse the cues into a calibrated log-likelihood ratio, on held-out vessels."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

from edge.core.pictures import Floats
from edge.inference.calibration import Calibration, Weights
from trainer.identity.pairs import TYPICAL_GALLERY, LabelledPairs
from trainer.recipes.identity import Turning

SCALE = 20  # multiplies the cues, so that the optimiser works with weights near one
# Cues that still work when a vessel is seen from another side. The others compare equal places on two hulls.
TURNED_CUES = ("mcformer", "trunk", "patches_anywhere")
MAX_RARITY_WEIGHT = 2
# Standard deviations of the prior on the scaled weights: without an earlier calibration, and with one.
FRESH_STD = 5
WARM_START_STD = 0.3
BIAS_STD_FACTOR = 5  # the prior on a bias is this many times wider
# Pulls the weights for whole views and for disjoint views together, which matters when there are few pairs.
COUPLING_PENALTY = 1e-4


def calibrate(pairs: LabelledPairs, turning: Turning, earlier: Calibration | None = None) -> Calibration:
    """Fit `Calibration.log_ratio` by logistic regression. No cue may get a negative weight.

    Three rows of weights are fitted together: for views that overlap wholly, for disjoint views, and for a vessel
    that is seen from another side ("turned").
    """
    comparison = pairs.comparison
    same = pairs.same
    cues = list(comparison.cues)
    measured = SCALE * np.column_stack([*comparison.cues.values(), comparison.rarity, comparison.averaging / SCALE])
    centre = np.append(np.average(measured[same], 0, pairs.weight[same]), 0)
    terms = np.column_stack([measured, np.ones(len(same))]) - centre
    scales = np.array([SCALE] * (len(cues) + 1) + [1, 1])

    def as_row(weights: Weights) -> Floats:
        row = [*(weights.cues.get(cue, 0) for cue in cues), weights.rarity, weights.averaging, weights.bias] / scales
        return np.append(row[:-1], row[-1] + row @ centre)

    def as_weights(row: Floats) -> Weights:
        *of_cues, rarity, averaging, _ = (row * scales).tolist()
        named = {cue: weight for cue, weight in zip(cues, of_cues, strict=True) if weight}
        return Weights(cues=named, rarity=rarity, averaging=averaging, bias=row[-1] - row @ centre)

    default_start = np.array([0.3] * len(cues) + [0, 0, 6])
    start = np.array([default_start, default_start, as_row(_turned_weights_of_recipe(pairs, turning))])
    spread = np.array([[FRESH_STD], [FRESH_STD], [FRESH_STD if turning.learn else 0.01]]) * np.ones_like(start)
    if earlier:
        known = [earlier.whole, earlier.disjoint]
        # Turned weights that the recipe sets explicitly take priority over the earlier calibration.
        if earlier.turned and not turning.model_fields_set & {"mcformer", "trunk"}:
            known.append(earlier.turned)
        start[: len(known)] = list(map(as_row, known))
        spread[: len(known)] = WARM_START_STD
    spread[:, -1] *= BIAS_STD_FACTOR
    regularisation = 1 / (spread**2 * pairs.vessels)
    # Use Platt's soft targets, counted in vessels and not in pairs, so that a few vessels cannot give certainty.
    vessels = pairs.vessels
    target = np.where(same, (vessels + 1) / (vessels + 2), 1 / (vessels * (vessels - 1) * 10 + 2))
    shares = np.log([1 - turning.share, max(turning.share, 1e-30)])
    overlap_shares = np.stack([comparison.overlap, 1 - comparison.overlap])

    def loss(values: Floats) -> tuple[float, Floats]:
        rows = values.reshape(start.shape)
        scores = rows @ terms.T
        same_side_score = (overlap_shares * scores[:2]).sum(0) + shares[0]
        turned = scores[2] + shares[1]
        logits = np.logaddexp(same_side_score, turned) - np.log(TYPICAL_GALLERY)
        error = pairs.weight * (expit(logits) - target)
        same_side_share = expit(same_side_score - turned)
        difference = rows[0] - rows[1]
        value = pairs.weight @ (np.logaddexp(0, logits) - target * logits)
        value += (regularisation * (rows - start) ** 2).sum() / 2 + COUPLING_PENALTY * difference @ difference
        gradient = (
            np.vstack([overlap_shares * same_side_share, 1 - same_side_share]) * error
        ) @ terms + regularisation * (rows - start)
        gradient += 2 * COUPLING_PENALTY * np.outer([1, -1, 0], difference)
        return float(value), gradient.ravel()

    rest = [(0, MAX_RARITY_WEIGHT), (None, None), (None, None)]
    same_side = [(0, None)] * len(cues) + rest
    other_side = [(0, None if cue in TURNED_CUES else 0) for cue in cues] + rest
    fitted = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", bounds=same_side * 2 + other_side).x
    whole, disjoint, turned = map(as_weights, fitted.reshape(start.shape))
    return Calibration(whole=whole, disjoint=disjoint, turned=turned, turned_share=turning.share)


def calibrate_without_completion(
    pairs: LabelledPairs, turning: Turning, earlier: Calibration | None = None
) -> Calibration:
    """Calibrate without the completion cue. This is the baseline that completion is measured against."""
    fitted = calibrate(replace(pairs, comparison=pairs.comparison.without_completion()), turning, earlier)
    return fitted.model_copy(update={"disjoint": fitted.whole})


def _turned_weights_of_recipe(pairs: LabelledPairs, turning: Turning) -> Weights:
    """The recipe's weights for a vessel that is seen from another side. Synthetic passages cannot teach these.

    The bias is set so that the likelihood ratio has a mean of one over pairs of different vessels, as a true
    likelihood ratio must.
    """
    weights = Weights(cues={"mcformer": turning.mcformer, "trunk": turning.trunk}, bias=0)
    strangers = weights.log_ratio(pairs.comparison)[~pairs.same]
    return weights.model_copy(update={"bias": float(np.log(len(strangers)) - logsumexp(strangers))})
