"""Weighs a likeness against the site's own look-alikes.

The calibration compares a pair with vessels at large. Where the gallery holds several other vessels that are nearly as
alike, the likeness only says that this is one of a fleet, and a sister that has not passed yet would match as well.
The constants were chosen on held-out canal boats and water buses.
"""

from collections.abc import Callable

import numpy as np

from edge.reid.embeddings import Embeddings

AreTwo = Callable[[str, str], bool]  # whether two ids are surely two vessels

COUNTED = 2  # look-alikes
ORDINARY = 4.5  # the log ratio that look-alikes reach among vessels that are not sisters
CAUTION = 3  # what is taken off the evidence, for each unit that they reach beyond that
# Two sisters are not yet a fleet, and the choice between them should go to review. So the runner-up counts for no more
# than this beyond the next look-alike.
LONE_SISTER = 2
# A bundle's cohort shows a fleet before the gallery does. Sisters fit each other in every detail, so without this the
# first one would take in the others, and the gallery would never hold enough of them.
FLEET_RARITY = -0.05
FLEET_CAUTION = 20  # what is taken off the evidence, for each unit of rarity below that
KNOWN_FLEET = 0.5  # half way from an ordinary hull to the sister ships that the bundle was trained on


def discount(likeness: dict[str, float], are_two: AreTwo) -> float:
    """`likeness` is each vessel's best log ratio. The runner-up may be the best one's second id, unless it cannot."""
    ranked = sorted(likeness, key=lambda vessel: -likeness[vessel])
    excess = [max(likeness[one] - ORDINARY, 0) for one in ranked[2:]]
    if ranked[1:] and are_two(*ranked[:2]):
        runner_up = max(likeness[ranked[1]] - ORDINARY, 0)
        excess.insert(0, min(runner_up, max(excess, default=0) + LONE_SISTER))
    return CAUTION * sum(excess[:COUNTED]) / COUNTED


def fleet_discount(query: Embeddings) -> float:
    """For one window. In a class whose sisters the bundle could not tell apart, a likeness counts for nothing."""
    if query.fleet is not None and query.fleet[0] > KNOWN_FLEET:
        return np.inf
    return FLEET_CAUTION * max(FLEET_RARITY - float(query.rarity[0]), 0)


def discounted(log_ratios: list[float], amount: float) -> list[float]:
    """Look-alikes can make a likeness worthless, but they do not turn it into evidence against."""
    return np.maximum(np.subtract(log_ratios, amount), np.minimum(log_ratios, 0)).tolist()


def always_two(_first: str, _second: str) -> bool:
    """The careful answer, for a caller that cannot tell."""
    return True
