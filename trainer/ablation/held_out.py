"""The test set of an ablation study: windows of vessels that no row was trained on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from edge.core.pictures import Floats
from trainer.data.catalogue import RecordedPassage
from trainer.evaluation.ranking import UNKNOWN_CAMERA, Integers, RankingLabels, rank
from trainer.identity.sample_source import SampleSource
from trainer.identity.windows import Window, fixed_windows

# Takes the indices of the query windows and of the gallery windows, and returns a score matrix for each method.
WindowScorer = Callable[[Integers, Integers], dict[str, Floats]]
Scores = dict[str, dict[str, float]]  # kind of query -> metric -> value


@dataclass(frozen=True)
class HeldOutSet:
    """The gallery holds the unchanged photographs. The queries are those, and synthetic partial views of them."""

    windows: list[Window]
    labels: RankingLabels
    gallery: Integers
    partial: Integers

    @classmethod
    def of(cls, samples: SampleSource, vessels: dict[str, list[RecordedPassage]]) -> Self:
        fixed = list(fixed_windows(samples, vessels))
        has_photographs = {one.vessel for one in fixed if one.source.kind == "given"}
        whole = [one for one in fixed if one.source.kind == ("given" if one.vessel in has_photographs else "whole")]
        partial_windows = [one for one in fixed if one.source.kind == "sliding"]
        whole_slides = [replace(one, first=0, count=len(one.source.placements)) for one in partial_windows]
        windows = whole + partial_windows + whole_slides
        # Use the source passage as the camera label. The same-camera rule then leaves out windows that were made from
        # the same photograph as the query.
        passage = [one.source.passage if one.vessel in has_photographs else UNKNOWN_CAMERA for one in windows]
        numbers = np.arange(len(windows))
        labels = RankingLabels(np.array([one.vessel for one in windows]), np.array(passage), numbers)
        return cls(windows, labels, numbers[: len(whole)], numbers[len(whole) :])

    def scores(self, score: WindowScorer) -> Scores:
        whole = self._ranked(score, self.gallery)
        partial = self._ranked(score, self.partial)
        return {"whole": whole.pop("single"), "partial": partial["single"], **whole}

    def _ranked(self, score: WindowScorer, queries: Integers) -> Scores:
        rankings = rank(
            lambda rows: score(queries[rows], self.gallery), self.labels[queries], self.labels[self.gallery]
        )
        return {name: {"map": one.mean_average_precision, "rank1": one.within(1)} for name, one in rankings.items()}
