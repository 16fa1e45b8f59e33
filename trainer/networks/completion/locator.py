"""Finds where the hull's components lie in the crops.

The paper cuts each crop into six strips, but strip i of a partial crop is not part i of the ship. The tracker gives
the crops' positions relative to each other. This module estimates how much hull lies beyond them.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

END_FEATURES = 24


def _column_places(spans: Tensor, columns: int) -> Tensor:
    """[n, K, 2] -> [n, K, columns]: the middle of each column."""
    across = (torch.arange(columns, device=spans.device) + 0.5) / columns
    return spans[..., :1] + across * (spans[..., 1:] - spans[..., :1])


class Locator(nn.Module):
    """`glance` summarises each end of the visible hull. `beyond` estimates the unseen length past that end."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.glance = nn.Linear(hidden, END_FEATURES)
        self.beyond = nn.Sequential(nn.Linear(2 * END_FEATURES + 2, 48), nn.ReLU(), nn.Linear(48, 1), nn.Softplus())

    def forward(self, columns: Tensor, layout: Tensor) -> Tensor:
        """columns [n, K, columns, hidden] -> each crop's start and end [n, K, 2], in hull lengths."""
        place = _column_places(layout[..., :2], columns.shape[2]).flatten(1)
        nearness = torch.stack([1 - place, place], 1).square()
        ends = self.glance(nearness / nearness.sum(-1, keepdim=True) @ columns.flatten(1, 2))  # [n, 2, THUMBNAIL]
        is_cut = layout[:, 0, 2:4, None]
        aspect = layout[:, :1, 4:].expand(-1, 2, -1)
        beyond = is_cut * self.beyond(torch.cat([ends, ends.flip(1), is_cut.flip(1), aspect], -1))
        return (layout[..., :2] + beyond[:, :1]) / (1 + beyond.sum(1, keepdim=True))


def pool_components(columns: Tensor, mass: Tensor, spans: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Pool the columns of each crop into hull components.

    Returns each component's features [n, K, C, hidden], the share of it that lies within the crop, and the share of
    that which is hull.

    `columns` are already weighted by `mass` [n, K, columns]. Neighbouring components overlap, so that an inexact box
    changes them little.
    """
    edges = torch.arange(count + 1, device=spans.device) / count
    middles = (edges[:-1] + edges[1:]) / 2
    weight = functional.relu(1 - count * (_column_places(spans, columns.shape[2])[:, :, None] - middles[:, None]).abs())
    hull = weight @ mass[..., None]
    within = count * functional.relu(spans[..., 1:].minimum(edges[1:]) - spans[..., :1].maximum(edges[:-1]))
    return weight @ columns / (hull + 1e-2), within, hull[..., 0] / (weight.sum(-1) + 1e-2)
