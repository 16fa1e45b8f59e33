"""Quality focal and GIoU losses: a cell's score learns how well its own box fits."""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_area, generalized_box_iou_loss

from trainer.detector.network import DetectorNetwork, Scale, cell_centres, decode
from trainer.engine.loop import Batch, Objective


def _middle_and_size(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]


def _within(centres: Tensor, middle: Tensor, radius: Tensor) -> Tensor:
    """[n, boxes, cells]"""
    across, down = ((centres[:, axis] - middle[..., axis, None]).abs() <= radius[..., axis, None] for axis in (0, 1))
    return across & down


def assign(centres: Tensor, boxes: Tensor, scale: Scale) -> Tensor:
    """[n, cells]: the smallest of this scale's boxes [n, boxes, 4] whose middle a cell lies in, or -1."""
    middle, size = _middle_and_size(boxes)
    suits = (size > 0).all(-1) & (size.amax(-1) >= scale.smallest) & (size.amax(-1) <= scale.largest)
    near = _within(centres, middle, (0.2 * size).clamp(0.7 * scale.stride, 2.5 * scale.stride)) & suits[..., None]
    area, owner = torch.where(near, size.prod(-1)[..., None], torch.inf).min(1)
    return torch.where(area.isfinite(), owner, -1)


def _touched(centres: Tensor, boxes: Tensor, scale: Scale) -> Tensor:
    middle, size = _middle_and_size(boxes)
    suits = (size > 0).all(-1) & (size.amax(-1) >= scale.smallest / 2)
    return (_within(centres, middle, (size + scale.stride) / 2) & suits[..., None]).any(1)


def _paired_overlap(first: Tensor, second: Tensor) -> Tensor:
    shared = (first[:, 2:].minimum(second[:, 2:]) - first[:, :2].maximum(second[:, :2])).clamp(min=0).prod(-1)
    return shared / (box_area(first) + box_area(second) - shared)


def _summed_losses(cells: Tensor, scale: Scale, batch: Batch) -> Tensor:
    """Of one output map: the score loss, the box loss, and the weight of the cells that hold a vessel."""
    boxes, logits = decode(cells, scale.stride)
    centres = cell_centres(cells, scale.stride)
    owner = assign(centres, batch["boxes"], scale)
    doubtful = _touched(centres, batch["doubtful"], scale) & (owner < 0)
    picture, cell = (owner >= 0).nonzero(as_tuple=True)
    found = boxes[picture, cell]
    wanted = batch["boxes"][picture, owner[picture, cell]]

    # A large hull owns many cells, and must not drown the small ones.
    _, vessel, cells_owned = (picture * batch["boxes"].shape[1] + owner[picture, cell]).unique(
        return_inverse=True, return_counts=True
    )
    share = (4 / cells_owned[vessel]).sqrt()
    weight = (~doubtful).float().index_put((picture, cell), share)
    quality = torch.zeros_like(logits).index_put((picture, cell), _paired_overlap(found.detach(), wanted))
    focal = functional.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    focal = focal * (logits.sigmoid() - quality).square()
    return torch.stack([(focal * weight).sum(), (generalized_box_iou_loss(found, wanted) * share).sum(), share.sum()])


class DetectorObjective(Objective):
    def __init__(self, network: DetectorNetwork, fixed_statistics: bool = False) -> None:
        super().__init__()
        self.network = network
        self.fixed_statistics = fixed_statistics

    def begin_step(self, step: int) -> None:
        self.network.train(not self.fixed_statistics)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        maps = zip(self.network.cells(batch["pictures"]), self.network.scales, strict=True)
        score, box, total = torch.stack([_summed_losses(cells, scale, batch) for cells, scale in maps]).sum(0)
        return {"score": 2 * score / total.clamp(min=1), "box": 2 * box / total.clamp(min=1)}
