"""Retrieval metrics. Queries are scored in chunks, so that the full score matrix is never in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from edge.core.pictures import Floats

Integers = NDArray[np.int64]
# Takes a slice of the queries. Returns, for each method, their scores against the whole gallery.
Scorer = Callable[[slice], dict[str, Floats]]

CHUNK_ENTRIES = 1 << 21
FALSE_MATCH_RATES = (1e-2, 1e-3, 1e-4)
SCORE_EDGES = np.linspace(-2, 2, 1 << 14, endpoint=False)  # scores are on the scale of a cosine
UNKNOWN_CAMERA = -1


@dataclass(frozen=True)
class RankingLabels:
    vessel: Integers
    camera: Integers
    item: Integers  # an id for each picture, to recognise a query that is also in the gallery

    def __len__(self) -> int:
        return len(self.vessel)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.vessel[rows], self.camera[rows], self.item[rows])

    def too_easy_for(self, query: Self) -> NDArray[np.bool_]:
        """The gallery items to ignore, by the standard rule: those of the query's vessel on the query's camera."""
        same_camera = (self.camera == query.camera) & (query.camera != UNKNOWN_CAMERA)
        return np.asarray((self.vessel == query.vessel) & (same_camera | (self.item == query.item)))


class Ranking:
    """Collects one method's results. Where scores are equal, the wrong match ranks first."""

    def __init__(self) -> None:
        self._precisions: list[float] = []
        self._first_hits: list[int] = []
        # Histograms of the scores of true and of false pairs.
        self.true_scores = np.zeros(len(SCORE_EDGES), np.int64)
        self.false_scores = np.zeros(len(SCORE_EDGES), np.int64)

    def add(self, scores: Floats, queries: RankingLabels, gallery: RankingLabels) -> None:
        for query, row in enumerate(scores):
            same = gallery.vessel == queries.vessel[query]
            too_easy = gallery.too_easy_for(queries[query])
            true = np.sort(row[same & ~too_easy])[::-1]
            false = np.sort(row[~same])
            self.true_scores += _histogram(true)
            self.false_scores += _histogram(false)
            if len(true):
                hits = np.arange(1, len(true) + 1)
                ranks = hits + len(false) - np.searchsorted(false, true)
                self._precisions.append(float((hits / ranks).mean()))
                self._first_hits.append(int(ranks[0]))

    def __len__(self) -> int:
        """The number of queries whose vessel is in the gallery."""
        return len(self._first_hits)

    @property
    def mean_average_precision(self) -> float:
        return float(np.mean(self._precisions))

    def within(self, rank: int) -> float:
        """The share of queries with a true match at this rank or better: one point of the CMC curve."""
        return float(np.mean(np.array(self._first_hits) <= rank))

    def true_match_rate(self, false_match_rate: float) -> float | None:
        """The share of true pairs accepted at this false-match rate. None if there are too few false pairs to tell."""
        true, false = (np.append(counts[::-1].cumsum()[::-1], 0) for counts in (self.true_scores, self.false_scores))
        allowed = false_match_rate * false[0]
        return float(true[np.argmax(false <= allowed)] / true[0]) if allowed >= 1 else None

    def metrics(self) -> dict[str, float | None]:
        ranks = {f"rank{rank}": self.within(rank) for rank in (1, 5, 10)}
        rates = {f"true_at_{rate:g}_false": self.true_match_rate(rate) for rate in FALSE_MATCH_RATES}
        return {"map": self.mean_average_precision, **ranks, **rates}


def rank(score: Scorer, queries: RankingLabels, gallery: RankingLabels) -> dict[str, Ranking]:
    rankings: dict[str, Ranking] = {}
    for rows in tqdm(list(_chunks(len(queries), len(gallery))), "ranking", delay=2):
        for method, scores in score(rows).items():
            rankings.setdefault(method, Ranking()).add(scores, queries[rows], gallery)
    return rankings


def _chunks(queries: int, gallery: int) -> Iterator[slice]:
    step = max(CHUNK_ENTRIES // gallery, 32)
    return (slice(first, first + step) for first in range(0, queries, step))


def _histogram(scores: Floats) -> Integers:
    bins = ((scores - SCORE_EDGES[0]) / float(SCORE_EDGES[1] - SCORE_EDGES[0])).clip(0, len(SCORE_EDGES) - 1)
    return np.bincount(bins.astype(np.int64), minlength=len(SCORE_EDGES))
