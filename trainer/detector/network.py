"""The starter detector: three stages of ResNet-18, a small pyramid, and one box for each 8-pixel cell."""

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.utils import freeze
from torch import Tensor, nn
from torch.nn import functional

STRIDE = 8
TRUNK = "resnet18.a1_in1k"


def _layer(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, dilation * (size // 2), dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def cell_centres(cells: Tensor) -> Tensor:
    """[rows × columns, 2]: x and y, in pixels, of each cell of a [..., rows, columns] map."""
    rows, columns = (torch.arange(count, device=cells.device) for count in cells.shape[-2:])
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return (torch.stack([x, y], -1).flatten(0, 1).float() + 0.5) * STRIDE


class StarterDetector(nn.Module):
    """ResNet's last stage holds three quarters of its weights; a thin, dilated one sees as far instead."""

    mean: Tensor
    spread: Tensor

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.trunk = timm.create_model(TRUNK, pretrained=pretrained, features_only=True, out_indices=(2, 3))
        freeze(self.trunk, ["conv1", "bn1", "layer1"])
        self.context = nn.Sequential(_layer(256, 128, stride=2), _layer(128, 128), _layer(128, 128, dilation=2))
        self.lateral16 = _layer(256, 128, 1)
        self.merge16 = _layer(128, 64)
        self.lateral8 = _layer(128, 64, 1)
        self.merge8 = nn.Sequential(_layer(64, 64), _layer(64, 64))
        self.predict = nn.Conv2d(64, 5, 3, padding=1)
        with torch.no_grad():
            self.predict.weight.mul_(0.1)
            self.predict.get_parameter("bias").copy_(torch.tensor([-4.5, 1.5, 0.7, 1.5, 0.7]))
        self.register_buffer("mean", 255 * torch.tensor(IMAGENET_DEFAULT_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("spread", 255 * torch.tensor(IMAGENET_DEFAULT_STD).view(3, 1, 1), persistent=False)

    def cells(self, pictures: Tensor) -> Tensor:
        """RGB bytes [n, height, width, 3], sides in multiples of 32 -> [n, 5, rows, columns]."""
        fine, coarse = self.trunk((pictures.float().permute(0, 3, 1, 2) - self.mean) / self.spread)
        coarse = self.merge16(self.lateral16(coarse) + functional.interpolate(self.context(coarse), scale_factor=2.0))
        return self.predict(self.merge8(self.lateral8(fine) + functional.interpolate(coarse, scale_factor=2.0)))

    @staticmethod
    def decode(cells: Tensor) -> tuple[Tensor, Tensor]:
        """Boxes [n, cells, 4] in pixels, and logits [n, cells] of their overlap with a vessel."""
        centres, flat = cell_centres(cells), cells.flatten(2).transpose(1, 2).float()
        reach = flat[..., 1:].clamp(max=6).exp() * STRIDE
        return torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1), flat[..., 0]

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        boxes, logits = self.decode(self.cells(pictures))
        return boxes, logits.sigmoid()
