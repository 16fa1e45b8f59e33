"""Finds the places where the picture has changed since the detector last ran there."""

import cv2
import numpy as np

from edge.core.boxes import NO_BOXES, inside, sizes
from edge.core.frame import THUMBNAIL
from edge.core.pictures import Floats, Picture

CELL_PX = 8
CELLS = np.array(THUMBNAIL) // CELL_PX  # columns and rows
CELL_KERNEL = np.ones((CELL_PX, CELL_PX), np.uint8)
SWAY_KERNEL = np.ones((3, 5), np.uint8)  # masts and cameras sway, so an edge may move this far without counting

# A cell has changed if it differs by more than LEAST_CONTRAST + NOISE_FACTOR * its noise. Levels are grey levels.
LEAST_CONTRAST = 12
NOISE_FACTOR = 2
FAINT_CONTRAST = 6  # whatever the noise, which has soon taken up a faint hull that stays
FEWEST_FAINT_CELLS = 4  # side by side. The detector needs a close-up for anything narrower
MOST_NOISE = 30  # so that a hull is still noticed on very rough water
FIRST_NOISE_STEP = 5  # how far one frame moves the estimate of the noise, at first
LEAST_NOISE_STEP = 0.5  # and in the long run


class MotionGate:
    """Waves, leaves and sensor noise change all the time, so each cell of a grid learns its own noise level."""

    def __init__(self) -> None:
        self._reference: Picture | None = None
        self._swept: Picture | None = None
        self._noise = np.zeros(CELLS[::-1])
        self._frames = 0

    def find(self, thumbnail: Picture, vessels: Floats, full_frame: bool, with_faint: bool = False) -> Floats:
        """[n, 4]: the boxes that have changed. `full_frame` says that the detector will run on the whole frame.

        The reference picture is updated only in those boxes, or everywhere with `full_frame`. In other places, a slow
        change adds up until it is noticed. `with_faint` adds one box around all that has changed even faintly beside
        the `vessels`. That has its own reference, since the small motion of a creeping bow is not always examined.
        """
        now = np.asarray(cv2.blur(thumbnail, (3, 3)), np.uint8)
        if self._reference is None or self._swept is None:
            self._reference = self._swept = now
            return NO_BOXES
        change = _change(self._reference, now)
        limit = LEAST_CONTRAST + NOISE_FACTOR * cv2.blur(self._noise, (3, 3))
        self._update_noise(change.astype(float), vessels)
        cells = _groups(change > limit)
        if with_faint:
            faint = _groups(_change(self._swept, now) > FAINT_CONTRAST)
            is_explained = inside(faint, vessels * np.tile(CELLS, 2)).max(1, initial=0) > 0.5
            if len(faint := faint[(sizes(faint)[:, 0] >= FEWEST_FAINT_CELLS) & ~is_explained]):
                cells = np.vstack([cells, [*faint[:, :2].min(0), *faint[:, 2:].max(0)]])
                self._swept = _updated(self._swept, now, cells[-1:])
        self._reference = _updated(self._reference, now, cells)
        if full_frame:
            self._reference = self._swept = now
        return np.asarray(cells / np.tile(CELLS, 2))

    def _update_noise(self, change: Floats, vessels: Floats) -> None:
        """A running median of each cell's change, so rare motion hardly affects it. Cells on a vessel are skipped."""
        self._frames += 1
        step = max(LEAST_NOISE_STEP, FIRST_NOISE_STEP / self._frames**0.5) * np.sign(change - self._noise)
        for left, top, right, bottom in (vessels * np.tile(CELLS, 2) + [0, 0, 1, 1]).astype(int):
            step[top:bottom, left:right] = 0
        self._noise = (self._noise + step).clip(0, MOST_NOISE)


def _change(reference: Picture, now: Picture) -> np.ndarray:
    """The greatest difference in each cell."""
    brighter = cv2.subtract(now, cv2.dilate(reference, SWAY_KERNEL))
    darker = cv2.subtract(cv2.erode(reference, SWAY_KERNEL), now)
    return cv2.dilate(cv2.max(brighter, darker), CELL_KERNEL, anchor=(0, 0))[::CELL_PX, ::CELL_PX]


def _updated(reference: Picture, now: Picture, cells: np.ndarray) -> Picture:
    """A new picture, since a copy of the gate may share the old one."""
    reference = reference.copy()
    for left, top, right, bottom in cells * CELL_PX:
        reference[top:bottom, left:right] = now[top:bottom, left:right]
    return reference


def _groups(is_changed: np.ndarray) -> np.ndarray:
    """[n, 4]: the box around each group of changed cells, in cells."""
    stats = cv2.connectedComponentsWithStats(is_changed.astype(np.uint8))[2][1:]
    return np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]])
