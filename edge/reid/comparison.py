"""Compares windows by every cue."""

from typing import Any

import numpy as np

from edge.core.pictures import Floats
from edge.inference.calibration import Comparison
from edge.reid.cues.components import Hulls, compare_hulls
from edge.reid.cues.patches import PatchGrids, match_patches
from edge.reid.embeddings import Embeddings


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
        raw = (
            None if first.raw_patches is None or second.raw_patches is None else (first.raw_patches, second.raw_patches)
        )
        for name, values in match_patches(grids[0], grids[1], pairs, raw).items():
            cues[name] = np.zeros(overlap.shape, np.float32)
            cues[name][*pairs.T] = values
    opposite = cues.pop("opposite", np.zeros_like(overlap))
    averaging = [np.zeros(len(one)) if one.crops is None else 1 - 1 / one.crops for one in (first, second)]
    return Comparison(cues, overlap, _mean_of_pairs(first.rarity, second.rarity), _mean_of_pairs(*averaging), opposite)


def nearest_pairs(first: Embeddings, second: Embeddings, count: int) -> Any:
    """[n, m], for `compare`: each window of `first` with the `count` of `second` that a search would find."""
    likeness = first.search_keys() @ second.search_keys().T
    place = min(count, len(second))
    return likeness >= np.partition(likeness, -place, axis=1)[:, -place, None]


def _mean_of_pairs(first: Floats, second: Floats) -> Floats:
    return (first[:, None] + second) / 2
