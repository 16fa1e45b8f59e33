"""What a fixed camera sees when nothing passes. Piers and cranes can look like vessels, but they are always there."""

import numpy as np

from edge.core.pictures import Floats, Picture
from edge.core.scaling import shrunk

SIZE = (160, 90)
CONTRAST = 20  # grey levels
SETTLING = 2  # grey levels that the background moves towards each frame
SAME = 0.8  # correlation
UPSET = 0.03  # the share of the frame that differs when the camera may have turned


class BackgroundModel:
    def __init__(self) -> None:
        self._now = self._usual = np.zeros((0, 0), np.float32)
        self.upset = False

    def update(self, thumbnail: Picture, passing: Floats) -> None:
        """A running median, except behind the `passing` vessels. One that moors becomes background."""
        self._now, clear = shrunk(thumbnail, *SIZE).astype(np.float32), np.ones(SIZE[::-1], bool)
        usual = self._usual if self._usual.size else self._now
        for patch in _patches(passing + 0.03 * np.array([-1, -1, 1, 1])):
            clear[patch] = False
        change = (self._now - usual) * clear
        self._usual, self.upset = (
            usual + change.clip(-SETTLING, SETTLING),
            bool((abs(change) > CONTRAST).mean() > UPSET),
        )

    def holds(self, boxes: Floats) -> list[bool]:
        """Whether each box shows nothing but background, in whatever light."""
        return [_correlation(self._now[patch], self._usual[patch]) > SAME for patch in _patches(boxes)]


def _patches(boxes: Floats) -> list[tuple[slice, slice]]:
    """With a pixel's margin, in which a plain hull shows its outline."""
    pixels = (boxes * np.tile(SIZE, 2) + [-1, -1, 2, 2]).clip(0).astype(int).tolist()
    return [np.s_[top:bottom, left:right] for left, top, right, bottom in pixels]


def _correlation(first: Floats, second: Floats) -> float:
    first, second = (first - first.mean()).ravel(), (second - second.mean()).ravel()
    return float(first @ second / (np.sqrt((first @ first) * (second @ second)) + 1e-6))
