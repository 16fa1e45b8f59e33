"""Says whether a camera still shows the view that its lines and zones were drawn on."""

import logging

import cv2
import numpy as np
from numpy.typing import NDArray

from edge.core.pictures import Floats, Picture
from edge.core.scaling import shrunk
from edge.core.settings import CameraSettings
from edge.track.panning import SIZE, outside_of

log = logging.getLogger(__name__)

Shift = tuple[float, float]  # of the picture, in shares of the frame

RADIUS = 8  # of a landmark's patch, in pixels
CAPTION_BAND = 0.12  # of the height, at the top and the bottom. A caption does not turn with the camera
SAME_CORRELATION = 0.8
FEWEST_LANDMARKS = 12
FEWEST_VOTES = 8  # for a shift
# If this many landmarks are in their places, the others were on clouds, waves or a hull.
FEWEST_IN_PLACE = 5
LEAST_SHARE_IN_PLACE = 0.15
MOST_LIGHT_RATIO = 1.5
RENEW_EVERY_S = 5
MOST_SHIFT = 0.1  # a turn changes the perspective, so a larger one cannot be taken out
LONGEST_AWAY_S = 1800  # after this, the camera has been aimed anew


class HomeView:
    """It follows landmarks, which are small patches around corners. When in doubt, the camera has not turned."""

    def __init__(self) -> None:
        self._areas: object = None
        self._points = np.zeros((0, 2), int)
        self._patches = np.zeros((0, 2 * RADIUS + 1, 2 * RADIUS + 1), np.float32)
        self._light: Floats = np.ones(2, np.float32)
        self._renewed_s = -np.inf
        self._offset: NDArray[np.int_] | None = np.zeros(2, int)  # in pixels. None if no landmark can be found
        self._was_plain = False  # many landmarks were found in the frame before
        self._is_steady = False  # and the landmarks before these lasted until they were renewed, as waves do not

    def update(self, camera: CameraSettings, thumbnail: Picture, vessels: Floats, time_s: float) -> Shift | None:
        """Returns how far the picture has shifted, or None while the camera is turned away."""
        if not (camera.lines or camera.zones):
            return 0, 0
        grey = np.asarray(cv2.GaussianBlur(shrunk(thumbnail, *SIZE), (3, 3), 0), np.float32)
        picture = _without_long_edges(grey)
        light = np.array([grey.mean(), grey.std()]) + 1
        free = outside_of(vessels)
        if self._areas != (camera.lines, camera.zones):  # they have just been drawn, on this view
            self._areas = camera.lines, camera.zones
            self._renew(picture, free, light, time_s)
        if len(self._points) >= FEWEST_LANDMARKS:
            self._locate(picture, free, light)
        is_home = self._offset is not None and not self._offset.any()
        if time_s - self._renewed_s >= (RENEW_EVERY_S if is_home else LONGEST_AWAY_S):
            if self._shift() is None:
                log.warning("Camera %s has not turned back. Check its lines and zones.", camera.name)
            self._is_steady = self._was_plain
            self._renew(picture, free, light, time_s)
        return self._shift()

    def _shift(self) -> Shift | None:
        if self._offset is None or np.abs(shift := self._offset / SIZE).max() > MOST_SHIFT:
            return None
        return float(shift[0]), float(shift[1])

    def _locate(self, picture: Floats, free: Picture, light: Floats) -> None:
        was_plain = self._was_plain
        visible = 0
        for offset in (np.zeros(2, int), *([] if self._offset is None else [self._offset])):
            found, visible = self._count(picture, free, offset)
            self._was_plain = found >= FEWEST_LANDMARKS
            if found >= max(FEWEST_IN_PLACE, LEAST_SHARE_IN_PLACE * visible):
                self._offset = offset
                return
        is_home = self._offset is not None and not self._offset.any()
        if is_home and not (was_plain and self._is_steady):  # open water or darkness: there is nothing to search for
            return
        ratios = light / self._light
        if (searched := self._search(picture)) is not None:
            self._offset = searched
            self._was_plain = True
        elif was_plain and visible >= FEWEST_LANDMARKS and np.maximum(ratios, 1 / ratios).max() < MOST_LIGHT_RATIO:
            self._offset = None  # all at once, and in the same light, it shows something else

    def _count(self, picture: Floats, free: Picture, offset: NDArray[np.int_]) -> tuple[int, int]:
        """How many landmarks are found at this offset, and how many could be."""
        points = self._points + offset
        rows = np.flatnonzero(((points >= RADIUS) & (points < np.subtract(SIZE, RADIUS))).all(1))
        rows = rows[free[points[rows, 1], points[rows, 0]] > 0]
        correlations = (_patches(picture, points[rows]) * self._patches[rows]).sum((1, 2))
        return int((correlations >= SAME_CORRELATION).sum()), len(rows)

    def _search(self, picture: Floats) -> NDArray[np.int_] | None:
        """Each landmark votes for the offset at which it fits best."""
        places = [cv2.minMaxLoc(cv2.matchTemplate(picture, one, cv2.TM_CCOEFF_NORMED)) for one in self._patches]
        fits = np.array([best for _, best, _, _ in places]) >= SAME_CORRELATION
        offsets = (np.array([place for *_, place in places]) + RADIUS - self._points)[fits]
        agree = np.abs(offsets[:, None] - offsets).max(2) <= 2 + 0.05 * np.abs(offsets).max(1, keepdims=True)
        if agree.sum(1).max(initial=0) < FEWEST_VOTES:
            return None
        return np.asarray(np.median(offsets[agree[agree.sum(1).argmax()]], 0).round(), int)

    def _renew(self, picture: Floats, free: Picture, light: Floats, time_s: float) -> None:
        band = round(CAPTION_BAND * SIZE[1]) + RADIUS
        mask = np.zeros_like(free)
        mask[band:-band, RADIUS:-RADIUS] = free[band:-band, RADIUS:-RADIUS]
        corners = cv2.goodFeaturesToTrack(picture, maxCorners=60, qualityLevel=0.02, minDistance=12, mask=mask)
        self._points = np.zeros((0, 2), int) if corners is None else corners.reshape(-1, 2).astype(int)
        self._patches = _patches(picture, self._points)
        self._light = light
        self._renewed_s = time_s
        self._offset = np.zeros(2, int)


def _patches(picture: Floats, points: NDArray[np.int_]) -> NDArray[np.float32]:
    """[n, size, size], of unit length. The sum of the product of two is their correlation."""
    windows = np.lib.stride_tricks.sliding_window_view(picture, (2 * RADIUS + 1,) * 2)
    patches = windows[points[:, 1] - RADIUS, points[:, 0] - RADIUS]
    patches = patches - patches.mean((1, 2), keepdims=True)
    return np.asarray(patches / (np.sqrt((patches**2).sum((1, 2), keepdims=True)) + 1e-6), np.float32)


def _without_long_edges(grey: Floats) -> Floats:
    """A horizon or a quay looks the same after a pan, and a mast after a tilt. They would seem to be in place."""
    for size in ((2 * RADIUS + 1, 1), (1, 2 * RADIUS + 1)):
        grey = grey - cv2.blur(grey, size)
    return grey
