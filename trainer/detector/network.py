"""The starter detector: three stages of ResNet-18, a small feature pyramid, and one box for each 8-pixel cell."""

from typing import Literal

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn import functional

from edge.core.settings import DetectorScores
from edge.inference.manifest import FAMILY_PROCESSING, DetectorManifest, InferencePass

STRIDE = 8
TRUNK = "resnet18.a1_in1k"
STEM = ("conv1", "bn1", "layer1")
MANIFEST = DetectorManifest(
    passes=[InferencePass(side=640), InferencePass(side=256, smallest=0.55)],
    processing=FAMILY_PROCESSING["starter"].model_copy(update={"least_brightness": 80}),
)
SCORES = {
    "starter": DetectorScores(),
    # Chosen on held-out frames. From 0.4, most boxes are right. Above 0.45, canal boats are missed.
    "wide-context": DetectorScores(start_score=0.4, moving_score=0.45, confident_score=0.4, search_score=0.55),
}

NetworkName = Literal["starter", "wide-context"]


def _layer(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: tuple[int, int] = (1, 1)) -> nn.Module:
    padding = (dilation[0] * (size // 2), dilation[1] * (size // 2))
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Residual(nn.Module):
    """A residual block. It starts by adding zero, so it can be put into a trained network."""

    def __init__(self, channels: int, dilation: tuple[int, int]) -> None:
        super().__init__()
        self.first = _layer(channels, channels, dilation=dilation)
        self.second = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(channels)
        nn.init.zeros_(self.norm.weight)

    def forward(self, features: Tensor) -> Tensor:
        added: Tensor = self.norm(self.second(self.first(features)))
        return features + added


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


def cell_centres(cells: Tensor) -> Tensor:
    """[rows × columns, 2]: x and y, in pixels, of each cell of a [..., rows, columns] map."""
    rows, columns = (torch.arange(count, device=cells.device) for count in cells.shape[-2:])
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return (torch.stack([x, y], -1).flatten(0, 1).float() + 0.5) * STRIDE


def decode(cells: Tensor) -> tuple[Tensor, Tensor]:
    """Boxes [n, cells, 4] in pixels, and logits [n, cells] of their overlap with a vessel."""
    centres = cell_centres(cells)
    flat = cells.flatten(2).transpose(1, 2).float()
    reach = flat[..., 1:].clamp(max=6).exp() * STRIDE
    return torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1), flat[..., 0]


class StarterDetector(nn.Module):
    """A thin, dilated stage replaces ResNet's last, which holds three quarters of its weights.

    `wide-context` adds residual blocks that reach far to the sides, so that a cell sees both ends of a long hull.
    The trunk's stem stays frozen, because training it makes each step about a third slower.
    """

    mean: Tensor
    spread: Tensor

    def __init__(self, name: NetworkName = "starter", pretrained: bool = False) -> None:
        super().__init__()
        self.name = name
        self.trunk = timm.create_model(TRUNK, pretrained=pretrained, features_only=True, out_indices=(2, 3))
        for part in STEM:
            self.trunk.get_submodule(part).requires_grad_(False).eval()
        self.context = nn.Sequential(_layer(256, 128, stride=2), _layer(128, 128), _layer(128, 128, dilation=(2, 2)))
        self.blocks32 = nn.Sequential()
        self.blocks16 = nn.Sequential()
        if name == "wide-context":
            self.blocks32.extend([_Residual(128, (1, 2)), _Residual(128, (1, 4))])
            self.blocks16.append(_Residual(128, (1, 2)))
        self.lateral16 = _layer(256, 128, 1)
        self.merge16 = _layer(128, 64)
        self.lateral8 = _layer(128, 64, 1)
        self.merge8 = nn.Sequential(_layer(64, 64), _layer(64, 64))
        self.predict = nn.Conv2d(64, 5, 3, padding=1)
        with torch.no_grad():  # start with low scores and wide boxes
            self.predict.weight.mul_(0.1)
            self.predict.get_parameter("bias").copy_(torch.tensor([-4.5, 1.5, 0.7, 1.5, 0.7]))
        self.register_buffer("mean", 255 * torch.tensor(IMAGENET_DEFAULT_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("spread", 255 * torch.tensor(IMAGENET_DEFAULT_STD).view(3, 1, 1), persistent=False)

    def train(self, mode: bool = True) -> "StarterDetector":
        super().train(mode)
        for part in STEM:
            self.trunk.get_submodule(part).eval()
        return self

    def cells(self, pictures: Tensor) -> Tensor:
        """RGB bytes [n, height, width, 3], sides in multiples of 32 -> [n, 5, rows, columns]."""
        fine, coarse = self.trunk((pictures.float().permute(0, 3, 1, 2) - self.mean) / self.spread)
        coarse = self.lateral16(coarse) + _doubled(self.blocks32(self.context(coarse)))
        coarse = self.merge16(self.blocks16(coarse))
        cells: Tensor = self.predict(self.merge8(self.lateral8(fine) + _doubled(coarse)))
        return cells

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        boxes, logits = decode(self.cells(pictures))
        return boxes, logits.sigmoid()
