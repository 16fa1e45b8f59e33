"""What the models make of windows."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from edge.pictures import Floats


@dataclass(frozen=True, eq=False)
class Descriptions:
    """One row for each of n windows. Embeddings have unit length."""

    mcformer: Floats  # [n, d]
    tokens: Floats  # [n, 1 + parts, d]: MCFormer's class and part tokens, from before global correlation
    trunk: Floats  # [n, d]: the trunk's own summary, which stands a change of viewpoint best
    components: Floats  # [n, C, d]: the completed hull, left to right
    doubt: Floats  # [n, C]: grows with the posterior's variance
    seen: Floats  # [n, C]: how surely each component was in view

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
        """[n, d]: both models in one vector that does not depend on the vessel's direction."""
        hull = (self.components / self.doubt[..., None]).sum(1)
        hull /= np.linalg.norm(hull, axis=1, keepdims=True) + 1e-9
        return np.hstack([self.mcformer, hull]).astype(np.float32)
