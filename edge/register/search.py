"""Finds the gallery's likeliest vessels for a window."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.reid.embedder import Embedder
from edge.reid.embeddings import Embeddings
from edge.reid.fusion import Calibration, compare
from edge.reid.look_alikes import AreTwo, always_two, discount, discounted
from edge.store.gallery import Gallery
from edge.store.index import Index
from edge.store.views import View

FINALIST_SHARE = 0.25  # of the shortlist, from each of its two rankings

Ratios = dict[str, list[float]]  # for each vessel, the evidence of each of its views


@dataclass(frozen=True)
class Candidates:
    ratios: Ratios
    best_views: dict[str, View]


def findings_among(
    query: Embeddings, views: Sequence[View], calibration: Calibration, are_two: AreTwo = always_two
) -> Candidates:
    if not views:
        return Candidates({}, {})
    comparison = compare(query, Embeddings.joined([view.embedding for view in views]))[0]
    # Rarity already allows for a common kind of hull, and so would hide the very look-alikes that are sought.
    plain = calibration.log_ratio(replace(comparison, rarity=np.zeros(len(views))))
    ratios: Ratios = defaultdict(list)
    best_views, likeness = {}, {}
    for view, ratio, alike in zip(views, calibration.log_ratio(comparison).tolist(), plain.tolist(), strict=True):
        ratios[view.vessel_id].append(ratio)
        if ratio >= max(ratios[view.vessel_id]):
            best_views[view.vessel_id] = view
            likeness[view.vessel_id] = alike
    amount = discount(likeness, are_two)
    return Candidates({vessel: discounted(each, amount) for vessel, each in ratios.items()}, best_views)


class Search:
    """The daemon's index. It follows the gallery, whoever changes that; after a failed transaction it is stale."""

    def __init__(
        self, gallery: Gallery, embedder: Embedder, calibration: Calibration, are_two: AreTwo = always_two
    ) -> None:
        self._are_two = are_two
        self._gallery, self._embedder, self._calibration = gallery, embedder, calibration
        self._sql, self._index = gallery.sql, Index()
        with gallery.transaction():
            self._sql.execute("DELETE FROM changed_views")
        for view, key in self._sql.execute("SELECT id, search_key FROM views WHERE +model_id = ?", (gallery.model_id,)):
            self._index.add(view, np.frombuffer(key, "<f2"))

    def find(self, query: Embeddings, excluded: Collection[str] = (), suspects: Collection[str] = ()) -> Candidates:
        """A vector search gives a shortlist, and global correlation ranks it a second time. The best of either
        ranking, and the `suspects`, are compared part by part. Correlation picks finalists but gives no evidence:
        its score for a pair changes with the rest of the list, and so cannot be calibrated.
        """
        shortlist = self.nearest(query, self._embedder.manifest.shortlist, excluded)
        if len(shortlist) == self._embedder.manifest.shortlist:
            correlated = self._embedder.correlate(query, Embeddings.joined([view.embedding for view in shortlist]))
            count = round(FINALIST_SHARE * len(shortlist))
            shortlist = shortlist[:count] + [shortlist[place] for place in np.argsort(-correlated)[:count]]
        vessels = dict.fromkeys([*(view.vessel_id for view in shortlist), *suspects])
        views = [view for one in vessels if one not in excluded for view in self._gallery.views.of_vessel(one)]
        return findings_among(query, views, self._calibration, self._are_two)

    def nearest(self, query: Embeddings, count: int, excluded: Collection[str] = ()) -> list[View]:
        self._catch_up()
        query_of_views = "SELECT id FROM views WHERE vessel_id = ?"
        barred = {view for one in excluded for (view,) in self._sql.execute(query_of_views, (one,))}
        nearest = [one for one in self._index.nearest(query.search_keys()[0], count + len(barred)) if one not in barred]
        return list(filter(None, map(self._gallery.views.get, nearest[:count])))

    def _catch_up(self) -> None:
        with self._gallery.transaction():
            for (view,) in self._sql.execute("DELETE FROM changed_views RETURNING view_id").fetchall():
                self._index.remove(view)
                query = "SELECT search_key FROM views WHERE id = ? AND model_id = ?"
                for (key,) in self._sql.execute(query, (view, self._gallery.model_id)):
                    self._index.add(view, np.frombuffer(key, "<f2"))
