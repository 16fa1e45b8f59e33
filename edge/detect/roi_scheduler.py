"""Chooses the regions of interest (ROIs) of a frame: the places where the detector has to run.

Most of a frame is empty water. The detector runs only on motion and on tracks, and elsewhere the earlier detections
are kept. A regular sweep of all that has changed even faintly finds what this has missed.
"""

from copy import copy
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edge.core.boxes import NO_BOXES, NOTHING, Detections, inside, sizes, touching
from edge.core.frame import Frame
from edge.core.pictures import Floats, Picture
from edge.core.scaling import SIDE_MULTIPLE, scaled_size, shrunk
from edge.detect.detector import Detector
from edge.detect.motion_gate import CELLS, MotionGate
from edge.detect.phantoms import without_phantoms
from edge.detect.suppression import PART_SHARE, merged

SMALL_WIDTH = 0.04  # of the frame; a narrower vessel is detected reliably only in a close-up
SMALL_MOTION = SMALL_WIDTH + 2 / CELLS[0]  # such a vessel may also change the cell on each side of it
CLOSE_UP_SIZE = np.array([0.112, 0.114])  # of the frame's width and height
CLOSE_UP_SIDE = 224  # pixels, for that size. Most close-ups need only a part of it
CLOSE_UP_CONTEXT_PX = np.array([48, 18])  # on each side of the target, which may be only one end of a boat
CLOSE_UP_BORDER = 0.02  # a box this near to a side of the close-up is cut off by it
MOST_SMALL_MOTIONS = 6  # more than this in one frame are rain, glitter or a turn of the camera
LONGEST_BACKOFF = 4  # after motion with no detection, skip small motion for up to this many frames
MOST_ROIS = 60
SWEEPS_PER_FULL_FRAME = 8
NEARBY = 0.02 * np.array([-1, -1, 1, 1])  # widens a box


