"""Counts how often appearance was right, and says how far the true shares may be from the counted ones."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from typing import Literal, NamedTuple, Self

from edge.core.pictures import Floats

LEAST_GAIN = 2  # in standard errors over the vessels
Z = 1.96  # ranges hold the true share 95 times in 100

Outcome = Literal["recognised", "wrong", "unchecked", "unmatched"]  # unchecked: matched to a vessel without a label
Range = tuple[float, float]


class Checked(NamedTuple):
    vessel: str
    is_return: bool
    outcome: Outcome


@dataclass(frozen=True)
class Tally:
    vessels: int  # that returned
    returns: int
    recognised: int
    wrong: int  # also of first passages
    unchecked: int
    recall: Range | None
    precision: Range | None

    @classmethod
    def of(cls, passages: Sequence[Checked]) -> Self:
        """A match that cannot be checked widens both ranges, since it may be right or wrong."""
        returns = [one for one in passages if one.is_return]
        matches = [one for one in passages if one.outcome != "unmatched"]
        counts = Counter(one.outcome for one in matches)
        recognised, wrong, unchecked = counts["recognised"], counts["wrong"], counts["unchecked"]
        vessels = len({one.vessel for one in returns})
        return cls(vessels, len(returns), recognised, wrong, unchecked, _share_right(returns), _share_right(matches))


def is_clear_gain(gains: Floats) -> bool:
    """From each vessel's gain, since the passages of one are not independent."""
    return len(gains) > 1 and bool(gains.mean() > LEAST_GAIN * gains.std(ddof=1) / len(gains) ** 0.5)


def _share_right(passages: Sequence[Checked]) -> Range | None:
    if not passages:
        return None
    low, _ = _wilson([(one.vessel, one.outcome == "recognised") for one in passages])
    _, high = _wilson([(one.vessel, one.outcome in ("recognised", "unchecked")) for one in passages])
    return round(low, 3), round(high, 3)


def _wilson(trials: Sequence[tuple[str, bool]]) -> Range:
    """One vessel's passages succeed and fail together, so they count as fewer, by the spread between vessels."""
    share = sum(success for _, success in trials) / len(trials)
    deviations: dict[str, float] = defaultdict(float)
    for vessel, success in trials:
        deviations[vessel] += (success - share) / len(trials)
    vessels = len(deviations)
    variance = sum(one**2 for one in deviations.values()) * vessels / max(vessels - 1, 1)
    count = min(share * (1 - share) / variance, len(trials)) if variance > 1e-12 else vessels
    middle = share + Z**2 / (2 * count)
    margin = Z * sqrt(share * (1 - share) / count + Z**2 / (4 * count**2))
    return max((middle - margin) / (1 + Z**2 / count), 0), min((middle + margin) / (1 + Z**2 / count), 1)
