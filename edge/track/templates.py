"""Tiny pictures of what lies in a box. They show that a moored vessel is still there, without the detector."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from edge.core.boxes import sizes
from edge.core.pictures import Floats, Picture

COLUMNS, ROWS = 16, 8
MARGIN = 0.08 * np.array([-1, -1, 1, 1])  # in sizes of the box, so that the hull's outline is a part of the template
SHIFTS = np.tile(list(product((-0.05, 0, 0.05), (-0.1, 0, 0.1))), 2)  # likewise: how far off a detected box may be


@dataclass(frozen=True, eq=False)
class Template:
    box: Floats
    pattern: Floats  # of unit length, or zero. The product of two patterns is their correlation
    time_s: float


class PatchReader:
    """Reads many boxes of one frame at once, from its integral image."""

    def __init__(self, thumbnail: Picture) -> None:
        self._sums = cv2.integral(thumbnail)
        self._size = np.array(thumbnail.shape[::-1])

    def contrasts(self, boxes: Floats) -> Floats:
        """The range of grey levels in each box, after averaging has removed the sensor's noise."""
        return np.asarray(np.ptp(self._cells(boxes), axis=(1, 2)))

    def patterns(self, boxes: Floats) -> Floats:
        """[n, d]. Each row loses its mean, because a horizon or a quay is still there when the vessel has left."""
        cells = self._cells(boxes)
        centred = (cells - cells.mean(2, keepdims=True)).reshape(len(boxes), ROWS * COLUMNS)
        return np.asarray(centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6))

    def likeness(self, template: Template, box: Floats) -> float:
        """The best correlation of the template with this box, or with one that is slightly off."""
        return float((self.patterns(box + SHIFTS * np.tile(sizes(box), 2)) @ template.pattern).max())

    def _cells(self, boxes: Floats) -> Floats:
        """[n, rows, columns]: mean grey levels."""
        pixels = (boxes + MARGIN * np.tile(sizes(boxes), 2)).clip(0, 1) * np.tile(self._size, 2)
        left, right = (one[:, None] for one in _edges(pixels[:, 0], pixels[:, 2], COLUMNS, self._size[0]))
        top, bottom = (one[..., None] for one in _edges(pixels[:, 1], pixels[:, 3], ROWS, self._size[1]))
        sums = self._sums
        totals = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        return np.asarray(totals / ((right - left) * (bottom - top)))


def _edges(start: Floats, end: Floats, count: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """[n, count] twice: where each cell begins and ends. A cell has at least one pixel."""
    edges = (start[:, None] + (end - start)[:, None] * np.arange(count + 1) / count).round().astype(int)
    first = np.minimum(edges[:, :-1], size - 1)
    return first, np.maximum(edges[:, 1:], first + 1)
