"""Says how likely a window is to show each known vessel. It is plain code over evidence, with no storage or clock."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from edge.inference.calibration import Calibration
from edge.reid.comparison import compare
from edge.reid.embeddings import Embeddings
from edge.reid.lettering import TextRatio
from edge.reid.look_alikes import AreTwo, always_two, discount, discounted, fleet_discount
from edge.reid.odds import Odds, posterior_odds, usual_prior


@dataclass(frozen=True)
class View:
    """One stored window of a vessel."""

    id: int
    vessel_id: str
    track_id: str
    embedding: Embeddings


@dataclass(frozen=True)
class Appearance:
    """What appearance alone says about each vessel that was compared."""

    log_ratios: dict[str, list[float]]  # a log likelihood ratio for each of the vessel's views
    undiscounted: dict[str, list[float]]  # the same, before allowing for look-alikes
    best_views: dict[str, View]


@dataclass(frozen=True)
class Evidence:
    """What is known about a passage beside its appearance. `|` combines the evidence of two sources."""

    excluded: frozenset[str] = frozenset()  # vessels that it cannot be
    suggested: tuple[str, ...] = ()  # vessels to compare it with, however different they look
    fleet_size: int = 0  # how many vessels are known
    priors: Mapping[str, float] = field(default_factory=dict)  # log odds against a stranger, in place of the usual
    texts: Mapping[str, TextRatio] = field(default_factory=dict)  # what the painted text says about each vessel

    def __or__(self, other: "Evidence") -> "Evidence":
        priors = {**self.priors, **other.priors}
        for vessel in self.priors.keys() & other.priors.keys():
            # Where both speak for the vessel, the stronger counts. Otherwise the more careful one does.
            both = self.priors[vessel], other.priors[vessel]
            priors[vessel] = max(both) if min(both) > 0 else min(both)
        return Evidence(
            self.excluded | other.excluded,
            self.suggested + other.suggested,
            max(self.fleet_size, other.fleet_size),
            priors,
            {**self.texts, **other.texts},
        )


@dataclass(frozen=True)
class Matcher:
    calibration: Calibration
    returning_share: float
    are_two: AreTwo = always_two

    def appearance(self, query: Embeddings, views: Sequence[View]) -> Appearance:
        if not views:
            return Appearance({}, {}, {})
        comparison = compare(query, Embeddings.joined([view.embedding for view in views]))[0]
        ratios = self.calibration.log_ratio(comparison).tolist()
        # Rarity lowers the ratio for a common kind of hull, and so would hide the look-alikes that are counted below.
        without_rarity = self.calibration.log_ratio(replace(comparison, rarity=np.zeros(len(views)))).tolist()
        by_vessel: dict[str, list[float]] = defaultdict(list)
        best_views = {}
        likeness = {}
        for view, ratio, plain_ratio in zip(views, ratios, without_rarity, strict=True):
            by_vessel[view.vessel_id].append(ratio)
            if ratio >= max(by_vessel[view.vessel_id]):
                best_views[view.vessel_id] = view
                likeness[view.vessel_id] = plain_ratio
        amount = discount(likeness, self.are_two) + fleet_discount(query)
        log_ratios = {vessel: discounted(each, amount) for vessel, each in by_vessel.items()}
        return Appearance(log_ratios, dict(by_vessel), best_views)

    def odds(self, appearance: Appearance, evidence: Evidence) -> Odds:
        # In a fleet the discount leaves many vessels equally likely. They keep this order, the most alike first.
        ranked = sorted(appearance.undiscounted, key=lambda vessel: -max(appearance.undiscounted[vessel]))
        log_ratios = {vessel: appearance.log_ratios[vessel] for vessel in ranked if vessel not in evidence.excluded}
        for vessel in log_ratios.keys() & evidence.texts.keys():
            text = evidence.texts[vessel]
            # The text's ceiling already allows for sister ships. The discount would do so a second time.
            ratios = appearance.undiscounted[vessel] if text.ceiling < np.inf else log_ratios[vessel]
            log_ratios[vessel] = list(map(text.with_appearance, ratios))
        return posterior_odds(log_ratios, evidence.fleet_size, self.returning_share, evidence.priors, self.are_two)

    def usual_prior(self, evidence: Evidence) -> float:
        """A vessel's log odds against a stranger, when nothing more is known about it."""
        return usual_prior(evidence.fleet_size, self.returning_share)
