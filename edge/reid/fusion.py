"""Fuses the models' similarities into a calibrated likelihood ratio."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field

from edge.core.pictures import Floats
from edge.core.settings_file import Strict
from edge.reid.cues.components import Hulls, compare_hulls
from edge.reid.cues.patches import PatchGrids, match_patches
from edge.reid.embeddings import Embeddings

FORMAT_1_CUES = ("mcformer", "completion", "trunk")


@dataclass(frozen=True)
class Comparison:
    """All arrays have one shape, with an entry for each pair of windows."""

    cues: dict[str, Floats]  # similarities, by name. There is none for a cue that either side lacks
    overlap: Floats  # the share of the hull that both sides have seen
    rarity: Floats  # the mean of both sides'
    averaging: Floats  # 0 for two single pictures, and nearer 1 the more crops both windows hold

    def __getitem__(self, pairs: Any) -> Self:
        cues = {name: values[pairs] for name, values in self.cues.items()}
        return type(self)(cues, self.overlap[pairs], self.rarity[pairs], self.averaging[pairs])

    def without_completion(self) -> Self:
        """Neither that model's score, nor what it says of the overlap."""
        cues = {name: values for name, values in self.cues.items() if name != "completion"}
        return replace(self, cues=cues, overlap=np.ones_like(self.overlap))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        cues = {name: np.concatenate([one.cues[name] for one in parts]) for name in parts[0].cues}
        rest = zip(*((one.overlap, one.rarity, one.averaging) for one in parts), strict=True)
        return cls(cues, *map(np.concatenate, rest))


def compare(first: Embeddings, second: Embeddings, wanted: Any = None) -> Comparison:
    """Every window of `first` against every window of `second`.

    Matching patches takes a hundred times as long as the other cues. `wanted` [n, m] limits it to some of the pairs,
    and the rest get 0 from it.
    """
    completion, overlap = compare_hulls(*(Hulls(one.components, one.doubt, one.seen) for one in (first, second)))
    cues = {
        "mcformer": first.mcformer @ second.mcformer.T,
        "completion": completion,
        "trunk": first.trunk @ second.trunk.T,
    }
    if first.patches is not None and second.patches is not None:
        pairs = np.argwhere(np.ones_like(overlap) if wanted is None else wanted)
        grids = [PatchGrids(one.patches, one.patch_weights) for one in (first, second)]
        scores = np.zeros((2, *overlap.shape), np.float32)
        scores[:, *pairs.T] = match_patches(grids[0], grids[1], pairs)
        cues |= {"patches": scores[0], "patches_anywhere": scores[1]}
    averaging = [np.zeros(len(one)) if one.crops is None else 1 - 1 / one.crops for one in (first, second)]
    return Comparison(cues, overlap, _mean_of_pairs(first.rarity, second.rarity), _mean_of_pairs(*averaging))


def nearest_pairs(first: Embeddings, second: Embeddings, count: int) -> Any:
    """[n, m], for `compare`: each window of `first` with the `count` of `second` that a search would find."""
    likeness = first.search_keys() @ second.search_keys().T
    place = min(count, len(second))
    return likeness >= np.partition(likeness, -place, axis=1)[:, -place, None]


def _mean_of_pairs(first: Floats, second: Floats) -> Floats:
    return (first[:, None] + second) / 2


def _named(cues: Any) -> Any:
    return dict(zip(FORMAT_1_CUES, cues, strict=True)) if isinstance(cues, list | tuple) else cues


class Weights(Strict):
    """A cue that has no weight counts for nothing, and so does a missing one. Neither makes a match likelier."""

    cues: Annotated[dict[str, float], BeforeValidator(_named)]
    rarity: float = 0
    averaging: float = 0
    bias: float

    def log_ratio(self, comparison: Comparison) -> Floats:
        likeness = sum(self.cues.get(name, 0) * values for name, values in comparison.cues.items())
        return likeness + self.rarity * comparison.rarity + self.averaging * comparison.averaging + self.bias


class Calibration(Strict):
    """Weights for two whole views, and for two with nothing in common: any pair seen from one side lies between.

    A vessel that is seen from another side looks less like itself, and other cues tell that best.
    """

    whole: Weights
    disjoint: Weights
    turned: Weights | None = None
    turned_share: float = Field(0, ge=0, lt=1)

    def log_ratio(self, comparison: Comparison) -> Floats:
        """log p(these cues | one vessel) - log p(these cues | two vessels)."""
        whole, disjoint = (end.log_ratio(comparison) for end in (self.whole, self.disjoint))
        alike = np.asarray(comparison.overlap * whole + (1 - comparison.overlap) * disjoint)
        if not (self.turned and self.turned_share):
            return alike
        turned = self.turned.log_ratio(comparison) + np.log(self.turned_share)
        return np.asarray(np.logaddexp(alike + np.log(1 - self.turned_share), turned))

    def similarity(self, comparison: Comparison) -> Floats:
        """The same evidence on the scale of a cosine: that of two whole views that would be as convincing."""
        return (self.log_ratio(comparison) - self.whole.bias) / max(sum(self.whole.cues.values()), 1e-6)
