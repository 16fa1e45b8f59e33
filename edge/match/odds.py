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

    @property
    def best(self) -> float:
        return self.candidates[0].probability if self.candidates else 0


def usual_prior(gallery_size: int, returning_share: float) -> float:
    """One vessel's log odds against a stranger. The chance that a vessel is a returning one is spread over the whole
    gallery, so the same likeness counts for less among more vessels."""
    return float(np.log(returning_share / (1 - returning_share) / max(gallery_size, SMALLEST_FLEET)))


def weigh(
    log_ratios: dict[str, list[float]],
    gallery_size: int,
    returning_share: float,
    priors: dict[str, float] | None = None,
) -> Odds:
    """Bayes' rule over each vessel's views. `priors` replace the usual one, for vessels of which more is known."""
    prior = usual_prior(gallery_size, returning_share)
    log_odds = {
        vessel: (priors or {}).get(vessel, prior) + logsumexp(ratios) - np.log(len(ratios))
        for vessel, ratios in log_ratios.items()
    }
    total = logsumexp([0, *log_odds.values()])
    candidates = [
        Candidate(vessel, float(np.exp(value - total)), float(np.exp(value - np.logaddexp(0, value))))
        for vessel, value in sorted(log_odds.items(), key=lambda pair: -pair[1])
    ]
    return Odds(candidates, float(np.exp(-total)))
