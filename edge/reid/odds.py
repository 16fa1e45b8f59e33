"""From likelihood ratios to probabilities, in a gallery that may not hold the vessel at all."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logsumexp

from edge.reid.look_alikes import AreTwo, always_two

# However few vessels are known, the next may be any of many. Without this, the second would pass for the first.
SMALLEST_FLEET = 50
# A vessel's views are averaged at this root of their ratios, so that one lucky view does not outvote the rest.
VIEW_ROOT = 3
# The log odds that the two likeliest ids are one vessel, beside what the track's likeness to each of them says.
TWO_IDS = -2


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


def usual_prior(gallery_size: int, returning_share: float) -> float:
    """One vessel's log odds against a stranger. The chance that a vessel is a returning one is spread over the whole
    gallery, so the same likeness counts for less among more vessels."""
    return float(np.log(returning_share / (1 - returning_share) / max(gallery_size, SMALLEST_FLEET)))


def posterior_odds(
    log_ratios: dict[str, list[float]],
    gallery_size: int,
    returning_share: float,
    priors: Mapping[str, float] | None = None,
    are_two: AreTwo = always_two,
) -> Odds:
    """Bayes' rule over each vessel's views. `priors` replace the usual one, for vessels of which more is known."""
    prior = usual_prior(gallery_size, returning_share)
    log_odds = {vessel: (priors or {}).get(vessel, prior) + _pooled(ratios) for vessel, ratios in log_ratios.items()}
    ranked = sorted(log_odds, key=lambda vessel: -log_odds[vessel])
    # A vessel that was enrolled twice must not halve its own probability. So "it is both" is a hypothesis too.
    pair = ranked[:2] if ranked[1:] and not are_two(*ranked[:2]) else []
    both = sum(log_odds[one] for one in pair) + TWO_IDS if pair else -np.inf
    total = logsumexp([0, both, *log_odds.values()])
    candidates = [
        Candidate(one, min(float(np.exp(value - total)), 1), float(expit(log_odds[one])))
        for one in ranked
        for value in [np.logaddexp(log_odds[one], both) if one in pair else log_odds[one]]
    ]
    return Odds(candidates, float(np.exp(-total)))


def _pooled(log_ratios: list[float]) -> float:
    return float(VIEW_ROOT * (logsumexp(np.divide(log_ratios, VIEW_ROOT)) - np.log(len(log_ratios))))
