"""Asks the scorer who a window shows. The daemon, the search by photograph and the shared gallery all ask here."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import inf

from edge.core.settings import IdentitySettings
from edge.identity.known import KnownVessels
from edge.identity.painted_names import SOUGHT_KEYS, PaintedNames
from edge.reid.embedder import Embedder
from edge.reid.known import Clues, Observed
from edge.reid.lettering import weigh_texts
from edge.reid.odds import Odds
from edge.reid.regression import LEAST_LIKENESS
from edge.reid.scorer import Appearance, Scorer
from edge.store.appearances import StoredAppearance, StoredLink
from edge.store.gallery import Gallery
from edge.store.vector_index import ObservationIndex
from edge.text.reading import Reading, likely_keys

MOST_SUGGESTED = 12  # by their painted text
STORED_LINKS = 3


@dataclass(frozen=True)
class Recognition:
    appearance: Appearance
    clues: Clues
    odds: Odds

    def was_expected(self, vessel_id: str) -> bool:
        """AIS or a mooring has made this vessel likelier than usual."""
        return self.clues.priors.get(vessel_id, -inf) > self.appearance.usual_prior


class Recogniser:
    """Any thread may use it, with a gallery on its own connection."""

    def __init__(self, embedder: Embedder, settings: IdentitySettings) -> None:
        self.settings = settings
        self.scorer = Scorer(embedder.manifest, settings, embedder.correlate)
        self.index = ObservationIndex(embedder.model_id)
        deciding = f"{embedder.model_id} {settings.completion} {embedder.manifest.model_dump_json()}"
        self.decider = hashlib.sha256(deciding.encode()).hexdigest()[:12]

    def known(self, gallery: Gallery) -> KnownVessels:
        return KnownVessels(gallery, self.index, self.settings)

    def recognise(
        self,
        gallery: Gallery,
        query: Observed,
        readings: Sequence[Reading],
        clues: Clues | None = None,
        further_clues: Callable[[Appearance], Clues] | None = None,
    ) -> Recognition:
        """`further_clues` gets what appearance alone says about the vessels that were compared."""
        sought = sorted(readings, key=lambda one: not one.is_registration)
        lettered = gallery.vessels.with_text(likely_keys(sought, SOUGHT_KEYS))[:MOST_SUGGESTED]
        clues = Clues(suggested=tuple(lettered)) | (clues or Clues())
        appearance = self.scorer.appearance(query, self.known(gallery), clues)
        if further_clues:
            clues |= further_clues(appearance)
        if readings:
            # Vessels that were excluded from the search still count for how common a word is.
            vessels = filter(
                None,
                map(
                    gallery.vessel,
                    dict.fromkeys([*appearance.compared, *appearance.neighbourhood.vessel_ids[:MOST_SUGGESTED]]),
                ),
            )
            painted = PaintedNames(gallery)
            texts = {
                one.id: painted.texts_of(one, query.track_id if one.id == query.vessel_id else None) for one in vessels
            }
            clues = replace(clues, texts=weigh_texts(readings, texts))
        return Recognition(appearance, clues, self.scorer.odds(appearance, clues))

    def by_appearance_alone(self, found: Recognition) -> StoredAppearance:
        appearance = found.appearance
        odds = self.scorer.odds_by_appearance(appearance, found.clues)
        is_match = odds.best >= self.settings.match_probability
        links = [
            StoredLink(vessel_id, appearance.compared[vessel_id][0].track_id, _rounded(appearance.terms[vessel_id]))
            for vessel_id in (one.vessel_id for one in odds.candidates[:STORED_LINKS])
            if is_match or appearance.terms[vessel_id]["likeness"] >= LEAST_LIKENESS
        ]
        return StoredAppearance(is_match, links)


def _rounded(terms: dict[str, float]) -> dict[str, float]:
    return {name: round(float(value), 3) for name, value in terms.items() if value}
