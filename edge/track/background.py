"""A model of a fixed camera's empty scene. It tells piers and cranes, which can look like vessels, from vessels."""

import numpy as np

from edge.core.pictures import Floats, Picture
from edge.core.scaling import shrunk

SIZE = (160, 90)
LEAST_CONTRAST = 20  # grey levels; a pixel that differs by more has changed
LEARNING_STEP = 2  # the most grey levels by which one frame changes the background
SAME_CORRELATION = 0.8
PAN_SHARE = 0.03  # if more than this share of the frame has changed, the camera may have turned
VESSEL_MARGIN = 0.03 * np.array([-1, -1, 1, 1])


class BackgroundModel:
    def __init__(self) -> None:
        self.may_have_panned = False
        self._current = np.zeros((0, 0), np.float32)
        self._background = np.zeros((0, 0), np.float32)

    def update(self, thumbnail: Picture, under_way: Floats) -> None:
        """Keep a running median, except in the boxes of vessels `under_way`. A vessel that moors becomes background."""
        self._current = shrunk(thumbnail, *SIZE).astype(np.float32)
        background = self._background if self._background.size else self._current
        visible = np.ones(SIZE[::-1], bool)
        for patch in _patches(under_way + VESSEL_MARGIN):
            visible[patch] = False
        change = (self._current - background) * visible
        self._background = background + change.clip(-LEARNING_STEP, LEARNING_STEP)
        self.may_have_panned = bool((abs(change) > LEAST_CONTRAST).mean() > PAN_SHARE)

    def is_background(self, boxes: Floats) -> list[bool]:
        """Whether each box shows only background. Correlation is used because it ignores a change of light."""
        return [_correlation(self._current[one], self._background[one]) > SAME_CORRELATION for one in _patches(boxes)]


def _patches(boxes: Floats) -> list[tuple[slice, slice]]:
    """Each has a margin of one pixel, so that it includes the outline of a hull of one colour."""
    pixels = (boxes * np.tile(SIZE, 2) + [-1, -1, 2, 2]).clip(0).astype(int).tolist()
    return [np.s_[top:bottom, left:right] for left, top, right, bottom in pixels]


def _correlation(first: Floats, second: Floats) -> float:
    first = (first - first.mean()).ravel()
    second = (second - second.mean()).ravel()
    return float(first @ second / (np.sqrt((first @ first) * (second @ second)) + 1e-6))
