"""Embeds a hull patch by patch. Both papers pool the patches instead, which mixes the cargo with the hull."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge.reid.cues.patches import PatchGrids
from trainer.recipes.identity import PatchSettings


class PatchHead(nn.Module):
    """A linear layer, and beside it one hidden layer that starts at zero. A thousand real pairs can train no more."""

    def __init__(self, settings: PatchSettings, channels: int, grid: tuple[int, int]) -> None:
        super().__init__()
        self.settings = settings
        self.project = nn.Linear(settings.channels or channels, settings.width + 1)
        self.correct: nn.Module | None = None
        if settings.hidden:
            last = nn.Linear(settings.hidden, settings.width + 1)
            nn.init.zeros_(last.weight)
            self.correct = nn.Sequential(nn.Linear(self.project.in_features, settings.hidden), nn.GELU(), last)
        self.row_bias = nn.Parameter(torch.zeros(grid[0], 1))
        self.dropout = nn.Dropout(settings.dropout)

    def read_crops(self, patches: Tensor) -> Tensor:
        """[n, rows, columns, channels] -> [n, rows, columns, width + 1].

        The last channel is the patch's weight. The others are its unit feature vector, multiplied by that weight.
        """
        patches = patches[..., : self.project.in_features].to(self.project.weight.dtype)
        if self.training:
            patches = patches * self.dropout(patches.new_ones(len(patches), 1, 1, patches.shape[-1]))
        projected = self.project(patches) + self.correct(patches) if self.correct else self.project(patches)
        weights = (projected[..., -1] + 3 * self.row_bias).sigmoid()[..., None]
        return torch.cat([functional.normalize(projected[..., :-1], dim=-1) * weights, weights], -1)

    def forward(self, crops: Tensor, spans: Tensor) -> PatchGrids:
        """Resample a window's crops [n, K, rows, columns, width + 1] onto one grid that covers the whole hull.

        `spans` [n, K, 2] are their starts and ends in hull lengths. Columns that no crop shows get no weight.
        """
        columns = int(crops.shape[3])
        middles = (torch.arange(columns, device=crops.device) + 0.5) / columns
        places = spans[..., :1] + middles * (spans[..., 1:] - spans[..., :1])
        shares = functional.relu(1 - columns * (places.flatten(1)[:, None] - middles[:, None]).abs())
        total = shares.sum(-1, keepdim=True)
        shares = shares / total.clamp(min=0.25 * int(crops.shape[1]))
        hull = shares[:, None] @ crops.transpose(1, 2).flatten(2, 3)
        return PatchGrids(functional.normalize(hull[..., :-1], dim=-1, eps=1e-6), hull[..., -1])