class RoiScheduler:
    """Detects the vessels in one camera's frames, which it must be given in order."""

    def __init__(self, detector: Detector, least_score: float, sweep_s: float) -> None:
        self.found = NOTHING
        self.motion = NO_BOXES  # in the last frame
        self.unexamined = NO_BOXES  # its small motion that has had no close-up, away from the known vessels
        self._detector = detector
        self._least_score = least_score
        self._sweep_s = sweep_s
        self._motion_gate = MotionGate()
        self._last_sweep_s = -np.inf
        self._last_full_frame_s = -np.inf
        self._recent_small_motion = (NO_BOXES, NO_BOXES)  # in the last frame, and in the one before it
        self._last_tracked = NO_BOXES
        self._close_ups = 0
        self._backoff = 0  # in frames
        self._frames_to_skip = 0

    def copy(self) -> Self:
        """One that can take a frame without changing this one."""
        other = copy(self)
        other._motion_gate = copy(self._motion_gate)
        return other

    def __call__(
        self, frame: Frame, tracked: Floats, resting: Floats = NO_BOXES, after_skip: bool = False
    ) -> Detections:
        """The vessels, best first. `tracked` are the boxes of the tracks to detect again, with or without motion.

        The `resting` vessels are known to be in their places, so small motion on them is only their swaying.
        Small tracks take turns at having a close-up. `after_skip`, none of them can wait.
        """
        is_sweep = frame.stream_s >= self._last_sweep_s + self._sweep_s
        full_frame = is_sweep and frame.stream_s >= self._last_full_frame_s + SWEEPS_PER_FULL_FRAME * self._sweep_s
        self._last_sweep_s = frame.stream_s if is_sweep else self._last_sweep_s
        motion = self.motion = self._motion_gate.find(frame.thumbnail, tracked, full_frame, with_faint=is_sweep)
        is_small = sizes(motion).max(1) < SMALL_MOTION
        is_sway = inside(motion, resting[sizes(resting)[:, 0] >= SMALL_WIDTH]).max(1, initial=0) >= 0.5
        small_motion = self._repeated(motion[is_small & ~is_sway])
        tracked = tracked[sizes(tracked).min(1) > 0]
        rois = np.vstack([motion[~is_small], small_motion, tracked])
        self._forget_moved(motion)
        self._last_tracked = tracked
        if full_frame or len(rois) > MOST_ROIS:
            self.found = self._detector(frame.picture, self._least_score)
            self._last_full_frame_s = frame.stream_s
        elif len(rois):
            self._refresh(frame.picture, rois, tracked)
        targets = self._choose_close_ups(tracked, small_motion, MOST_SMALL_MOTIONS if after_skip else 1)
        for target in targets:
            self.found = merged(self.found, self.close_up(frame.picture, target))
        if len(small_motion):
            was_vessel = touching(self.found.boxes[self._confident()], small_motion).any()
            self._backoff = 0 if was_vessel else min(self._backoff + 1, LONGEST_BACKOFF)
            self._frames_to_skip = self._backoff
        vessels = np.vstack([self.found.boxes[self._confident()], tracked])
        examined = np.vstack([vessels[sizes(vessels)[:, 0] >= SMALL_WIDTH], targets])
        self.unexamined = motion[is_small & (inside(motion, examined).max(1, initial=0) < 0.5)]
        return self.found

    def _confident(self) -> NDArray[np.bool_]:
        return self.found.scores >= self._detector.scores.confident_score

    def _forget_moved(self, motion: Floats) -> None:
        """A small, fast boat may have moved so far that no ROI touches its earlier box."""
        boxes = self.found.boxes
        has_moved = touching(boxes, self._last_tracked).any(1) & touching(boxes, motion).any(1)
        self.found = self.found[~has_moved | (sizes(boxes)[:, 0] >= SMALL_WIDTH)]

    def _repeated(self, small_motion: Floats) -> Floats:
        """The small motion that was also seen nearby in the last two frames. Waves rarely repeat like this."""
        last, before_last = self._recent_small_motion
        self._recent_small_motion = small_motion, last
        if self._frames_to_skip:
            self._frames_to_skip -= 1
            return NO_BOXES
        in_last = touching(small_motion + NEARBY, last).any(1)
        repeated = small_motion[in_last & touching(small_motion + 2 * NEARBY, before_last).any(1)]
        return repeated if len(repeated) <= MOST_SMALL_MOTIONS else NO_BOXES

    def _refresh(self, picture: Picture, rois: Floats, tracked: Floats) -> None:
        """Replace the earlier detections that touch the ROIs, and keep the others."""
        stale = touching(self.found.boxes, rois).any(1)
        rois = np.vstack([rois, self.found.boxes[stale & self._confident()]])
        fresh = self._detector.around(picture, rois, tracked, self._least_score)
        kept = self.found[~stale]
        self.found = merged(fresh, kept[inside(kept.boxes, fresh.boxes).max(1, initial=0) < PART_SHARE])

    def _choose_close_ups(self, tracked: Floats, small_motion: Floats, most_tracks: int) -> Floats:
        """The small boxes to enlarge in this frame. If there are too many, they are taken in rotation."""
        known = np.vstack([self.found.boxes, tracked])
        large = known[sizes(known)[:, 0] >= SMALL_WIDTH] + 2 * NEARBY
        # A small box at a side of the frame may be the end of a larger hull.
        is_small_vessel = (sizes(tracked)[:, 0] < SMALL_WIDTH) & (tracked[:, 0] > 0) & (tracked[:, 2] < 1)
        # Tracks come first, so that a wave cannot make the tracker lose a boat.
        for boxes, most in ((tracked[is_small_vessel], most_tracks), (small_motion, 1)):
            candidates = boxes[inside(boxes, large).max(1, initial=0) < 0.5]
            if len(candidates):
                self._close_ups += 1
                return np.roll(candidates, -self._close_ups, 0)[:most]
        return NO_BOXES

    def close_up(self, picture: Picture, target: Floats) -> Detections:
        """The small vessels in an enlarged part of the picture around `target`."""
        frame_px = np.array(picture.shape[1::-1])
        largest_px = np.ceil(CLOSE_UP_SIZE * frame_px)
        largest_input_px = np.array(scaled_size(CLOSE_UP_SIDE, *largest_px))
        zoom = largest_input_px / largest_px
        needed_px = sizes(target) * frame_px * zoom + 2 * CLOSE_UP_CONTEXT_PX
        input_px = np.minimum(np.ceil(needed_px / SIDE_MULTIPLE) * SIDE_MULTIPLE, largest_input_px).astype(int)
        part_px = (input_px / zoom).round().clip(1).astype(int)
        corner = ((target[:2] + target[2:]) / 2 * frame_px - part_px / 2).clip(0, frame_px - part_px).astype(int)
        left, top = corner
        part = picture[top : top + part_px[1], left : left + part_px[0]]
        found = self._detector.run_pass(shrunk(part, *input_px), int(input_px.max()), self._least_score)
        found = found[((found.boxes > CLOSE_UP_BORDER) & (found.boxes < 1 - CLOSE_UP_BORDER)).all(1)]
        boxes = (found.boxes * np.tile(part_px, 2) + np.tile(corner, 2)) / np.tile(frame_px, 2)
        small = Detections(boxes, found.scores)[sizes(boxes)[:, 0] < 1.5 * SMALL_WIDTH]
        return without_phantoms(picture, small, self.found, self._detector.scores)
