"""Where a picture has changed since the detector last looked there."""

import cv2
import numpy as np

from edge.core.boxes import NO_BOXES
from edge.core.frame import THUMBNAIL
from edge.core.pictures import Floats, Picture

CELL_PX = 8
CELLS = np.array(THUMBNAIL) // CELL_PX
CELL = np.ones((CELL_PX, CELL_PX), np.uint8)
SWAY = np.ones((3, 5), np.uint8)  # an edge that moves no further than this has not changed: masts and cameras sway
LEAST_CONTRAST = 12  # grey levels
OVER_USUAL = 2
MOST_USUAL = 30  # so that a hull still stands out from the wildest water
LEARNING = 0.5, 5  # grey levels that a cell's usual change moves by: in the long run, and at first


class MotionGate:
    """Waves, leaves and sensor noise change all the time, so each cell learns how much is usual for it."""

    def __init__(self) -> None:
        self._seen: Picture | None = None
        self._usual, self._thumbnails = np.zeros(CELLS[::-1]), 0

    def find(self, thumbnail: Picture, vessels: Floats, sweeping: bool) -> Floats:
        """[n, 4]. The caller looks at them, or at everything if it is `sweeping`. Elsewhere slow change adds up."""
        now = np.asarray(cv2.blur(thumbnail, (3, 3)), np.uint8)
        if self._seen is None:
            self._seen = now
            return NO_BOXES
        brighter, darker = (
            cv2.subtract(now, cv2.dilate(self._seen, SWAY)),
            cv2.subtract(cv2.erode(self._seen, SWAY), now),
        )
        change = cv2.dilate(cv2.max(brighter, darker), CELL, anchor=(0, 0))[::CELL_PX, ::CELL_PX]
        changed = change > LEAST_CONTRAST + OVER_USUAL * cv2.blur(self._usual, (3, 3))
        self._learn(change.astype(float), vessels)
        stats = cv2.connectedComponentsWithStats(changed.astype(np.uint8))[2][1:]
        cells = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]])
        for left, top, right, bottom in [(0, 0, *THUMBNAIL)] if sweeping else cells * CELL_PX:
            self._seen[top:bottom, left:right] = now[top:bottom, left:right]
        return np.asarray(cells / np.tile(CELLS, 2))

    def _learn(self, change: Floats, vessels: Floats) -> None:
        """A running median, which what passes now and then does not move. Under a vessel it stands still."""
        self._thumbnails += 1
        step = max(LEARNING[0], LEARNING[1] / self._thumbnails**0.5) * np.sign(change - self._usual)
        for left, top, right, bottom in (vessels * np.tile(CELLS, 2) + [0, 0, 1, 1]).astype(int):
            step[top:bottom, left:right] = 0
        self._usual = (self._usual + step).clip(0, MOST_USUAL)
