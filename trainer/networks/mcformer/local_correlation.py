"""Eq. 9 and 10: part features are pulled towards their nearest neighbours in a memory bank."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class PartBank(nn.Module):
    """[samples, parts, width], of unit length. It exists in training only."""

    entries: Tensor

    def __init__(self, initial: Tensor, neighbours: int, momentum: float, temperature: float) -> None:
        super().__init__()
        self.neighbours = min(neighbours, len(initial) - 1)
        self.momentum = momentum
        self.temperature = temperature
        self.register_buffer("entries", initial.clone())

    @torch.no_grad()
    def update(self, samples: Tensor, parts: Tensor) -> None:
        """Eq. 9. A sample given twice moves towards the mean of its features."""
        unique, row, count = samples.unique(return_inverse=True, return_counts=True)
        mean = parts.new_zeros(len(unique), *parts.shape[1:]).index_add(0, row, parts) / count[:, None, None]
        moved = (1 - self.momentum) * self.entries[unique] + self.momentum * mean
        self.entries[unique] = functional.normalize(moved, dim=-1)

    def clustering_loss(self, samples: Tensor, parts: Tensor) -> Tensor:
        """Eq. 10. A sample's own entry is left out: it would be its own nearest neighbour, and teach nothing."""
        logits = torch.einsum("npd,spd->nps", parts, self.entries) / self.temperature
        logits = logits.masked_fill(functional.one_hot(samples, len(self.entries)).bool()[:, None], -torch.inf)
        return (logits.logsumexp(-1) - logits.topk(self.neighbours).values.logsumexp(-1)).mean()


class LocalCorrelation(nn.Module):
    """The learned side of the module: it moves part features as the bank asks, then reduces them."""

    def __init__(self, width: int, parts: int) -> None:
        super().__init__()
        self.align = nn.Linear(width, width, bias=False)
        nn.init.eye_(self.align.weight)
        self.reduce = nn.Parameter(torch.eye(width).repeat(parts, 1, 1))

    def aligned(self, parts: Tensor) -> Tensor:
        return functional.normalize(self.align(parts), dim=-1)

    def forward(self, parts: Tensor) -> Tensor:
        """[n, parts, width] -> the same. Its mean over the parts is the point-wise convolution of their
        concatenation, of unit length; the terms are kept apart to give the fusion a map to attend over."""
        terms = torch.einsum("npd,ped->npe", self.aligned(parts), self.reduce)
        return terms / terms.mean(1, keepdim=True).norm(dim=-1, keepdim=True).clamp(min=1e-6)
