"""The terms by which a bundle's decision weighs whether two groups of passages show one vessel.

A likeness means little until it is compared with its neighbourhood: a water taxi is more like any other taxi than a
work boat is like itself. The numbers here only define the terms. Their weights are fitted.
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from edge.reid.likeness import Pair

Question = Literal["matching", "joining", "parting"]

# A neighbourhood is the mean likeness to the other vessels' passages at these ranks.
RANKS = {"rival": range(1), "nearest": range(1, 4), "near": range(4, 12), "far": range(12, 32)}
UNLIKE = -3.0  # a passage with this likeness or less is no look-alike, and counts as much as none
DENSE = 9.0  # a neighbourhood beyond this, above `UNLIKE`, has a term of its own: it is a fleet
TWIN = 7.0  # so has a likeness beyond this: sisters reach it as often as returns do
# That a hull has few look-alikes says little until much traffic has passed. Between these counts, it says ever more.
FIRST_PASSAGES = 150
ENOUGH_PASSAGES = 3000
POOLING = 3.0  # likenesses are averaged at this root of their ratios, so that one lucky pair does not outvote the rest


def link_terms(
    question: Question,
    across: Sequence[Pair],
    within: Sequence[float],
    around: Sequence[float],
    around_other: Sequence[float],
    passages: int,
) -> dict[str, float]:
    """From the pairs `across` the groups, the likenesses `within` each, and those of other vessels to each side.

    `passages` is how many the gallery holds.
    """
    best = max(across)
    shares = [math.exp((one.likeness - best.likeness) / POOLING) for one in across]
    likeness = fmean([one.likeness for one in across], shares)
    mean = fmean(one.likeness for one in across)
    terms = crowding(around)
    return terms | {
        question: 1,
        "likeness": likeness,
        "twin": max(likeness - TWIN, 0),
        "spread": likeness - mean,
        "pairs": math.log(len(across)),
        "groups": bool(within),
        "gap": fmean(within) - mean if within else 0,  # two sisters are each more like themselves than like the other
        "dense": max(terms["near"] - DENSE, 0),
        "other_near": crowding(around_other)["near"],
        "watched": math.log(min(max(passages, FIRST_PASSAGES), ENOUGH_PASSAGES) / FIRST_PASSAGES),
        "overlap": best.overlap,
        "rarity": best.rarity,
        # The likeness of partial views is the calibration's, which has allowed for it already.
        "averaging": best.averaging * best.overlap**2,
    }


def crowding(likenesses: Sequence[float]) -> dict[str, float]:
    levels = sorted((one - UNLIKE for one in likenesses if one > UNLIKE), reverse=True)
    return {name: sum(levels[ranks.start : ranks.stop]) / len(ranks) for name, ranks in RANKS.items()}
