"""Blends a tuned network with the one that it started from."""

import torch
from torch import nn


@torch.no_grad()
def blend_back(tuned: nn.Module, earlier: nn.Module, kept_share: float) -> None:
    """Move tuned weights part of the way back. Most of the gain stays, and what was known of strangers returns."""
    for own, before in zip(tuned.state_dict().values(), earlier.state_dict().values(), strict=True):
        if own.is_floating_point():
            own.lerp_(before.to(own), kept_share)
