"""What every row of a study is measured on: windows of vessels that it was not trained on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from edge.core.pictures import Floats
from trainer.data.catalogue import Sighting
from trainer.evaluation.ranking import UNKNOWN_CAMERA, Integers, Labels, rank
from trainer.identity.stock import Stock
from trainer.identity.windows import Window, survey

Scorer = Callable[[Integers, Integers], dict[str, Floats]]  # of some windows against some others, by method
Scores = dict[str, dict[str, float]]  # by the kind of query, by metric


@dataclass(frozen=True)
class Test:
    """The gallery is the photographs as they are. Each is a query, and so is each made-up pass along a hull."""

    windows: list[Window]
    labels: Labels
    gallery: Integers
    partial: Integers

    @classmethod
    def of(cls, stock: Stock, vessels: dict[str, list[Sighting]]) -> Self:
        surveyed = list(survey(stock, vessels))
        has_photographs = {one.vessel for one in surveyed if one.source.kind == "given"}
        whole = [one for one in surveyed if one.source.kind == ("given" if one.vessel in has_photographs else "whole")]
        stretches = [one for one in surveyed if one.source.kind == "sliding"]
        entire = [replace(one, first=0, count=len(one.source.placements)) for one in stretches]
        windows = whole + stretches + entire
        # With its sighting as its camera, a window is not ranked against others made from the same photograph.
        sighting = [one.source.sighting if one.vessel in has_photographs else UNKNOWN_CAMERA for one in windows]
        numbers = np.arange(len(windows))
        labels = Labels(np.array([one.vessel for one in windows]), np.array(sighting), numbers)
        return cls(windows, labels, numbers[: len(whole)], numbers[len(whole) :])

    def scores(self, score: Scorer) -> Scores:
        whole, partial = self._ranked(score, self.gallery), self._ranked(score, self.partial)
        return {"whole": whole.pop("single"), "partial": partial["single"], **whole}

    def _ranked(self, score: Scorer, queries: Integers) -> Scores:
        rankings = rank(
            lambda rows: score(queries[rows], self.gallery), self.labels[queries], self.labels[self.gallery]
        )
        return {name: {"map": one.mean_average_precision, "rank1": one.within(1)} for name, one in rankings.items()}
