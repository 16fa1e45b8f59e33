"""Colour features of each patch. DINOv2 was trained to ignore colour, but paint helps to tell boats apart."""

import torch
from torch import Tensor
from torch.nn import functional

MEAN_CHANNELS = 12  # the mean colour of each quarter of a patch
LIGHTNESS = (0.2, 0.55, 0.95)
RED_TO_BLUE = (-0.25, -0.1, 0.0, 0.1, 0.25)
GREEN_TO_MAGENTA = (-0.07, 0.0, 0.07)
HISTOGRAM_CHANNELS = len(LIGHTNESS) * len(RED_TO_BLUE) * len(GREEN_TO_MAGENTA)
HISTOGRAM_GAIN = 8  # gives these channels about the magnitude of the trunk's
DARK = 60  # added to a pixel's sum, so that noise in dark pixels does not look like a strong colour


def mean_colours(crops: Tensor, patch: int, grid: tuple[int, int]) -> Tensor:
    """RGB bytes [n, height, width, 3] -> [n, rows, columns, MEAN_CHANNELS]."""
    quarters = functional.avg_pool2d(crops.float().permute(0, 3, 1, 2), patch // 2)[..., : 2 * grid[0], : 2 * grid[1]]
    return functional.pixel_unshuffle((quarters - 110) / 25, 2).permute(0, 2, 3, 1)


def colour_histograms(crops: Tensor, patch: int) -> Tensor:
    """RGB bytes -> [n, rows, columns, HISTOGRAM_CHANNELS]. A histogram keeps a thin stripe that a mean would lose."""
    red, green, blue = functional.avg_pool2d(crops.float().permute(0, 3, 1, 2), 2).split(1, 1)
    total = red + green + blue + DARK
    lightness = _soft_bins(total / (765 + DARK), LIGHTNESS, 0.25)
    warmth = _soft_bins(((red - blue) / total).clamp(-0.27, 0.27), RED_TO_BLUE, 0.08)
    tint = _soft_bins(((green - (red + blue) / 2) / total).clamp(-0.08, 0.08), GREEN_TO_MAGENTA, 0.05)
    hues = (warmth[:, :, None] * tint[:, None]).flatten(1, 2)
    bins = (lightness[:, :, None] * hues[:, None]).flatten(1, 2)
    return HISTOGRAM_GAIN * functional.avg_pool2d(bins, patch // 2).sqrt().permute(0, 2, 3, 1)


def _soft_bins(values: Tensor, centres: tuple[float, ...], width: float) -> Tensor:
    return (-((values - torch.tensor(centres, device=values.device)[:, None, None]) / width).square()).exp()
