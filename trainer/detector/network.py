"""The starter detectors: ResNet-18, a small feature pyramid, and one box for each cell of its output maps."""

import math
from typing import Any, Literal, NamedTuple

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn import functional

from edge.inference.bundle import DetectorManifest, InferencePass

TRUNK = "resnet18.a1_in1k"
STEM = ("conv1", "bn1", "layer1")
MANIFEST = DetectorManifest(looks=[InferencePass(side=640), InferencePass(side=256, smallest=0.55)])

NetworkName = Literal["starter", "two-scale"]


class Scale(NamedTuple):
    """An output map, and the vessels that it learns to find, by the longer side of their box in pixels."""

    stride: int
    smallest: float = 0
    largest: float = math.inf


def _layer(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: tuple[int, int] = (1, 1)) -> nn.Module:
    padding = (dilation[0] * (size // 2), dilation[1] * (size // 2))
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


@torch.no_grad()
def _output_layer(inputs: int) -> nn.Module:
    """It starts with low scores and wide boxes."""
    layer = nn.Conv2d(inputs, 5, 3, padding=1)
    layer.weight.mul_(0.1)
    layer.get_parameter("bias").copy_(torch.tensor([-4.5, 1.5, 0.7, 1.5, 0.7]))
    return layer


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


def cell_centres(cells: Tensor, stride: int) -> Tensor:
    """[rows × columns, 2]: x and y, in pixels, of each cell of a [..., rows, columns] map."""
    rows, columns = (torch.arange(count, device=cells.device) for count in cells.shape[-2:])
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return (torch.stack([x, y], -1).flatten(0, 1).float() + 0.5) * stride


def decode(cells: Tensor, stride: int) -> tuple[Tensor, Tensor]:
    """Boxes [n, cells, 4] in pixels, and logits [n, cells] of their overlap with a vessel."""
    centres = cell_centres(cells, stride)
    flat = cells.flatten(2).transpose(1, 2).float()
    reach = flat[..., 1:].clamp(max=6).exp() * stride
    return torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1), flat[..., 0]


class DetectorNetwork(nn.Module):
    """The trunk's stem stays frozen: training it would make each step about a third slower."""

    name: NetworkName
    scales: tuple[Scale, ...]
    mean: Tensor
    spread: Tensor

    def __init__(self, pretrained: bool, stages: tuple[int, ...]) -> None:
        super().__init__()
        self.trunk: Any = timm.create_model(TRUNK, pretrained=pretrained, features_only=True, out_indices=stages)
        for part in STEM:
            self.trunk[part].requires_grad_(False).eval()
        self.register_buffer("mean", 255 * torch.tensor(IMAGENET_DEFAULT_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("spread", 255 * torch.tensor(IMAGENET_DEFAULT_STD).view(3, 1, 1), persistent=False)

    def train(self, mode: bool = True) -> "DetectorNetwork":
        super().train(mode)
        for part in STEM:
            self.trunk[part].eval()
        return self

    def head(self, stages: list[Tensor]) -> list[Tensor]:
        raise NotImplementedError

    def cells(self, pictures: Tensor) -> list[Tensor]:
        """RGB bytes [n, height, width, 3], sides in multiples of 32 -> [n, 5, rows, columns] for each scale."""
        return self.head(self.trunk((pictures.float().permute(0, 3, 1, 2) - self.mean) / self.spread))

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        maps = zip(self.cells(pictures), self.scales, strict=True)
        boxes, logits = zip(*(decode(cells, scale.stride) for cells, scale in maps), strict=True)
        return torch.cat(boxes, 1), torch.cat(logits, 1).sigmoid()


class OneScaleDetector(DetectorNetwork):
    """Three stages of ResNet. A thin, dilated stage stands in for the last, which holds most of ResNet's weights."""

    name = "starter"
    scales = (Scale(8),)

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__(pretrained, stages=(2, 3))
        self.context = nn.Sequential(_layer(256, 128, stride=2), _layer(128, 128), _layer(128, 128, dilation=(2, 2)))
        self.lateral16 = _layer(256, 128, 1)
        self.merge16 = _layer(128, 64)
        self.lateral8 = _layer(128, 64, 1)
        self.merge8 = nn.Sequential(_layer(64, 64), _layer(64, 64))
        self.predict = _output_layer(64)

    def head(self, stages: list[Tensor]) -> list[Tensor]:
        fine, coarse = stages
        coarse = self.merge16(self.lateral16(coarse) + _doubled(self.context(coarse)))
        return [self.predict(self.merge8(self.lateral8(fine) + _doubled(coarse)))]


class TwoScaleDetector(DetectorNetwork):
    """Adds the first half of ResNet's last stage, and a coarser output map for large hulls."""

    name = "two-scale"
    scales = (Scale(8, largest=128), Scale(16, smallest=64))

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__(pretrained, stages=(2, 3, 4))
        del self.trunk.layer4[1]
        self.lateral32 = _layer(512, 128, 1)
        # Hulls are long and low, so these layers reach far to the sides only.
        self.context = nn.Sequential(_layer(128, 128, dilation=(1, 2)), _layer(128, 128, dilation=(1, 4)))
        self.lateral16 = _layer(256, 128, 1)
        self.merge16 = _layer(128, 128)
        self.predict16 = _output_layer(128)
        self.narrow16 = _layer(128, 64, 1)
        self.lateral8 = _layer(128, 64, 1)
        self.merge8 = nn.Sequential(_layer(64, 64), _layer(64, 64))
        self.predict8 = _output_layer(64)

    def head(self, stages: list[Tensor]) -> list[Tensor]:
        fine, coarse, top = stages
        top = self.lateral32(top)
        coarse = self.merge16(self.lateral16(coarse) + _doubled(top + self.context(top)))
        fine = self.merge8(self.lateral8(fine) + _doubled(self.narrow16(coarse)))
        return [self.predict8(fine), self.predict16(coarse)]


NETWORKS = {"starter": OneScaleDetector, "two-scale": TwoScaleDetector}
