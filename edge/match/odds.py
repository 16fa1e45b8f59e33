"""From likelihood ratios to probabilities, in a gallery that may not hold the vessel at all."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

# However few vessels are known, the next may be any of many. Without this, the second would pass for the first.
SMALLEST_FLEET = 50


@dataclass(frozen=True)
class Candidate:
    vessel_id: str
    probability: float  # against every other candidate, and against a stranger
    alone: float  # against a stranger only


@dataclass(frozen=True)
class Odds:
    candidates: list[Candidate]  # likeliest first
    stranger: float


def weigh(log_ratios: dict[str, list[float]], gallery_size: int, returning_share: float) -> Odds:
    """Bayes' rule over each vessel's views. The chance that a vessel is a returning one is spread over the whole
    gallery, so the same likeness counts for less among more vessels."""
    prior = np.log(returning_share / (1 - returning_share) / max(gallery_size, SMALLEST_FLEET))
    log_odds = {vessel: prior + logsumexp(ratios) - np.log(len(ratios)) for vessel, ratios in log_ratios.items()}
    total = logsumexp([0, *log_odds.values()])
    candidates = [
        Candidate(vessel, float(np.exp(value - total)), float(np.exp(value - np.logaddexp(0, value))))
        for vessel, value in sorted(log_odds.items(), key=lambda pair: -pair[1])
    ]
    return Odds(candidates, float(np.exp(-total)))
