"""Quality focal and GIoU losses: each cell's score is trained to predict the IoU of its own box."""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_area, generalized_box_iou_loss

from trainer.detector.network import STRIDE, StarterDetector, cell_centres, decode
from trainer.engine.loop import Batch, Objective


def _middle_and_size(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]


def _within(centres: Tensor, middle: Tensor, radius: Tensor) -> Tensor:
    """[n, boxes, cells]"""
    across, down = ((centres[:, axis] - middle[..., axis, None]).abs() <= radius[..., axis, None] for axis in (0, 1))
    return across & down


def assign(centres: Tensor, boxes: Tensor) -> Tensor:
    """[n, cells]: the smallest of the boxes [n, boxes, 4] whose middle part a cell lies in, or -1."""
    middle, size = _middle_and_size(boxes)
    near = _within(centres, middle, (0.2 * size).clamp(0.7 * STRIDE, 5 * STRIDE)) & (size > 0).all(-1, keepdim=True)
    area, owner = torch.where(near, size.prod(-1, keepdim=True), torch.inf).min(1)
    return torch.where(area.isfinite(), owner, -1)


def _touched(centres: Tensor, boxes: Tensor) -> Tensor:
    middle, size = _middle_and_size(boxes)
    return (_within(centres, middle, (size + STRIDE) / 2) & (size > 0).all(-1, keepdim=True)).any(1)


def _paired_overlap(first: Tensor, second: Tensor) -> Tensor:
    shared = (first[:, 2:].minimum(second[:, 2:]) - first[:, :2].maximum(second[:, :2])).clamp(min=0).prod(-1)
    return shared / (box_area(first) + box_area(second) - shared)


class DetectorObjective(Objective):
    def __init__(self, network: StarterDetector) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        cells = self.network.cells(batch["pictures"])
        boxes, logits = decode(cells)
        centres = cell_centres(cells)
        owner = assign(centres, batch["boxes"])
        doubtful = _touched(centres, batch["doubtful"]) & (owner < 0)
        picture, cell = (owner >= 0).nonzero(as_tuple=True)
        found = boxes[picture, cell]
        wanted = batch["boxes"][picture, owner[picture, cell]]

        # A large hull has many cells. Weigh each of them less, so that small vessels still count.
        _, vessel, cells_owned = (picture * batch["boxes"].shape[1] + owner[picture, cell]).unique(
            return_inverse=True, return_counts=True
        )
        share = (4 / cells_owned[vessel]).sqrt()
        weight = (~doubtful).float().index_put((picture, cell), share)
        quality = torch.zeros_like(logits).index_put((picture, cell), _paired_overlap(found.detach(), wanted))
        focal = functional.binary_cross_entropy_with_logits(logits, quality, reduction="none")
        focal = focal * (logits.sigmoid() - quality).square()
        total = share.sum().clamp(min=1)
        return {
            "score": 2 * (focal * weight).sum() / total,
            "box": 2 * (generalized_box_iou_loss(found, wanted) * share).sum() / total,
        }
