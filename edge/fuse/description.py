"""What the models make of windows."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from edge.pictures import Floats

FOLDED = 256


@dataclass(frozen=True, eq=False)
class Descriptions:
    """One row for each of n windows. Embeddings have unit length."""

    mcformer: Floats  # [n, d]
    tokens: Floats  # [n, 1 + parts, d]: MCFormer's class and part tokens, from before global correlation
    trunk: Floats  # [n, d]: the hull's texture and the trunk's class token, which stand a change of viewpoint best
    components: Floats  # [n, C, d]: the completed hull, left to right
    doubt: Floats  # [n, C]: grows with the posterior's variance
    seen: Floats  # [n, C]: how surely each component was in view
    rarity: Floats  # [n]: above zero for a hull that has fewer look-alikes than most

    def __len__(self) -> int:
        return len(self.mcformer)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(**{name: array[rows] for name, array in self.arrays().items()})

    def arrays(self) -> dict[str, Floats]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(**{field.name: np.concatenate([getattr(one, field.name) for one in parts]) for field in fields(cls)})

    def search_keys(self) -> Floats:
        """[n, d]: all three cues in one vector that does not depend on the vessel's direction."""
        hull = (self.components / self.doubt[..., None]).sum(1)
        # Folding a long vector onto itself keeps its cosines, give or take.
        folded = np.pad(self.trunk, ((0, 0), (0, -self.trunk.shape[1] % FOLDED))).reshape(len(self), -1, FOLDED).sum(1)
        cues = (one / (np.linalg.norm(one, axis=1, keepdims=True) + 1e-9) for one in (self.mcformer, hull, folded))
        return np.hstack(list(cues)).astype(np.float32)
