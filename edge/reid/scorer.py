"""Says how likely a passage is to show each known vessel. It is plain code, with no storage or clock."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from edge.core.pictures import Floats
from edge.core.settings import IdentitySettings
from edge.inference.manifest import IdentityManifest
from edge.reid import matcher
from edge.reid.embeddings import Embeddings
from edge.reid.lettering import TextRatio
from edge.reid.odds import Odds


@dataclass(frozen=True, eq=False)
class Observed:
    track_id: str
    vessel_id: str | None
    camera: str | None
    first_s: float
    last_s: float
    embedding: Embeddings
    neighbourhood: Floats | None = None
    is_view: bool = True


class Known(Protocol):
    def nearest(self, key: Floats, count: int) -> list[Observed]: ...
    def of_vessel(self, vessel_id: str) -> list[Observed]: ...
    def are_two(self, first_id: str, second_id: str) -> bool: ...
    def __len__(self) -> int: ...


@dataclass(frozen=True)
class Clues:
    excluded: frozenset[str] = frozenset()
    suggested: tuple[str, ...] = ()
    priors: Mapping[str, float] = field(default_factory=dict)
    texts: Mapping[str, TextRatio] = field(default_factory=dict)

    def __or__(self, other: "Clues") -> "Clues":
        priors = {**self.priors, **other.priors}
        for vessel in self.priors.keys() & other.priors.keys():
            both = self.priors[vessel], other.priors[vessel]
            priors[vessel] = max(both) if min(both) > 0 else min(both)
        return Clues(
            self.excluded | other.excluded, self.suggested + other.suggested, priors, {**self.texts, **other.texts}
        )


@dataclass(frozen=True)
class Appearance:
    best: dict[str, Observed]
    log_ratios: dict[str, list[float]]
    usual_prior: float
    neighbourhood: Floats
    inner: matcher.Appearance
    by: matcher.Matcher
    size: int


class Join(NamedTuple):
    first_id: str
    second_id: str
    probability: float


class Part(NamedTuple):
    vessel_id: str
    track_ids: list[str]
    probability: float


class Scorer:
    def __init__(
        self,
        manifest: IdentityManifest,
        settings: IdentitySettings,
        correlate: Callable[[Embeddings, Embeddings], Floats] | None = None,
    ) -> None:
        self._manifest = manifest
        self._settings = settings

    def appearance(self, query: Observed, known: Known, clues: Clues) -> Appearance:
        near = known.nearest(query.embedding.search_keys()[0], self._manifest.shortlist // 2)
        ids = dict.fromkeys([*(one.vessel_id for one in near if one.is_view), *clues.suggested])
        observed = {
            one.track_id: one
            for vessel_id in ids
            if vessel_id and vessel_id not in clues.excluded
            for one in [one for one in known.of_vessel(vessel_id) if one.is_view and one.track_id != query.track_id][:6]
        }
        views = [matcher.View(0, str(one.vessel_id), one.track_id, one.embedding) for one in observed.values()]
        calibration = self._manifest.calibration_for(self._settings.completion)
        by = matcher.Matcher(calibration, self._settings.returning_share, known.are_two)
        inner = by.appearance(query.embedding, views)
        best = {vessel: observed[view.track_id] for vessel, view in inner.best_views.items()}
        prior = by.usual_prior(matcher.Evidence(fleet_size=len(known)))
        return Appearance(best, inner.log_ratios, prior, np.zeros(1, np.float32), inner, by, len(known))

    def odds(self, appearance: Appearance, clues: Clues) -> Odds:
        evidence = matcher.Evidence(clues.excluded, clues.suggested, appearance.size, clues.priors, clues.texts)
        return appearance.by.odds(appearance.inner, evidence)

    def revisions(self, vessel_ids: Sequence[str], known: Known) -> list[Join | Part]:
        for query in known.of_vessel(vessel_ids[0])[:1]:
            odds = self.odds(self.appearance(query, known, Clues()), Clues())
            sure = [one for one in odds.candidates[:2] if one.alone >= self._settings.merge_probability]
            if len(sure) == 2:
                return [Join(sure[0].vessel_id, sure[1].vessel_id, sure[1].alone)]
        return []
