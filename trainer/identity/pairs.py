"""Labelled pairs of windows to calibrate on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edge.core.pictures import Floats
from edge.inference.calibration import Comparison
from edge.reid.comparison import compare, nearest_pairs
from trainer.identity.embedding import LabelledEmbeddings

MOST_WINDOWS = 600  # from each data set
# Each window is paired with its nearest. The other pairs are easy, and a share of them stands for all.
CLOSE_PAIRS = 48
DRAWN_SHARE = 0.05
# False pairs outweigh true ones as in a gallery of this size. The fit is then most accurate for look-alikes.
TYPICAL_GALLERY = 200


@dataclass(frozen=True)
class LabelledPairs:
    comparison: Comparison
    same: NDArray[np.bool_]
    weight: Floats  # sums to 1 over the true pairs, and to TYPICAL_GALLERY over the rest
    vessels: int

    @classmethod
    def of(cls, held_out: LabelledEmbeddings) -> Self:
        """Pair every two windows once. `held_out` must be ordered by vessel."""
        vessel = held_out.vessel
        passage = held_out.passage
        shuffle_keys = np.random.default_rng(0).random(len(vessel))
        place_in_vessel = np.lexsort((shuffle_keys, vessel)).argsort() - np.searchsorted(vessel, vessel)
        # Take the vessels' windows in rotation, so that the limit keeps a few windows each of many vessels.
        round_robin = np.argsort(place_in_vessel, kind="stable")
        chosen = round_robin[vessel[round_robin] < MOST_WINDOWS // 4][:MOST_WINDOWS]
        vessel = vessel[chosen]
        passage = passage[chosen]
        embeddings = held_out.embeddings[chosen]
        same = vessel[:, None] == vessel
        # Two samples of one photograph are too alike. Leave such pairs out if the vessel has other photographs.
        one_photograph = same & (passage[:, None] == passage) & np.isin(vessel, vessel[passage > 0])
        is_close = same | nearest_pairs(embeddings, embeddings, CLOSE_PAIRS)
        is_close |= is_close.T
        is_drawn = np.random.default_rng(0).random(same.shape) < DRAWN_SHARE
        kept = np.triu(~one_photograph & (is_close | is_drawn), 1)
        # The number of a vessel's pairs is the square of its windows. Weight them to count in proportion to the
        # windows.
        weight = np.where(same, 1 / same.sum(1, keepdims=True), np.where(is_close, 1, 1 / DRAWN_SHARE))[kept]
        return cls.weighted(compare(embeddings, embeddings, kept)[kept], same[kept], weight, len(set(vessel)))

    @classmethod
    def weighted(cls, comparison: Comparison, same: NDArray[np.bool_], weight: Floats, vessels: int) -> Self:
        totals = np.where(same, weight[same].sum(), weight[~same].sum() / TYPICAL_GALLERY)
        return cls(comparison, same, weight / totals, vessels)

    @classmethod
    def joined(cls, sets: list[Self], shares: list[int]) -> Self:
        """Join the pairs of several data sets, weighted by `shares`.

        No pair mixes two sets, because a canal boat and a cruise ship are too easy to tell apart.
        """
        weight = np.concatenate([one.weight * share for one, share in zip(sets, shares, strict=True)])
        same = np.concatenate([one.same for one in sets])
        comparison = Comparison.joined([one.comparison for one in sets])
        return cls.weighted(comparison, same, weight, sum(one.vessels for one in sets))
