"""Tells whether a vessel has appeared since the last key frame, without disturbing the tracker."""

from collections import deque

import numpy as np

from edge.core.boxes import NO_BOXES, NOTHING, Detections, inside, overlap, sizes, touching
from edge.core.frame import Frame
from edge.core.pictures import Floats
from edge.detect.detector import Detector
from edge.detect.motion_gate import MotionGate
from edge.detect.roi_scheduler import MOST_ROIS, SMALL_MOTION, SMALL_WIDTH, RoiScheduler

MOST_CLOSE_UPS = 6
SAME_VESSEL = 0.5  # intersection over union
MOST_FALSE_ALARMS = 32


class ChangeProbe:
    """Runs the detector on every change at once.

    The ROI scheduler waits for small motion to repeat nearby, and a fast boat moves too far between two key frames.
    """

    def __init__(self, detector: Detector, scheduler: RoiScheduler, least_score: float) -> None:
        self._detector = detector
        self._scheduler = scheduler
        self._least_score = least_score
        self._motion_gate = MotionGate()
        self._false_alarms: deque[Floats] = deque(maxlen=MOST_FALSE_ALARMS)

    def note(self, frame: Frame, tracked: Floats) -> None:
        """The next key frame is compared with this frame."""
        self._motion_gate.find(frame.thumbnail, tracked, full_frame=True)

    def newcomers(self, frame: Frame, tracked: Floats) -> Detections | None:
        """The vessels that are not in the `tracked` boxes. None if there are too many small changes to examine."""
        motion = self._motion_gate.find(frame.thumbnail, tracked, full_frame=False)
        is_small = sizes(motion).max(1) < SMALL_MOTION
        large_vessels = tracked[sizes(tracked)[:, 0] >= SMALL_WIDTH]
        small = motion[is_small & (inside(motion, large_vessels).max(1, initial=0) < 0.5)]
        if len(small) > MOST_CLOSE_UPS or len(motion) > MOST_ROIS:
            return None
        found = NOTHING
        if not is_small.all():
            found = self._detector.around(frame.picture, motion[~is_small], NO_BOXES, self._least_score)
        for target in small:
            found += self._scheduler.close_up(frame.picture, target)
        known = np.vstack([tracked, *self._false_alarms])
        is_new = overlap(found.boxes, known).max(1, initial=0) < SAME_VESSEL
        return found[is_new & (found.scores >= self._least_score) & touching(found.boxes, motion).any(1)]

    def note_false_alarms(self, boxes: Floats) -> None:
        """The frames before showed that nothing moves there."""
        self._false_alarms.extend(boxes)
