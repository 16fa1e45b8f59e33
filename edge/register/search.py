"""Picks the gallery's views that are worth comparing with a window by every cue."""

import numpy as np

from edge.reid.embedder import Embedder
from edge.reid.embeddings import Embeddings
from edge.reid.matcher import Evidence, View
from edge.store.gallery import Gallery
from edge.store.view_index import ViewIndex

FINALIST_SHARE = 0.25  # of the shortlist, from each of its two rankings


class Search:
    """Any thread may use it, with a gallery on its own connection."""

    def __init__(self, index: ViewIndex, embedder: Embedder) -> None:
        self._index = index
        self._embedder = embedder

    def views(self, gallery: Gallery, query: Embeddings, evidence: Evidence) -> list[View]:
        """All views of the likeliest vessels, and of those that the evidence suggests.

        A vector search gives a shortlist, and global correlation ranks it a second time. The best of either ranking
        are taken. Correlation gives no evidence itself: its score for a pair changes with the rest of the list, and
        so cannot be calibrated.
        """
        length = self._embedder.manifest.shortlist
        shortlist = self._index.nearest(gallery, query.search_keys()[0], length, evidence.excluded)
        if len(shortlist) == length:
            correlated = self._embedder.correlate(query, Embeddings.joined([view.embedding for view in shortlist]))
            count = round(FINALIST_SHARE * length)
            shortlist = shortlist[:count] + [shortlist[place] for place in np.argsort(-correlated)[:count]]
        vessel_ids = dict.fromkeys([*(view.vessel_id for view in shortlist), *evidence.suggested])
        return [view for one in vessel_ids if one not in evidence.excluded for view in gallery.views.of_vessel(one)]
