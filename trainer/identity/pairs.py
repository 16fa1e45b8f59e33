"""Labelled pairs of windows to calibrate on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edge.core.pictures import Floats
from edge.reid.fusion import Comparison, compare
from trainer.identity.embedding import LabelledEmbeddings

MOST_WINDOWS = 900  # of each set of data
# Pairs are weighted as in a gallery of this size, so that the fit is best among the rare look-alikes.
TYPICAL_GALLERY = 200


@dataclass(frozen=True)
class LabelledPairs:
    comparison: Comparison
    same: NDArray[np.bool_]
    weight: Floats  # sums to 1 over the true pairs, and to TYPICAL_GALLERY over the rest
    vessels: int

    @classmethod
    def of(cls, held_out: LabelledEmbeddings) -> Self:
        """Every pair of windows once."""
        vessel = held_out.vessel
        passage = held_out.passage
        shuffle_keys = np.random.default_rng(0).random(len(vessel))
        place_in_vessel = np.lexsort((shuffle_keys, vessel)).argsort() - np.searchsorted(vessel, vessel)
        round_robin = np.argsort(place_in_vessel, kind="stable")
        chosen = round_robin[vessel[round_robin] < MOST_WINDOWS // 4][
            :MOST_WINDOWS
        ]  # a few windows each of many vessels
        vessel = vessel[chosen]
        passage = passage[chosen]
        embeddings = held_out.embeddings[chosen]
        same = vessel[:, None] == vessel
        # Two passes made from one photograph are too alike to learn from, where there are two photographs.
        one_photograph = same & (passage[:, None] == passage) & np.isin(vessel, vessel[passage > 0])
        kept = np.triu(~one_photograph, 1)
        # A vessel's pairs grow with the square of its windows, but its returns only with their number.
        weight = np.where(same, 1 / same.sum(1, keepdims=True), 1)[kept]
        return cls.weighted(compare(embeddings, embeddings, kept)[kept], same[kept], weight, len(set(vessel)))

    @classmethod
    def weighted(cls, comparison: Comparison, same: NDArray[np.bool_], weight: Floats, vessels: int) -> Self:
        totals = np.where(same, weight[same].sum(), weight[~same].sum() / TYPICAL_GALLERY)
        return cls(comparison, same, weight / totals, vessels)

    @classmethod
    def joined(cls, sets: list[Self], shares: list[int]) -> Self:
        """No pair spans two sets of data: a canal boat and a cruise ship are too easy to tell apart."""
        weight = np.concatenate([one.weight * share for one, share in zip(sets, shares, strict=True)])
        same = np.concatenate([one.same for one in sets])
        comparison = Comparison.joined([one.comparison for one in sets])
        return cls.weighted(comparison, same, weight, sum(one.vessels for one in sets))
