"""How unusual a hull is. Two white ferries that look alike are less surely one vessel than two odd dredgers."""

import torch
from torch import Tensor, nn

SIZE = 1024
NEIGHBOURS = 7
MAX_RARITY = 0.02  # a hull unlike any in the cohort may be of a kind that the models cannot tell apart


class Cohort(nn.Module):
    """The embeddings of training vessels, one each. Rows that are left over stay zero."""

    members: Tensor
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
        """The nearest is left out: at a site that trained on its own traffic, it is the vessel itself."""
        return (embeddings @ self.members.T).topk(1 + NEIGHBOURS).values[:, 1:].mean(1)
