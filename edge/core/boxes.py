"""Geometry of boxes. A box is (left, top, right, bottom), in shares of the frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.core.pictures import Floats

FRAME_MARGIN = 0.012  # a box this near to a side of the frame counts as cut off by it


@dataclass(frozen=True, eq=False)
class Detections:
    boxes: Floats  # [n, 4]
    scores: Floats  # [n]

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Any) -> "Detections":
        return Detections(self.boxes[rows], self.scores[rows])

    def __add__(self, other: "Detections") -> "Detections":
        return Detections(np.vstack([self.boxes, other.boxes]), np.concatenate([self.scores, other.scores]))

    def best_first(self) -> "Detections":
        return self[np.argsort(-self.scores, kind="stable")]


NO_BOXES: Floats = np.zeros((0, 4))
NOTHING = Detections(NO_BOXES, np.zeros(0))


def sizes(boxes: Floats) -> Floats:
    """[..., 2]: width and height."""
    return np.maximum(boxes[..., 2:] - boxes[..., :2], 0)


def _areas(boxes: Floats) -> Floats:
    extent = sizes(boxes)
    return extent[:, 0] * extent[:, 1]


def _shared_area(first: Floats, second: Floats) -> Floats:
    width = np.minimum(first[:, 2, None], second[:, 2]) - np.maximum(first[:, 0, None], second[:, 0])
    height = np.minimum(first[:, 3, None], second[:, 3]) - np.maximum(first[:, 1, None], second[:, 1])
    return np.asarray(np.maximum(width, 0) * np.maximum(height, 0))


def overlap(first: Floats, second: Floats) -> Floats:
    """[n, m]: intersection over union."""
    shared = _shared_area(first, second)
    return np.asarray(shared / (_areas(first)[:, None] + _areas(second) - shared + 1e-12))


def inside(first: Floats, second: Floats) -> Floats:
    """[n, m]: the share of each first box that lies within each second."""
    return np.asarray(_shared_area(first, second) / (_areas(first)[:, None] + 1e-12))


def touching(first: Floats, second: Floats) -> NDArray[np.bool_]:
    """[n, m]: whether they share any area."""
    return _shared_area(first, second) > 0


def shows_both_ends(box: Floats) -> bool:
    """Neither the left nor the right side of the frame cuts the hull off."""
    return bool(box[0] > FRAME_MARGIN and box[2] < 1 - FRAME_MARGIN)


def shows_whole_waterline(box: Floats) -> bool:
    return shows_both_ends(box) and bool(box[3] < 1 - FRAME_MARGIN)


def waterline_middle(boxes: Floats) -> Floats:
    """[..., 2]: the middle of each box's bottom edge. This point is a vessel's position for masks, zones and lines."""
    return np.stack([(boxes[..., 0] + boxes[..., 2]) / 2, boxes[..., 3]], -1)


def rounded(box: Floats) -> tuple[float, float, float, float]:
    left, top, right, bottom = (round(float(edge), 4) for edge in box)
    return left, top, right, bottom
