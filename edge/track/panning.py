"""How far the camera itself has turned between two frames."""

import cv2
import numpy as np

from edge.core.pictures import Floats, Picture
from edge.core.scaling import shrunk

THUMBNAIL = (320, 180)
FEWEST_CORNERS = 12
STEADY_PX = 0.75


class PanEstimator:
    def __init__(self) -> None:
        self._before: Picture | None = None

    def note(self, thumbnail: Picture) -> None:
        self._before = shrunk(thumbnail, *THUMBNAIL)

    def measure(self, thumbnail: Picture, vessels: Floats) -> Floats:
        """The shift, in shares of the frame, that most of the background outside `vessels` agrees on."""
        before, now = self._before, shrunk(thumbnail, *THUMBNAIL)
        self._before, background = now, np.ones_like(now)
        for left, top, right, bottom in (vessels * np.tile(THUMBNAIL, 2) + [-6, -6, 6, 6]).clip(0).astype(int):
            background[top:bottom, left:right] = 0
        if before is None:
            return np.zeros(2)
        corners = cv2.goodFeaturesToTrack(before, 80, 0.02, 10, mask=background)
        if corners is None or len(corners) < FEWEST_CORNERS:
            return np.zeros(2)
        moved, followed, _ = cv2.calcOpticalFlowPyrLK(before, now, corners, corners.copy(), maxLevel=3)
        shifts = (moved - corners).reshape(-1, 2)
        shift = np.median(shifts, 0)
        agreed = (np.abs(shifts - shift).max(1) < 1 + 0.2 * np.abs(shift).max()) & followed.ravel().astype(bool)
        return np.asarray(shift / THUMBNAIL * (agreed.mean() > 0.5 and np.abs(shift).max() > STEADY_PX))
