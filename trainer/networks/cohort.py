"""Measures how rare a hull is. Similarity is weaker evidence for two white ferries than for two unusual dredgers."""

import torch
from torch import Tensor, nn

SIZE = 1024
NEIGHBOURS = 7
# A hull unlike any in the cohort may be of a kind that the models cannot tell apart, so its rarity is capped.
MAX_RARITY = 0.02


class Cohort(nn.Module):
    """One embedding for each training vessel. Unused rows stay zero."""

    members: Tensor
    # The mean similarity of a member to its neighbours.
    usual: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("members", torch.zeros(SIZE, width))
        self.register_buffer("usual", torch.zeros(()))

    def fit(self, embeddings: Tensor) -> None:
        self.members.zero_()[: len(embeddings)] = embeddings
        self.usual.copy_(self._neighbour_similarity(embeddings.to(self.members)).mean())

    def forward(self, embeddings: Tensor) -> Tensor:
        """[n]: above zero for a hull that has fewer look-alikes than most."""
        return (self.usual - self._neighbour_similarity(embeddings)).clamp(max=MAX_RARITY)

    def _neighbour_similarity(self, embeddings: Tensor) -> Tensor:
        """The mean similarity to the nearest members. The very nearest is skipped: it may be the vessel itself."""
        return (embeddings @ self.members.T).topk(1 + NEIGHBOURS).values[:, 1:].mean(1)
