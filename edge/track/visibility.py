"""Says where a camera sees too little to tell whether a vessel is there: in darkness, fog or glare."""

import cv2
import numpy as np
from numpy.typing import NDArray

from edge.core.pictures import Floats, Picture

GRID = (32, 18)
# The picture is dim if its brightness or its contrast is below this share of the usual, and that many grey levels less.
DIM_SHARE = 0.45
LEAST_LOSS = np.array([20, 8])
# Time constants. The usual level must outlast a night, and must not follow a white hull that passes close by.
RISE_S = 300
FALL_S = 86_400
SCENE_S = 900
GLARE_LEVEL = 230
GLARE_GAIN = 30  # over the cell's usual level, so that a white hull or sky that is always there is no glare
GLARE_SHARE = 0.3  # of a box


class Visibility:
    def __init__(self) -> None:
        self._is_dim = False
        self._glare = np.zeros(GRID[::-1], bool)
        self._usual_levels: Floats | None = None
        self._usual_cells: Floats = np.zeros(GRID[::-1])
        self._time_s = 0.0

    def update(self, thumbnail: Picture, time_s: float) -> None:
        cells = cv2.resize(thumbnail, GRID, interpolation=cv2.INTER_AREA).astype(float)
        low, middle, high = np.sort(cells, None)[np.array([1, 2, 3]) * cells.size // 4]
        levels = np.array([middle, high - low])
        if self._usual_levels is None:
            self._usual_levels = levels
            self._usual_cells = cells
        step_s = max(time_s - self._time_s, 0)
        self._time_s = time_s
        loss = self._usual_levels - levels
        self._is_dim = bool(((levels < DIM_SHARE * self._usual_levels) & (loss > LEAST_LOSS)).any())
        self._glare = (cells >= GLARE_LEVEL) & (cells > self._usual_cells + GLARE_GAIN)
        self._usual_levels = self._usual_levels - loss * np.minimum(step_s / np.where(loss < 0, RISE_S, FALL_S), 1)
        self._usual_cells = self._usual_cells + (cells - self._usual_cells) * min(step_s / SCENE_S, 1)

    def is_poor(self, boxes: Floats) -> NDArray[np.bool_]:
        if self._is_dim or not self._glare.any():
            return np.full(len(boxes), self._is_dim)
        cells = (boxes.clip(0, 0.999) * np.tile(GRID, 2)).astype(int).tolist()
        shares = [self._glare[top : bottom + 1, left : right + 1].mean() for left, top, right, bottom in cells]
        return np.array(shares) >= GLARE_SHARE
