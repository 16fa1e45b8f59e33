"""Decides where in a frame the detector looks. Water is mostly empty, and what has not changed is still so."""

import numpy as np

from edge.core.boxes import NO_BOXES, NOTHING, Detections, inside, sizes, touching
from edge.core.frame import Frame
from edge.core.pictures import Floats, Picture
from edge.detect.detector import SURE_HULL, Detector, non_max_suppression
from edge.detect.motion_gate import CELLS, MotionGate

SMALL = 0.04  # of the frame's width: the ordinary look is unsure of narrower vessels
CLOSE_UP = np.array([0.112, 0.114])  # of the frame's width and height
CLOSE_UP_SIDE = 224
MOST_MOVING = 6  # more small changes than this are rain, glitter or a pan
LONGEST_REST = 4  # frames for which small changes are let be, after they have turned out to be nothing
MOST_PLACES = 60
NEAR = 0.02 * np.array([-1, -1, 1, 1])
BORDER = 0.02


class RoiScheduler:
    """One for each camera."""

    def __init__(self, detector: Detector, least_score: float, sweep_s: float) -> None:
        self._detector, self._least_score, self._sweep_s = detector, least_score, sweep_s
        self._changes, self._found, self._stirred = MotionGate(), NOTHING, (NO_BOXES, NO_BOXES)
        self._swept_s, self._turn = -np.inf, 0
        self._rest = self._resting = 0

    def __call__(self, frame: Frame, followed: Floats) -> Detections:
        """The vessels, best first. `followed` are the boxes of the tracks that are under way or lost."""
        sweeping = frame.stream_s >= self._swept_s + self._sweep_s
        changed, stirring = self._worth_a_look(self._changes.find(frame.thumbnail, followed, sweeping))
        followed = followed[sizes(followed).min(1) > 0]
        if sweeping or len(places := np.vstack([changed, followed])) > MOST_PLACES:
            self._found, self._swept_s = self._detector(frame.picture, self._least_score), frame.stream_s
        elif len(places):
            stale = touching(self._found.boxes, places).any(1)
            places = np.vstack([places, self._found.boxes[stale & (self._found.scores >= SURE_HULL)]])
            fresh, kept = self._detector.around(frame.picture, places, followed, self._least_score), self._found[~stale]
            self._found = _together(fresh, kept[inside(kept.boxes, fresh.boxes).max(1, initial=0) < 0.7])
        if (place := self._worth_a_close_up(followed, stirring)) is not None:
            self._found = _together(self._found, self._close_up(frame.picture, place))
        if len(stirring):
            vessel = touching(self._found.boxes[self._found.scores >= SURE_HULL], stirring).any()
            self._resting = self._rest = 0 if vessel else min(self._rest + 1, LONGEST_REST)
        return self._found

    def _worth_a_look(self, changed: Floats) -> tuple[Floats, Floats]:
        """All such changes, and the small among them. A wave stirs once; a boat stirs one place again and again."""
        is_small = sizes(changed).max(1) < SMALL + 2 / CELLS[0]
        small, (last, before) = changed[is_small], self._stirred
        self._stirred = small, last
        again = touching(small + NEAR, last).any(1) & touching(small + 2 * NEAR, before).any(1)
        stirring = small[again] if again.sum() <= MOST_MOVING and not self._resting else NO_BOXES
        self._resting = max(self._resting - 1, 0)
        return np.vstack([changed[~is_small], stirring]), stirring

    def _worth_a_close_up(self, followed: Floats, moving: Floats) -> Floats | None:
        """At most one a frame."""
        large = np.vstack([self._found.boxes, followed])
        large = large[sizes(large)[:, 0] >= SMALL] + 2 * NEAR
        within = (followed[:, 0] > 0) & (followed[:, 2] < 1)  # or it is the end of a larger hull
        # What is followed comes first, so that a track is not dropped for a wave.
        for places in (followed[(sizes(followed)[:, 0] < SMALL) & within], moving):
            if len(places := places[inside(places, large).max(1, initial=0) < 0.5]):
                self._turn += 1
                return np.asarray(places[self._turn % len(places)])
        return None

    def _close_up(self, picture: Picture, place: Floats) -> Detections:
        whole = np.array(picture.shape[1::-1])
        span = np.ceil(CLOSE_UP * whole).astype(int)
        left, top = corner = ((place[:2] + place[2:]) / 2 * whole - span / 2).clip(0, whole - span).astype(int)
        part = picture[top : top + span[1], left : left + span[0]]
        found = self._detector.look(part, CLOSE_UP_SIDE, self._least_score)
        found = found[((found.boxes > BORDER) & (found.boxes < 1 - BORDER)).all(1)]  # the rest are cut by it
        found = Detections((found.boxes * np.tile(span, 2) + np.tile(corner, 2)) / np.tile(whole, 2), found.scores)
        return found[sizes(found.boxes)[:, 0] < 1.5 * SMALL]


def _together(first: Detections, second: Detections) -> Detections:
    return non_max_suppression((first + second).best_first()) if len(second) else first
