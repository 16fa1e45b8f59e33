"""A closer look where something small moves, or is being followed. The whole frame is looked at made small."""

import cv2
import numpy as np

from edge.detect.boxes import Detections, inside, sizes
from edge.detect.detector import Detector, one_box_each
from edge.pictures import Floats, Picture
from edge.window.crop import resized

GLANCE = (640, 360)
SMALL = 0.04  # of the frame's width: the whole-frame look is unsure of narrower vessels
CLOSE_UP = np.array([0.16, 0.17])  # of the frame's width and height
CLOSE_UP_SIDE = 320
FEWEST_MOVING_PX = 8
MOST_MOVING = 6  # more than this is rain, glitter or a pan
CONTRAST = 30  # grey levels
SETTLING = 0.1  # of the way that the background moves towards each frame
BORDER = 0.02


class Lookout:
    """One for each camera. It costs at most one close-up a frame."""

    def __init__(self, detector: Detector) -> None:
        self._detector, self._turn = detector, 0
        self._background: Floats | None = None

    def __call__(self, picture: Picture, followed: Floats, least_score: float) -> Detections:
        """The vessels, best first. `followed` are the boxes of the tracks that are under way."""
        found, moving = self._detector(picture, least_score), self._moving(picture)
        large = found.boxes[sizes(found.boxes)[:, 0] >= SMALL]
        # What is followed comes first, so that a track is not dropped for a wave.
        for places in (followed[sizes(followed)[:, 0] < SMALL], moving):
            if len(places := places[inside(places, large).max(1, initial=0) < 0.5]):
                self._turn += 1
                both = found + self._close_up(picture, places[self._turn % len(places)], least_score)
                return one_box_each(both[np.argsort(-both.scores, kind="stable")])
        return found

    def _moving(self, picture: Picture) -> Floats:
        """[n, 4]: the small patches that differ from the background."""
        grey = cv2.blur(cv2.cvtColor(resized(picture, *GLANCE), cv2.COLOR_RGB2GRAY), (3, 3)).astype(np.float32)
        background = grey if self._background is None else self._background
        self._background = background + SETTLING * (grey - background)
        changed = (np.abs(grey - background) > CONTRAST).astype(np.uint8)
        stats = cv2.connectedComponentsWithStats(cv2.morphologyEx(changed, cv2.MORPH_CLOSE, np.ones((5, 9))))[2][1:]
        stats = stats[stats[:, cv2.CC_STAT_AREA] >= FEWEST_MOVING_PX]
        boxes = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]) / np.tile(GLANCE, 2)
        return np.asarray(boxes[(sizes(boxes)[:, 0] < SMALL) & (len(boxes) <= MOST_MOVING)])

    def _close_up(self, picture: Picture, place: Floats, least_score: float) -> Detections:
        whole = np.array(picture.shape[1::-1])
        span = np.ceil(CLOSE_UP * whole).astype(int)
        left, top = corner = ((place[:2] + place[2:]) / 2 * whole - span / 2).clip(0, whole - span).astype(int)
        found = self._detector.look(picture[top : top + span[1], left : left + span[0]], CLOSE_UP_SIDE, least_score)
        found = found[((found.boxes > BORDER) & (found.boxes < 1 - BORDER)).all(1)]  # the rest are cut by it
        found = Detections((found.boxes * np.tile(span, 2) + np.tile(corner, 2)) / np.tile(whole, 2), found.scores)
        return found[sizes(found.boxes)[:, 0] < 1.5 * SMALL]
