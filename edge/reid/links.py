"""The terms that a bundle's decision weighs: those of a pair of windows, and those of two groups of passages.

A likeness means little until it is compared with its neighbourhood: a water taxi is more like any other taxi than a
work boat is like itself. The numbers here only define the terms. Their weights are fitted.
"""

import math

import numpy as np

from edge.core.pictures import Floats
from edge.inference.calibration import Calibration, Comparison

CUES = ("trunk", "patches", "patches_anywhere", "alignment", "detail")
PAIR_TERMS = ("log_ratio", "opposite", "rarity", "overlap", "averaging", *CUES)

# A neighbourhood is the mean likeness to the other vessels' passages at these ranks. The very nearest is left out,
# since it is often the vessel itself under a second id.
RANKS = {"nearest": slice(1, 4), "near": slice(4, 12), "far": slice(12, 40)}
NEIGHBOURS = max(ranks.stop for ranks in RANKS.values())
UNLIKE = -3.0  # a passage with this log ratio or less is no look-alike, and counts as much as none
DENSE = 9.0  # a neighbourhood beyond this, above `UNLIKE`, has a term of its own: it is a fleet
COMMON = -0.03  # and so has a rarity below this
POOLING = 3.0  # likenesses are averaged at this root of their ratios, so that one lucky pair does not outvote the rest


def pair_terms(comparison: Comparison, calibration: Calibration) -> Floats:
    """[n, PAIR_TERMS]. The cues count as far as both windows show the same stretch of hull."""
    cues = [comparison.overlap * comparison.cues.get(name, 0) for name in CUES]
    rest = comparison.opposite, comparison.rarity, comparison.overlap, comparison.averaging
    return np.column_stack([calibration.log_ratio(comparison), *rest, *cues]).astype(np.float32)


def neighbourhood_of(likenesses: Floats) -> Floats:
    """[RANKS], from a passage's likenesses to other vessels, the highest first. It is 0 without look-alikes."""
    levels = np.zeros(NEIGHBOURS, np.float32)
    levels[: len(likenesses)] = np.maximum(likenesses[:NEIGHBOURS] - UNLIKE, 0)
    return np.array([levels[ranks].sum() / (ranks.stop - ranks.start) for ranks in RANKS.values()], np.float32)


def link_terms(pairs: Floats, likenesses: Floats, neighbourhood: Floats) -> dict[str, float]:
    """For all `pairs` [n, PAIR_TERMS] between two groups: their pooled terms, and those of the neighbourhood."""
    shares = np.exp((likenesses - likenesses.max()) / POOLING)
    shares /= shares.sum()
    terms = dict(zip(PAIR_TERMS, (shares @ pairs).tolist(), strict=True))
    terms |= dict(zip(RANKS, neighbourhood.tolist(), strict=True))
    likeness = float(shares @ likenesses)
    dense = max(terms["near"] - DENSE, 0)
    return terms | {
        "likeness": likeness,
        "spread": likeness - float(likenesses.mean()),
        "pairs": math.log(len(likenesses)),
        "dense": dense,
        "dense_likeness": dense * max(likeness - DENSE, 0),  # within a fleet, being more alike says less
        "common": max(COMMON - terms["rarity"], 0),
    }
