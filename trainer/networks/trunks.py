"""Trunks: from crops, RGB bytes [n, height, width, 3], to a grid of patch tokens."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer.identity.recipe import FrozenTrunkSettings, TrunkSettings
from trainer.networks.hub import build_backbone

HIGHLIGHTS, MOST_GAIN = 225, 6
COLOUR_CHANNELS = 12  # the mean colour of each quarter of a patch


def _normalised(crops: Tensor, backbone: Any) -> Tensor:
    mean, spread = (255 * torch.tensor(backbone.pretrained_cfg[key], device=crops.device) for key in ("mean", "std"))
    return ((crops.float() - mean) / spread).permute(0, 3, 1, 2)


class Transformer(nn.Module):
    """A ViT, opened up so that callers can add tokens and read any layer."""

    def __init__(self, settings: TrunkSettings, crop: tuple[int, int]) -> None:
        super().__init__()
        self.backbone = build_backbone(settings)
        patch = self.backbone.patch_embed.patch_size[0]
        self.grid = (crop[1] // patch, crop[0] // patch)
        self.channels: int = self.backbone.embed_dim

    def embed(self, crops: Tensor) -> Tensor:
        """[n, 1 + rows × columns, channels]: the class token, then the patches, with their positions."""
        vit = self.backbone
        square = vit.pos_embed[:, 1:].unflatten(1, vit.patch_embed.grid_size).permute(0, 3, 1, 2)
        patches = vit.patch_embed.proj(_normalised(crops, vit)) + functional.interpolate(
            square, self.grid, mode="bicubic"
        )
        class_token = (vit.cls_token + vit.pos_embed[:, :1]).expand(patches.shape[0], -1, -1)
        return torch.cat([class_token, patches.flatten(2).transpose(1, 2)], 1)


class ResNet(nn.Module):
    """ResNet with the last stride removed, so that each of six components spans more than one column."""

    def __init__(self, settings: TrunkSettings) -> None:
        super().__init__()
        self.backbone = build_backbone(settings, output_stride=16)
        self.channels: int = self.backbone.num_features

    def top(self) -> list[nn.Module]:
        return [self.backbone.layer3, self.backbone.layer4]

    def forward(self, crops: Tensor) -> Tensor:
        return self.backbone.forward_features(_normalised(crops, self.backbone)).permute(0, 2, 3, 1)


class FrozenTrunk(nn.Module):
    """The `edge` profile's shared trunk.

    A patch is its tokens after several blocks, reduced to their principal components, and its colour.
    That makes the cache, and every step of training, a few times smaller.
    """

    patch_mean: Tensor
    patch_axes: Tensor
    summary_mean: Tensor
    summary_axes: Tensor

    def __init__(self, settings: FrozenTrunkSettings, crop: tuple[int, int]) -> None:
        super().__init__()
        self.transformer = Transformer(settings, crop).requires_grad_(False)
        self.brightens = settings.brighten
        self.taps, width = settings.taps, self.transformer.channels
        self.channels = min(settings.channels, len(self.taps) * width + COLOUR_CHANNELS)
        self.register_buffer("patch_mean", torch.zeros(len(self.taps) * width))
        self.register_buffer("patch_axes", torch.zeros(len(self.taps) * width, self.channels - COLOUR_CHANNELS))
        self.register_buffer("summary_mean", torch.zeros(width))
        self.register_buffer("summary_axes", torch.zeros(width, min(width, 192)))

    def _exposed(self, crops: Tensor) -> Tensor:
        """A dim crop is scaled until its highlights are as bright as by day. A lamp or two do not count."""
        if not self.brightens:
            return crops
        levels = functional.avg_pool2d(crops.float().permute(0, 3, 1, 2), 4).mean(1).flatten(1)
        highlights = levels.topk(self.transformer.grid[0] * self.transformer.grid[1] // 6 + 1).values[:, -1]
        gain = (HIGHLIGHTS / (highlights + 1)).clamp(1, MOST_GAIN)
        return (crops.float() * gain[:, None, None, None]).clamp(max=255)

    def _read(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        tokens, tapped = self.transformer.embed(crops), []
        for number, block in enumerate(self.transformer.backbone.blocks, 1):
            tokens = block(tokens)
            if number in self.taps:
                tapped.append(functional.layer_norm(tokens[:, 1:], [self.transformer.channels]))
        return torch.cat(tapped, -1), self.transformer.backbone.norm(tokens[:, 0])

    @torch.no_grad()
    def fit(self, crops: Tensor) -> None:
        """Find the principal components of a sample of crops."""
        patches, summaries = (
            torch.cat(each) for each in zip(*map(self._read, self._exposed(crops).split(16)), strict=True)
        )
        for name, sample in (("patch", patches.flatten(0, 1)), ("summary", summaries)):
            axes = self.get_buffer(f"{name}_axes")
            self.get_buffer(f"{name}_mean").copy_(sample.mean(0))
            axes.copy_(principal_axes(sample, axes.shape[1]))

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """Patches [n, rows, columns, channels], and the trunk's own summary [n, d] of each crop."""
        crops = self._exposed(crops)
        return self._reduced(crops, *self._read(crops))

    def with_middle_tap(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """Patches, and the tokens of the middle tap in the same grid."""
        tapped, summary = self._read(crops := self._exposed(crops))
        middle = tapped.chunk(len(self.taps), -1)[len(self.taps) // 2]
        return self._reduced(crops, tapped, summary)[0], middle.unflatten(1, self.transformer.grid)

    def _reduced(self, crops: Tensor, patches: Tensor, summary: Tensor) -> tuple[Tensor, Tensor]:
        rows, columns = self.transformer.grid
        quarter = self.transformer.backbone.patch_embed.patch_size[0] // 2
        colour = functional.avg_pool2d(crops.float().permute(0, 3, 1, 2), quarter)[..., : 2 * rows, : 2 * columns]
        colour = functional.pixel_unshuffle((colour - 110) / 25, 2).permute(0, 2, 3, 1)
        patches = ((patches - self.patch_mean) @ self.patch_axes).unflatten(1, (rows, columns))
        return torch.cat([colour, patches], -1), (summary - self.summary_mean) @ self.summary_axes


def principal_axes(sample: Tensor, count: int) -> Tensor:
    """[channels, count], half whitened: full whitening would make noise as loud as the hull."""
    spread = sample.std(0).clamp(min=1e-3)
    variance, axes = torch.linalg.eigh(torch.cov((sample / spread).T).double())
    variance, axes = variance.flip(0)[:count].clamp(min=1e-3), axes.flip(1)[:, :count]
    return (axes * variance**-0.25 / variance.sqrt().mean().sqrt()).float() / spread[:, None]
