"""A texture cue that ignores where on the hull each patch lies, so that it tolerates a change of viewpoint.

Both papers' models compare equal places on two hulls, and synthetic passages never show them another side of a
vessel. This cue is fitted without labels, so it keeps the trunk's general features.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer.networks.trunks import principal_axes

CHANNELS = 96


class Texture(nn.Module):
    """The second moment of the hull's patch features at the trunk's middle tap. The last tap has lost fine detail."""

    axes: Tensor
    centre: Tensor
    # The mean second moment of the crops that it was fitted on.
    usual: Tensor

    def __init__(self, patch_channels: int, tap_channels: int) -> None:
        super().__init__()
        channels = min(CHANNELS, patch_channels, tap_channels)
        rows, columns = torch.triu_indices(channels, channels)
        self.register_buffer("upper_half", rows * channels + columns, persistent=False)
        self.register_buffer("axes", torch.zeros(patch_channels, channels))
        self.register_buffer("centre", torch.zeros(patch_channels))
        self.register_buffer("usual", torch.zeros(len(rows)))

    @torch.no_grad()
    def fit(self, patches: Tensor, hull: Tensor, middle: Tensor) -> None:
        """Only `patches` are cached. So fit a ridge regression from them to the principal components of `middle`."""
        on_hull = hull >= hull.median()
        known, wanted = (one[on_hull] - one[on_hull].mean(0) for one in (patches, middle))
        wanted = wanted @ principal_axes(wanted, self.axes.shape[1])
        spread = known.T @ known
        ridge = 1e-4 * spread.diagonal().mean() * torch.eye(len(spread), device=spread.device)
        self.axes.copy_(torch.linalg.solve(spread + ridge, known.T @ wanted))
        self.centre.copy_(patches[on_hull].mean(0))
        self.usual.copy_(self._moment(patches, hull).mean(0))

    def forward(self, patches: Tensor, hull: Tensor) -> Tensor:
        """Patches [n, rows, columns, channels] and the probability that each is hull -> [n, d], of unit length."""
        return functional.normalize(self._moment(patches, hull) - self.usual, dim=-1)

    def _moment(self, patches: Tensor, hull: Tensor) -> Tensor:
        directions = functional.normalize((patches.to(self.axes.dtype) - self.centre) @ self.axes, dim=-1).flatten(1, 2)
        moment = (directions * hull.flatten(1)[..., None]).transpose(1, 2) @ directions
        return functional.normalize(moment.flatten(1).index_select(1, self.get_buffer("upper_half")), dim=-1)
