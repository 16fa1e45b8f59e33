"""Recognises a hull as one of a class of sister ships that the training data holds, such as a town's water buses."""

import torch
from torch import Tensor, nn

MOST_MEMBERS = 64  # sisters after these, in the order of the data, are left out
NEIGHBOURS = 3
LEAST_CONTRAST = 0.2  # in cosine, between members and other vessels. With less, the embedding does not show the fleets


class KnownFleets(nn.Module):
    """MCFormer's embeddings of the training vessels that have sisters. Until it is fitted, it gives 0 for all."""

    members: Tensor
    usual: Tensor  # how near an ordinary vessel is to them
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("members", torch.zeros(MOST_MEMBERS, width))
        self.register_buffer("usual", torch.zeros(()))
        self.register_buffer("scale", torch.zeros(()))

    def fit(self, embeddings: Tensor, has_sisters: Tensor) -> None:
        members = embeddings[has_sisters][:MOST_MEMBERS].to(self.members)
        others = embeddings[~has_sisters].to(self.members)
        if min(len(members), len(others)) <= NEIGHBOURS:
            return
        self.members[: len(members)] = members
        self.usual.copy_(self._nearness(others).mean())
        if (contrast := self._nearness(members).mean() - self.usual) >= LEAST_CONTRAST:
            self.scale.copy_(1 / contrast)

    def forward(self, embeddings: Tensor) -> Tensor:
        """[n]: about 1 for a vessel of these fleets, and 0 for an ordinary one."""
        return (self._nearness(embeddings) - self.usual) * self.scale

    def _nearness(self, embeddings: Tensor) -> Tensor:
        """The very nearest member is skipped: it may be the vessel itself."""
        return (embeddings @ self.members.T).topk(1 + NEIGHBOURS).values[:, 1:].mean(1)
