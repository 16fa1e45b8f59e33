"""The identity models' outputs for windows. The field names are part of the stored format."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from edge.core.pictures import Floats

REDUCED_SIZE = 256
KEY_BANDS = 4


@dataclass(frozen=True, eq=False)
class Embeddings:
    """One row for each of n windows. Embeddings have unit length. What a bundle does not give is None."""

    mcformer: Floats  # [n, d]
    tokens: Floats  # [n, 1 + parts, d]: MCFormer's class and part tokens, from before global correlation
    trunk: Floats  # [n, d]: the trunk's class token, which no loss reads
    components: Floats  # [n, C, d]: the completed hull, left to right
    doubt: Floats  # [n, C]: each component's uncertainty, which grows with the posterior's variance
    seen: Floats  # [n, C]: how surely each component was in view
    rarity: Floats  # [n]: above zero for a hull that has fewer look-alikes than most
    patches: Floats | None = None  # [n, rows, columns, d]: the hull from end to end
    patch_weights: Floats | None = None  # [n, rows, columns]
    crops: Floats | None = None  # [n]: how many different crops the window holds
    # [n, rows, columns, d]: the same patches as the trunk gives them. They show light and distance more than identity.
    raw_patches: Floats | None = None
    fleet: Floats | None = None  # [n]: some bundles give it, but nothing weighs it

    def __len__(self) -> int:
        return len(self.mcformer)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(**{name: array[rows] for name, array in self.arrays().items()})

    def arrays(self) -> dict[str, Floats]:
        return {field.name: array for field in fields(self) if (array := getattr(self, field.name)) is not None}

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        each = [one.arrays() for one in parts]
        shared = set(each[0]).intersection(*each)
        return cls(**{name: np.concatenate([one[name] for one in each]) for name in shared})

    @cached_property
    def search_key(self) -> Floats:
        """That of the first window."""
        return np.asarray(self.search_keys()[0])

    @cached_property
    def fingerprint(self) -> int:
        """The same for the same windows, also once they have been stored in 16 bits."""
        stored = np.hstack([self.mcformer, self.trunk], dtype=np.float16)
        return int.from_bytes(hashlib.sha256(stored.tobytes()).digest()[:12])

    def search_keys(self) -> Floats:
        """[n, d]: all cues in one vector that does not depend on the vessel's direction."""
        hull = (self.components / self.doubt[..., None]).sum(1)
        # Reduce to 256 dimensions by summing blocks, which roughly preserves cosine similarity.
        padded = np.pad(self.trunk, ((0, 0), (0, -self.trunk.shape[1] % REDUCED_SIZE)))
        cues = [self.mcformer, hull, padded.reshape(len(self), -1, REDUCED_SIZE).sum(1)]
        if self.patches is not None and self.patch_weights is not None:
            rows = (self.patches * self.patch_weights[..., None]).sum(2)
            cues.append(np.hstack([band.sum(1) for band in np.array_split(rows, KEY_BANDS, 1)]))
        return np.hstack([one / (np.linalg.norm(one, axis=1, keepdims=True) + 1e-9) for one in cues]).astype(np.float32)
