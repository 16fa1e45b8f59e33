"""How alike two windows are, for a close call.

The calibration tells a vessel from vessels at large, which livery and shape do well. Between look-alikes other cues
count, such as the pattern that is left without the livery, and the decision has weights of its own for them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge.core.pictures import Floats
from edge.inference.calibration import Comparison
from edge.inference.manifest import IdentityManifest
from edge.reid.comparison import compare
from edge.reid.embeddings import Embeddings
from edge.reid.known import Observed

REMEMBERED_PAIRS = 100_000


class Pair(NamedTuple):
    likeness: float
    log_ratio: float  # against vessels at large
    overlap: float  # these four are as in `Comparison`
    rarity: float
    averaging: float
    opposite: float


def likeness_terms(comparison: Comparison) -> dict[str, Floats]:
    return comparison.cues | {"opposite": comparison.opposite}


class Likenesses:
    """It remembers the pairs that it has lately compared, since a vessel's passages meet again at each return."""

    def __init__(self, manifest: IdentityManifest, completion: bool) -> None:
        self.calibration = manifest.calibration_for(completion)
        self._whole = manifest.decision.likeness
        self._pairs: dict[int, Pair] = {}

    def between(self, one: Observed, others: Sequence[Observed]) -> list[Pair]:
        if len(self._pairs) > REMEMBERED_PAIRS:
            self._pairs = {}  # not cleared, since another thread may be reading it
        pairs = self._pairs
        keys = [one.embedding.fingerprint + other.embedding.fingerprint for other in others]
        if missing := {key: other for key, other in zip(keys, others, strict=True) if key not in pairs}:
            pairs.update(zip(missing, self.of(self.compared(one, list(missing.values()))), strict=True))
        return [pairs[key] for key in keys]

    def within(self, group: Sequence[Observed]) -> list[float]:
        """The likeness of each two of them, in the order of SciPy's condensed distances."""
        return [pair.likeness for place, one in enumerate(group) for pair in self.between(one, group[place + 1 :])]

    def compared(self, one: Observed, others: Sequence[Observed]) -> Comparison:
        return compare(one.embedding, Embeddings.joined([other.embedding for other in others]))[0]

    def of(self, comparison: Comparison) -> list[Pair]:
        """The less of the hull both windows show, the more is left to the calibration, which knows partial views."""
        likenesses = log_ratios = self.calibration.log_ratio(comparison)
        if self._whole:
            likenesses = log_ratios + comparison.overlap**2 * (self._whole(likeness_terms(comparison)) - log_ratios)
        rest = comparison.overlap, comparison.rarity, comparison.averaging, comparison.opposite
        return list(map(Pair._make, np.column_stack([likenesses, log_ratios, *rest]).tolist()))
