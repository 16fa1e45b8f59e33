"""Measures how far the camera has turned between two frames, by optical flow."""

import cv2
import numpy as np

from edge.core.pictures import Floats, Picture
from edge.core.scaling import shrunk

SIZE = (320, 180)
FEWEST_CORNERS = 12
LEAST_SHIFT_PX = 0.75


class PanEstimator:
    def __init__(self) -> None:
        self._previous: Picture | None = None

    def skip(self, thumbnail: Picture) -> None:
        """Keep this frame for the next measurement, without measuring it."""
        self._previous = shrunk(thumbnail, *SIZE)

    def measure(self, thumbnail: Picture, vessels: Floats) -> Floats:
        """The shift of the picture outside the `vessels`, in shares of the frame. Zero unless most corners agree."""
        previous = self._previous
        current = shrunk(thumbnail, *SIZE)
        self._previous = current
        if previous is None:
            return np.zeros(2)
        mask = outside_of(vessels)
        corners = cv2.goodFeaturesToTrack(previous, maxCorners=80, qualityLevel=0.02, minDistance=10, mask=mask)
        if corners is None or len(corners) < FEWEST_CORNERS:
            return np.zeros(2)
        moved, found, _ = cv2.calcOpticalFlowPyrLK(previous, current, corners, corners.copy(), maxLevel=3)
        shifts = (moved - corners).reshape(-1, 2)
        shift = np.median(shifts, 0)
        agrees = (np.abs(shifts - shift).max(1) < 1 + 0.2 * np.abs(shift).max()) & found.ravel().astype(bool)
        has_panned = agrees.mean() > 0.5 and np.abs(shift).max() > LEAST_SHIFT_PX
        return np.asarray(shift / SIZE) if has_panned else np.zeros(2)


def outside_of(vessels: Floats) -> Picture:
    """A mask of `SIZE` that is 0 on and around these boxes."""
    mask = np.ones(SIZE[::-1], np.uint8)
    for left, top, right, bottom in (vessels * np.tile(SIZE, 2) + [-6, -6, 6, 6]).clip(0).astype(int):
        mask[top:bottom, left:right] = 0
    return mask
