"""Eq. 9 and 10: part features are pulled towards their nearest neighbours in a memory bank."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class PartBank(nn.Module):
    """The memory bank: [samples, parts, width], of unit length. It is used in training only."""

    entries: Tensor

    def __init__(self, initial: Tensor, neighbours: int, momentum: float, temperature: float) -> None:
        super().__init__()
        self.neighbours = min(neighbours, len(initial) - 1)
        self.momentum = momentum
        self.temperature = temperature
        self.register_buffer("entries", initial.clone())

    @torch.no_grad()
    def update(self, samples: Tensor, parts: Tensor) -> None:
        """Eq. 9. If a sample occurs twice, its entry moves towards the mean of its features."""
        unique, row, count = samples.unique(return_inverse=True, return_counts=True)
        mean = parts.new_zeros(len(unique), *parts.shape[1:]).index_add(0, row, parts) / count[:, None, None]
        moved = (1 - self.momentum) * self.entries[unique] + self.momentum * mean
        self.entries[unique] = functional.normalize(moved, dim=-1)

    def clustering_loss(self, samples: Tensor, parts: Tensor) -> Tensor:
        """Eq. 10. A sample's own entry is left out, because it would always be the nearest neighbour."""
        logits = torch.einsum("npd,spd->nps", parts, self.entries) / self.temperature
        logits = logits.masked_fill(functional.one_hot(samples, len(self.entries)).bool()[:, None], -torch.inf)
        return (logits.logsumexp(-1) - logits.topk(self.neighbours).values.logsumexp(-1)).mean()


class LocalCorrelation(nn.Module):
    """The trainable part: a projection that the clustering loss trains, then a reduction to one local feature."""

    def __init__(self, width: int, parts: int) -> None:
        super().__init__()
        self.align = nn.Linear(width, width, bias=False)
        nn.init.eye_(self.align.weight)
        self.reduce = nn.Parameter(torch.eye(width).repeat(parts, 1, 1))

    def aligned(self, parts: Tensor) -> Tensor:
        return functional.normalize(self.align(parts), dim=-1)

    def forward(self, parts: Tensor) -> Tensor:
        """[n, parts, width] -> [n, parts, width].

        The mean over the parts has unit length, and equals the paper's point-wise convolution of the concatenated
        parts. The terms are returned separately, so that the fusion can weight each of them.
        """
        terms = torch.einsum("npd,ped->npe", self.aligned(parts), self.reduce)
        return terms / terms.mean(1, keepdim=True).norm(dim=-1, keepdim=True).clamp(min=1e-6)
