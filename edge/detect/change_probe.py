"""Detects the vessels in a key frame ahead of its turn, without disturbing what is known from the frames before it."""

from collections import deque
from typing import NamedTuple

import numpy as np

from edge.core.boxes import Detections, overlap, touching
from edge.core.frame import Frame
from edge.core.pictures import Floats
from edge.detect.roi_scheduler import MOST_ROIS, RoiScheduler

MOST_CLOSE_UPS = 6
SAME_VESSEL = 0.5  # intersection over union
MOST_FALSE_ALARMS = 32


class Probed(NamedTuple):
    found: Detections  # as the ROI scheduler gives them, if this frame is the next
    changed: Detections  # those at places that have changed, with any from further close-ups


class ChangeProbe:
    """Examines every change at once.

    The ROI scheduler waits for small motion to repeat nearby, and a fast boat moves too far between two key frames.
    """

    def __init__(self, scheduler: RoiScheduler) -> None:
        self._scheduler = scheduler
        self._trial: tuple[Frame, RoiScheduler] | None = None
        self._false_alarms: deque[Floats] = deque(maxlen=MOST_FALSE_ALARMS)

    def look_ahead(self, frame: Frame, tracked: Floats, resting: Floats) -> Probed | None:
        """None if there are too many small changes to examine."""
        trial = self._scheduler.copy()
        found = trial(frame, tracked, resting, after_skip=True)
        self._trial = frame, trial
        if len(trial.unexamined) > MOST_CLOSE_UPS or len(trial.motion) > MOST_ROIS:
            return None
        changed = sum((trial.close_up(frame.picture, target) for target in trial.unexamined), found)
        false_alarms = np.reshape(self._false_alarms, (-1, 4))
        is_known = overlap(changed.boxes, false_alarms).max(1, initial=0) >= SAME_VESSEL
        return Probed(found, changed[touching(changed.boxes, trial.motion).any(1) & ~is_known])

    def detect(self, frame: Frame, tracked: Floats, resting: Floats) -> Detections:
        """The vessels in the next frame. If that is the one that was looked at, the detector need not run again."""
        trial = self._trial
        self._trial = None
        if trial and trial[0] is frame:
            self._scheduler = trial[1]
            return self._scheduler.found
        return self._scheduler(frame, tracked, resting)

    def note_false_alarms(self, boxes: Floats) -> None:
        """The frames before showed that nothing moves there."""
        self._false_alarms.extend(boxes)
