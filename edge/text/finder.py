"""Finds lines of text in a picture, with a DB detector (Liao et al., 2020)."""

import math
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import cv2
import numpy as np

from edge.core.pictures import Floats, Picture
from edge.core.scaling import SIDE_MULTIPLE, resized
from edge.inference.backends.interface import Graph

LARGEST_SIDE_PX = 2560
PIXEL_THRESHOLD = 0.2
LEAST_SCORE = 0.5
LEAST_ASPECT = 1.6  # a shorter box holds one character at most, and is nearly always a fender or a window
STEEPEST = math.radians(40)
MARGIN_RATIO = 1.4  # the detector marks the middle of a line. This ratio gives the rest, as in its training
WIDEST_SPACE = 2.5  # between two words of one line, in heights of their boxes


@dataclass(frozen=True)
class TextBox:
    """The middle of a line, in pixels. It is nearly as high as the line's capitals."""

    x: float
    y: float
    length: float
    height: float
    angle: float  # clockwise, in radians
    score: float

    @classmethod
    def around(cls, points: Floats, score: float) -> Self:
        (x, y), (length, height), degrees = cv2.minAreaRect(points.astype(np.float32))
        if length < height:
            length, height = height, length
            degrees += 90
        return cls(x, y, length, height, math.radians((degrees + 90) % 180 - 90), score)

    @property
    def margin(self) -> float:
        return MARGIN_RATIO * self.length * self.height / (2 * (self.length + self.height))

    @property
    def direction(self) -> Floats:
        return np.array([math.cos(self.angle), math.sin(self.angle)])

    def corners(self, margin: float = 0) -> Floats:
        along = self.direction * (self.length / 2 + margin)
        across = self.direction[::-1] * [-1, 1] * (self.height / 2 + margin)
        return np.array([-along - across, along - across, along + across, across - along]) + np.array([self.x, self.y])

    def bounds(self) -> Floats:
        """The upright box around the whole line: left, top, right, bottom."""
        corners = self.corners(self.margin)
        return np.concatenate([corners.min(0), corners.max(0)])

    def moved(self, right: float, down: float) -> Self:
        return replace(self, x=self.x + right, y=self.y + down)


class TextFinder:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def __call__(self, picture: Picture, scale: float) -> list[TextBox]:
        """Search the picture, enlarged by `scale`. The likeliest lines come first."""
        height, width = picture.shape[:2]
        scale = min(scale, LARGEST_SIDE_PX / max(height, width))
        scaled = resized(picture, width * scale, height * scale)
        rows, columns = scaled.shape[:2]
        padding = 0, -rows % SIDE_MULTIPLE, 0, -columns % SIDE_MULTIPLE
        padded = np.asarray(cv2.copyMakeBorder(scaled, *padding, cv2.BORDER_REPLICATE))
        probabilities = self._graph(padded[None])[0][0, 0, :rows, :columns]
        boxes = _joined([box for box in _boxes(probabilities, scale) if box.score >= LEAST_SCORE])
        lines = [box for box in boxes if box.length >= LEAST_ASPECT * box.height and abs(box.angle) <= STEEPEST]
        return sorted(lines, key=lambda box: -box.score)


def _boxes(probabilities: Floats, scale: float) -> list[TextBox]:
    count, labels, stats, _ = cv2.connectedComponentsWithStats((probabilities > PIXEL_THRESHOLD).astype(np.uint8))
    boxes = []
    for label in range(1, count):
        left, top, width, height, area = stats[label]
        if area >= 12:
            window = np.s_[top : top + height, left : left + width]
            inside = labels[window] == label
            centres = np.argwhere(inside)[:, ::-1] + [left + 0.5, top + 0.5]
            box = TextBox.around(centres / scale, float(probabilities[window][inside].mean()))
            boxes.append(replace(box, length=box.length + 1 / scale, height=box.height + 1 / scale))
    return boxes


def _joined(boxes: list[TextBox]) -> list[TextBox]:
    """The detector often gives each word a box of its own."""
    while pair := next((pair for pair in combinations(boxes, 2) if _are_one_line(*pair)), None):
        score = float(np.average([one.score for one in pair], weights=[one.length for one in pair]))
        line = TextBox.around(np.vstack([one.corners() for one in pair]), score)
        boxes = [*(one for one in boxes if one not in pair), line]
    return boxes


def _are_one_line(first: TextBox, second: TextBox) -> bool:
    long, short = (first, second) if first.length > second.length else (second, first)
    right = short.x - long.x
    down = short.y - long.y
    along = abs(right * math.cos(long.angle) + down * math.sin(long.angle))
    across = abs(down * math.cos(long.angle) - right * math.sin(long.angle))
    return (
        0.65 < short.height / long.height < 1.5
        and across < 0.6 * long.height
        and along - (long.length + short.length) / 2 < WIDEST_SPACE * long.height
    )
