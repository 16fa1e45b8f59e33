"""Eq. 11 and 12, and Table 5's alternatives. Each takes u [n, width] and v [n, parts, width]."""

import torch
from torch import Tensor, nn

REDUCTION = 4


class Addition(nn.Module):
    def forward(self, whole: Tensor, parts: Tensor) -> Tensor:
        return whole + parts.mean(1)


class Concatenation(nn.Module):
    def forward(self, whole: Tensor, parts: Tensor) -> Tensor:
        return torch.cat([whole, parts.mean(1)], -1)


class ChannelAttention(nn.Module):
    """The sigmoid is applied to the sum of both scales. As printed it covers only one, and m can leave [0, 1]."""

    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = width // REDUCTION
        self.local = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width))
        self.pooled = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width))

    def forward(self, whole: Tensor, parts: Tensor) -> Tensor:
        both = whole[:, None] + parts
        share = (self.local(both) + self.pooled(both.mean(1, keepdim=True))).sigmoid()  # Eq. 12
        return (share * whole[:, None] + (1 - share) * parts).mean(1)  # Eq. 11
