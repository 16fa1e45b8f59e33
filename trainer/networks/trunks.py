"""Trunks: backbones that turn crops, as RGB bytes [n, height, width, 3], into a grid of patch tokens."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer.networks.adapters import add_adapters
from trainer.networks.colours import HISTOGRAM_CHANNELS, MEAN_CHANNELS, colour_histograms, mean_colours
from trainer.networks.hub import build_backbone
from trainer.recipes.identity import FrozenTrunkSettings, TrunkSettings

TARGET_HIGHLIGHT = 225
MAX_GAIN = 6


def _normalised(crops: Tensor, backbone: Any) -> Tensor:
    mean, spread = (255 * torch.tensor(backbone.pretrained_cfg[key], device=crops.device) for key in ("mean", "std"))
    return ((crops.float() - mean) / spread).permute(0, 3, 1, 2)


class Transformer(nn.Module):
    """A ViT with a separate embedding step, so that callers can add tokens and read the output of any block."""

    def __init__(self, settings: TrunkSettings, crop: tuple[int, int]) -> None:
        super().__init__()
        self.backbone = build_backbone(settings)
        self.patch: int = self.backbone.patch_embed.patch_size[0]
        self.grid = (crop[1] // self.patch, crop[0] // self.patch)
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

    @contextmanager
    def quick_gradients(self) -> Iterator[None]:
        """On a CPU, the backward pass of PyTorch's fused attention is several times slower than plain products."""
        before = {block.attn: block.attn.fused_attn for block in self.backbone.blocks}
        for attention in before:
            attention.fused_attn &= self.backbone.cls_token.is_cuda
        yield
        for attention, fused in before.items():
            attention.fused_attn = fused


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
    """The trunk that the `edge` profile's models share. Only its adapters learn, before any model does.

    A patch's features are its colours, and its tokens from several blocks (the taps) reduced to their principal
    components. The reduction makes the cache a few times smaller, and each training step as much cheaper.
    """

    patch_mean: Tensor
    patch_axes: Tensor
    summary_mean: Tensor
    summary_axes: Tensor
    histogram_mean: Tensor

    def __init__(self, settings: FrozenTrunkSettings, crop: tuple[int, int]) -> None:
        super().__init__()
        self.transformer = Transformer(settings, crop).requires_grad_(False)
        if settings.adapter_rank:
            add_adapters(self.transformer.backbone, settings.adapter_rank)
        self.brightens = settings.brighten
        self.taps = settings.taps
        width = self.transformer.channels
        self.taps_apart = settings.taps_apart
        self.histograms = settings.histograms
        colours = MEAN_CHANNELS + HISTOGRAM_CHANNELS * settings.histograms
        groups = len(self.taps) if self.taps_apart else 1
        inputs = len(self.taps) * width // groups
        kept = min(max((settings.channels - colours) // groups, 1), inputs)
        self.channels = colours + groups * kept
        self.register_buffer("patch_mean", torch.zeros(len(self.taps) * width))
        self.register_buffer("patch_axes", torch.zeros((groups, inputs, kept) if self.taps_apart else (inputs, kept)))
        self.register_buffer("histogram_mean", torch.zeros(HISTOGRAM_CHANNELS), persistent=settings.histograms)
        self.register_buffer("summary_mean", torch.zeros(width))
        self.register_buffer("summary_axes", torch.zeros(width, min(width, 192)))

    def _brightened(self, crops: Tensor) -> Tensor:
        """Scale a dark crop until its highlights are as bright as by day. A few very bright spots are ignored."""
        if not self.brightens:
            return crops
        levels = functional.avg_pool2d(crops.float().permute(0, 3, 1, 2), 4).mean(1).flatten(1)
        highlights = levels.topk(self.transformer.grid[0] * self.transformer.grid[1] // 6 + 1).values[:, -1]
        gain = (TARGET_HIGHLIGHT / (highlights + 1)).clamp(1, MAX_GAIN)
        return (crops.float() * gain[:, None, None, None]).clamp(max=255)

    def _read(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        tokens = self.transformer.embed(crops)
        tapped = []
        for number, block in enumerate(self.transformer.backbone.blocks, 1):
            tokens = block(tokens)
            if number in self.taps:
                tapped.append(functional.layer_norm(tokens[:, 1:], [self.transformer.channels]))
        return torch.cat(tapped, -1), self.transformer.backbone.norm(tokens[:, 0])

    @torch.no_grad()
    def fit(self, crops: Tensor) -> None:
        """Find the principal components of a sample of crops."""
        patches, summaries = (
            torch.cat(each) for each in zip(*map(self._read, self._brightened(crops).split(16)), strict=True)
        )
        sample = patches.flatten(0, 1)
        groups = sample.chunk(len(self.taps) if self.taps_apart else 1, -1)
        axes = torch.stack([principal_axes(one, self.patch_axes.shape[-1]) for one in groups])
        self.patch_mean.copy_(sample.mean(0))
        self.patch_axes.copy_(axes.reshape(self.patch_axes.shape))
        self.summary_mean.copy_(summaries.mean(0))
        self.summary_axes.copy_(principal_axes(summaries, self.summary_axes.shape[1]))
        self.histogram_mean.copy_(colour_histograms(self._brightened(crops), self.transformer.patch).mean((0, 1, 2)))

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """Patches [n, rows, columns, channels], and each crop's summary [n, d]: its reduced class token."""
        crops = self._brightened(crops)
        return self._reduced(crops, *self._read(crops))

    def raw_features(self, patches: Tensor, width: int) -> Tensor:
        """The patches' colours, first tap and middle tap, with equal weight, reduced by summing blocks of `width`."""
        colours = MEAN_CHANNELS + HISTOGRAM_CHANNELS * self.histograms
        taps = len(self.taps)
        groups = patches[..., :colours], patches[..., colours::taps], patches[..., colours + taps // 2 :: taps]
        joined = torch.cat([functional.normalize(one.float(), dim=-1) for one in groups], -1)
        return torch.stack(functional.pad(joined, (0, -int(joined.shape[-1]) % width)).split(width, -1)).sum(0)

    def with_middle_tap(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """The patches, and the middle tap's unreduced tokens on the same grid."""
        crops = self._brightened(crops)
        tapped, summary = self._read(crops)
        middle = tapped.chunk(len(self.taps), -1)[len(self.taps) // 2]
        return self._reduced(crops, tapped, summary)[0], middle.unflatten(1, self.transformer.grid)

    def _reduced(self, crops: Tensor, patches: Tensor, summary: Tensor) -> tuple[Tensor, Tensor]:
        patch = self.transformer.patch
        grid = self.transformer.grid
        channels = [mean_colours(crops, patch, grid)]
        if self.histograms:
            channels.append(colour_histograms(crops, patch) - self.histogram_mean)
        patches = patches - self.patch_mean
        if self.taps_apart:  # interleaved, so that the first channels hold the leading components of every tap
            reduced = patches.unflatten(-1, (len(self.taps), -1)).transpose(1, 2) @ self.patch_axes
            reduced = reduced.permute(0, 2, 3, 1).flatten(2)
        else:
            reduced = patches @ self.patch_axes
        return torch.cat([*channels, reduced.unflatten(1, grid)], -1), (summary - self.summary_mean) @ self.summary_axes


def principal_axes(sample: Tensor, count: int) -> Tensor:
    """[channels, count], half whitened. Full whitening would amplify noise to the level of the signal."""
    spread = sample.std(0).clamp(min=1e-3)
    variance, axes = torch.linalg.eigh(torch.cov((sample / spread).T).double())
    variance = variance.flip(0)[:count].clamp(min=1e-3)
    axes = axes.flip(1)[:, :count]
    return (axes * variance**-0.25 / variance.sqrt().mean().sqrt()).float() / spread[:, None]
