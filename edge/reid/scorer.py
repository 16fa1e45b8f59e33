"""Says how likely a window is to show each known vessel. It is plain code, with no storage or clock."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from scipy.special import expit

from edge.core.pictures import Floats
from edge.core.settings import IdentitySettings
from edge.inference.calibration import Comparison
from edge.inference.manifest import IdentityManifest
from edge.reid.comparison import compare
from edge.reid.embeddings import Embeddings
from edge.reid.lettering import TextRatio
from edge.reid.look_alikes import AreTwo, discount, discounted, fleet_discount
from edge.reid.odds import Odds, posterior_odds, usual_prior

FINALIST_SHARE = 0.25  # of the shortlist, from each of its two rankings


@dataclass(frozen=True, eq=False)
class Observed:
    """One window of a passage or a photograph."""

    track_id: str
    vessel_id: str | None  # its present id
    embedding: Embeddings


class Known(Protocol):
    """The vessels to choose from: a node's gallery, or what a search of the shared one has found."""

    def __len__(self) -> int: ...

    def nearest(self, key: Floats, count: int, excluded: frozenset[str]) -> list[Observed]:
        """The views of all but the `excluded` vessels, by `Embeddings.search_keys`, the nearest first."""

    def views(self, vessel_id: str) -> list[Observed]: ...

    def are_two(self, first_id: str, second_id: str) -> bool:
        """People, AIS or paint say that these are two vessels, or they were in view together."""


@dataclass(frozen=True)
class Clues:
    """What is known about a passage beside its appearance. `|` combines the clues of two sources."""

    excluded: frozenset[str] = frozenset()  # vessels that it cannot be
    suggested: tuple[str, ...] = ()  # vessels to compare it with, however different they look
    priors: Mapping[str, float] = field(default_factory=dict)  # log odds against a stranger, in place of the usual
    texts: Mapping[str, TextRatio] = field(default_factory=dict)  # what the painted text says about each vessel

    def __or__(self, other: "Clues") -> "Clues":
        priors = {**self.priors, **other.priors}
        for vessel in self.priors.keys() & other.priors.keys():
            # Where both speak for the vessel, the stronger counts. Otherwise the more careful one does.
            both = self.priors[vessel], other.priors[vessel]
            priors[vessel] = max(both) if min(both) > 0 else min(both)
        return Clues(
            self.excluded | other.excluded, self.suggested + other.suggested, priors, {**self.texts, **other.texts}
        )


@dataclass(frozen=True)
class Appearance:
    """What appearance alone says about each vessel that was compared."""

    best: dict[str, Observed]  # its most alike view
    log_ratios: dict[str, list[float]]  # a log likelihood ratio for each of its views
    undiscounted: dict[str, list[float]]  # the same, before allowing for look-alikes
    gallery_size: int
    usual_prior: float  # a vessel's log odds against a stranger, when nothing more is known about it
    are_two: AreTwo


class Scorer:
    def __init__(
        self,
        manifest: IdentityManifest,
        settings: IdentitySettings,
        correlate: Callable[[Embeddings, Embeddings], Floats] | None = None,
    ) -> None:
        self._calibration = manifest.calibration_for(settings.completion)
        self._shortlist = manifest.shortlist
        self._returning_share = settings.returning_share
        self._correlate = correlate

    def log_ratios(self, pairs: Comparison) -> Floats:
        """For pairs of windows, each on its own."""
        return self._calibration.log_ratio(pairs)

    def probabilities(self, pairs: Comparison, gallery_size: int) -> Floats:
        """That each pair is one vessel, in a gallery of this size without look-alikes."""
        return np.asarray(expit(self.log_ratios(pairs) + usual_prior(gallery_size, self._returning_share)))

    def appearance(self, query: Observed, known: Known, clues: Clues) -> Appearance:
        """The slow part."""
        views = self._views(query, known, clues)
        by_vessel: dict[str, list[float]] = {}
        best = {}
        likeness = {}
        if views:
            pairs = compare(query.embedding, Embeddings.joined([view.embedding for view in views]))[0]
            # Rarity lowers the ratio for a common kind of hull, and so would hide the look-alikes counted below.
            without_rarity = self.log_ratios(replace(pairs, rarity=np.zeros(len(views)))).tolist()
            for view, ratio, plain_ratio in zip(views, self.log_ratios(pairs).tolist(), without_rarity, strict=True):
                vessel = str(view.vessel_id)
                by_vessel.setdefault(vessel, []).append(ratio)
                if ratio >= max(by_vessel[vessel]):
                    best[vessel] = view
                    likeness[vessel] = plain_ratio
        amount = discount(likeness, known.are_two) + fleet_discount(query.embedding)
        log_ratios = {vessel: discounted(each, amount) for vessel, each in by_vessel.items()}
        size = len(known)
        return Appearance(best, log_ratios, by_vessel, size, usual_prior(size, self._returning_share), known.are_two)

    def odds(self, appearance: Appearance, clues: Clues) -> Odds:
        """The cheap part, which adds the clues."""
        # In a fleet the discount leaves many vessels equally likely. They keep this order, the most alike first.
        ranked = sorted(appearance.undiscounted, key=lambda vessel: -max(appearance.undiscounted[vessel]))
        log_ratios = {vessel: appearance.log_ratios[vessel] for vessel in ranked if vessel not in clues.excluded}
        for vessel in log_ratios.keys() & clues.texts.keys():
            text = clues.texts[vessel]
            # The text's ceiling already allows for sister ships. The discount would do so a second time.
            ratios = appearance.undiscounted[vessel] if text.ceiling < np.inf else log_ratios[vessel]
            log_ratios[vessel] = list(map(text.with_appearance, ratios))
        size = appearance.gallery_size
        return posterior_odds(log_ratios, size, self._returning_share, clues.priors, appearance.are_two)

    def _views(self, query: Observed, known: Known, clues: Clues) -> list[Observed]:
        """All views of the likeliest vessels, and of those that the clues suggest.

        A vector search gives a shortlist, and global correlation ranks it a second time. The best of either ranking
        are taken. Correlation gives no odds itself: its score for a pair changes with the rest of the list, and so
        cannot be calibrated.
        """
        shortlist = known.nearest(query.embedding.search_keys()[0], self._shortlist, clues.excluded)
        if self._correlate and len(shortlist) == self._shortlist:
            correlated = self._correlate(query.embedding, Embeddings.joined([view.embedding for view in shortlist]))
            count = round(FINALIST_SHARE * self._shortlist)
            shortlist = shortlist[:count] + [shortlist[place] for place in np.argsort(-correlated)[:count]]
        vessel_ids = dict.fromkeys([*(view.vessel_id for view in shortlist), *clues.suggested])
        views = (view for one in vessel_ids if one and one not in clues.excluded for view in known.views(one))
        return [view for view in views if view.track_id != query.track_id]
