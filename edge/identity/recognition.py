"""Asks the scorer who a window shows. The daemon, the search by photograph and the shared gallery all ask here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from edge.core.settings import IdentitySettings
from edge.identity.known import KnownVessels
from edge.identity.painted_names import SOUGHT_KEYS, PaintedNames
from edge.reid.embedder import Embedder
from edge.reid.lettering import weigh_texts
from edge.reid.odds import Odds
from edge.reid.scorer import Appearance, Clues, Observed, Scorer
from edge.store.gallery import Gallery
from edge.store.vector_index import ObservationIndex
from edge.text.reading import Reading, likely_keys

MOST_SUGGESTED = 12  # by their painted text


@dataclass(frozen=True)
class Recognition:
    appearance: Appearance
    by_appearance: Odds
    odds: Odds  # with the clues


class Recogniser:
    """Any thread may use it, with a gallery on its own connection."""

    def __init__(self, embedder: Embedder, settings: IdentitySettings) -> None:
        self.settings = settings
        self.scorer = Scorer(embedder.manifest, settings, embedder.correlate)
        self.index = ObservationIndex(embedder.model_id)
        self.shared_vessels = 0  # the size of the shared gallery, of which a node holds only a part

    def known(self, gallery: Gallery) -> KnownVessels:
        return KnownVessels(gallery, self.index, self.settings, self.shared_vessels)

    def recognise(
        self,
        gallery: Gallery,
        query: Observed,
        readings: Sequence[Reading],
        clues: Clues | None = None,
        further_clues: Callable[[Appearance, Odds], Clues] | None = None,
    ) -> Recognition:
        """`further_clues` gets what appearance alone says about the vessels that were compared."""
        sought = sorted(readings, key=lambda one: not one.is_registration)
        lettered = gallery.vessels.with_text(likely_keys(sought, SOUGHT_KEYS))[:MOST_SUGGESTED]
        clues = Clues(suggested=tuple(lettered)) | (clues or Clues())
        appearance = self.scorer.appearance(query, self.known(gallery), clues)
        by_appearance = self.scorer.odds(appearance, clues)
        if further_clues:
            clues |= further_clues(appearance, by_appearance)
        if readings:
            # Vessels that were excluded from the search still count for how common a word is.
            vessels = filter(None, map(gallery.vessel, dict.fromkeys([*appearance.best, *lettered])))
            painted = PaintedNames(gallery)
            texts = {
                one.id: painted.texts_of(one, query.track_id if one.id == query.vessel_id else None) for one in vessels
            }
            clues = replace(clues, texts=weigh_texts(readings, texts))
        return Recognition(appearance, by_appearance, self.scorer.odds(appearance, clues))
