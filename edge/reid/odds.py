"""From each vessel's odds against a stranger to probabilities, in a gallery that may not hold the vessel at all."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

AreTwo = Callable[[str, str], bool]  # whether two ids are surely two vessels

# Only this many ids are asked whether they may be one vessel, and only if both have these log odds.
LEADING = 4
LEAST_LOG_ODDS = -3


@dataclass(frozen=True)
class Candidate:
    vessel_id: str
    probability: float  # against the other vessels and a stranger. Two ids of one vessel can both be likely
    alone: float  # against a stranger only


@dataclass(frozen=True)
class Odds:
    candidates: list[Candidate]  # likeliest first
    stranger: float

    @property
    def best(self) -> float:
        return self.candidates[0].probability if self.candidates else 0

    @property
    def has_two_matches(self) -> bool:
        """Two ids are each likelier than not. They are one vessel, or two sisters that a person should look at."""
        return bool(self.candidates[1:]) and self.candidates[1].probability > 0.5


def posterior_odds(log_odds: Mapping[str, float], are_two: AreTwo) -> Odds:
    """Bayes' rule, in which a vessel competes with a stranger and with the ids that are surely other vessels.

    Any other id may be its own second one, and must not halve its probability. What such look-alikes say against it
    is in its log odds already.
    """
    ranked = sorted(log_odds, key=lambda vessel: -log_odds[vessel])
    leading = [one for one in ranked[:LEADING] if log_odds[one] >= LEAST_LOG_ODDS]

    def compete(first: str, second: str) -> bool:
        if first in leading and second in leading:
            return first == second or are_two(*sorted((first, second)))
        return first == second or log_odds[second] > log_odds[first]

    totals = [np.logaddexp.reduce([0, *(log_odds[other] for other in ranked if compete(one, other))]) for one in ranked]
    candidates = [
        Candidate(one, float(np.exp(log_odds[one] - total)), float(expit(log_odds[one])))
        for one, total in zip(ranked, totals, strict=True)
    ]
    candidates.sort(key=lambda one: -one.probability)
    return Odds(candidates, float(np.exp(-totals[0])) if totals else 1)
