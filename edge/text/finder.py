"""Finds lines of text in a picture, with a DB detector (Liao et al., 2020)."""

import math
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import cv2
import numpy as np

from edge.core.boxes import inside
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
SAME_PLACE = 0.7  # the share of one box that lies in the other

# Letters that are too small for a box still leave a trace. These were chosen on the canal's training boats.
HINT_THRESHOLD = 0.01
LEAST_HINT = 0.1  # the sum of its pixels' probabilities
TALLEST_HINT_PX = 16  # larger letters need no closer look
WINDOW_PX = 80, 32  # its least width, and its height
MOST_WINDOWS = 5
OUTWARDS = np.array([-1, -1, 1, 1])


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

    def __call__(self, picture: Picture, scale: float, at_hints: bool = False) -> list[TextBox]:
        """Search the picture, enlarged by `scale`. The likeliest lines come first.

        With `at_hints` it is searched at half that scale, and at the whole only where that shows a trace of small text.
        """
        scale = min(scale, LARGEST_SIDE_PX / max(picture.shape[:2]))
        lines = self._at_hints(picture, scale) if at_hints else _lines(self._probabilities(picture, scale), scale)
        return sorted(lines, key=lambda box: -box.score)

    def _at_hints(self, picture: Picture, scale: float) -> list[TextBox]:
        coarse = self._probabilities(picture, scale / 2)
        found = [box for one in _windows(coarse) for box in self._in_window(picture, scale, one / (scale / 2))]
        lines: list[TextBox] = []
        for box in (*found, *_lines(coarse, scale / 2)):
            if inside(box.bounds()[None], np.reshape([one.bounds() for one in lines], (-1, 4))).sum() < SAME_PLACE:
                lines.append(box)
        return lines

    def _in_window(self, picture: Picture, scale: float, window: Floats) -> list[TextBox]:
        """It grows until it cuts no line, since the rest of a line may be what tells two sisters apart."""
        limits = np.tile(picture.shape[1::-1], 2)
        left, top, right, bottom = edges = window.round().clip(0, limits).astype(int)
        probabilities = self._probabilities(picture[top:bottom, left:right], scale)
        lines = [box.moved(int(left), int(top)) for box in _lines(probabilities, scale)]
        reaches = [box.bounds() + WIDEST_SPACE * box.height * np.array([-1, 0, 1, 0]) for box in lines]
        shortfalls = (np.reshape(reaches, (-1, 4)).round().clip(0, limits) - edges) * OUTWARDS
        if (is_cut := shortfalls.max(0, initial=0) > 0).any():
            growth = shortfalls.max(0) + SIDE_MULTIPLE / scale
            return self._in_window(picture, scale, edges + OUTWARDS * is_cut * growth)
        return lines

    def _probabilities(self, picture: Picture, scale: float) -> Floats:
        scaled = resized(picture, picture.shape[1] * scale, picture.shape[0] * scale)
        rows, columns = scaled.shape[:2]
        padding = 0, -rows % SIDE_MULTIPLE, 0, -columns % SIDE_MULTIPLE
        padded = np.asarray(cv2.copyMakeBorder(scaled, *padding, cv2.BORDER_REPLICATE))
        return self._graph(padded[None])[0][0, 0, :rows, :columns]


def _windows(probabilities: Floats) -> list[Floats]:
    """Around the strongest traces of small text."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats((probabilities > HINT_THRESHOLD).astype(np.uint8))
    strengths = np.bincount(labels.ravel(), probabilities.ravel(), count)[1:]
    strongest = np.argsort(-strengths, kind="stable")[: (strengths > LEAST_HINT).sum()]
    windows: list[Floats] = []
    for left, top, width, height, _ in stats[1:][strongest]:
        hint = np.array([[left, top, left + width, top + height]])
        if height > TALLEST_HINT_PX or inside(hint, np.reshape(windows, (-1, 4))).max(initial=0) > 0.99:
            continue
        size = np.array([max(WINDOW_PX[0], width + WINDOW_PX[1]), WINDOW_PX[1]])
        start = np.minimum((hint[0, :2] + hint[0, 2:] - size) // 2, probabilities.shape[::-1] - size).clip(0)
        windows.append(np.concatenate([start, start + size]))
        if len(windows) == MOST_WINDOWS:
            break
    return windows


def _lines(probabilities: Floats, scale: float) -> list[TextBox]:
    boxes = _joined([box for box in _boxes(probabilities, scale) if box.score >= LEAST_SCORE])
    return [box for box in boxes if box.length >= LEAST_ASPECT * box.height and abs(box.angle) <= STEEPEST]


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
