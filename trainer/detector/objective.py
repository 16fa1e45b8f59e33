"""Quality focal and GIoU losses: a cell's score learns how well its own box fits."""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_area, generalized_box_iou_loss

from trainer.detector.network import STRIDE, StarterDetector, cell_centres
from trainer.engine.loop import Batch, Objective


def assign(centres: Tensor, boxes: Tensor) -> Tensor:
    """For each cell, the smallest box whose middle it lies in, or -1."""
    middle, size = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    radius = (0.2 * size).clamp(0.7 * STRIDE, 2.5 * STRIDE)
    near = ((centres[:, None] - middle).abs() <= radius).all(-1) & (size > 0).all(-1)
    area, owner = torch.where(near, size.prod(-1), torch.inf).min(1)
    return torch.where(area.isfinite(), owner, -1)


def _touched(centres: Tensor, boxes: Tensor) -> Tensor:
    middle, size = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    return (((centres[:, None] - middle).abs() <= (size + STRIDE) / 2).all(-1) & (size > 0).all(-1)).any(1)


def _paired_overlap(first: Tensor, second: Tensor) -> Tensor:
    shared = (first[:, 2:].minimum(second[:, 2:]) - first[:, :2].maximum(second[:, :2])).clamp(min=0).prod(-1)
    return shared / (box_area(first) + box_area(second) - shared)


class DetectorObjective(Objective):
    def __init__(self, network: StarterDetector, fixed_statistics: bool = False) -> None:
        super().__init__()
        self.network = network
        self.fixed_statistics = fixed_statistics

    def begin_step(self, step: int) -> None:
        self.network.train(not self.fixed_statistics)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        cells = self.network.cells(batch["pictures"])
        boxes, logits = self.network.decode(cells)
        centres = cell_centres(cells)
        owner = torch.stack([assign(centres, vessels) for vessels in batch["boxes"]])
        doubtful = torch.stack([_touched(centres, unsure) for unsure in batch["doubtful"]]) & (owner < 0)
        picture, cell = (owner >= 0).nonzero(as_tuple=True)
        found, wanted = boxes[picture, cell], batch["boxes"][picture, owner[picture, cell]]

        # A large hull owns many cells, and must not drown the small ones.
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
