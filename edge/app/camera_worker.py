"""The first half of the pipeline, which each camera runs by itself: from frames to tracks."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from edge.core.boxes import NO_BOXES, inside, sizes
from edge.core.errors import HullprintError
from edge.core.frame import Frame
from edge.core.pictures import Floats
from edge.core.settings import CameraSettings, Site
from edge.detect.detector import Detector
from edge.detect.roi_scheduler import RoiScheduler
from edge.track.areas import unmasked
from edge.track.background import BackgroundModel
from edge.track.panning import PanEstimator
from edge.track.tracker import Track, Tracker, TrackState
from edge.video.status import StatusChange

log = logging.getLogger(__name__)

TIMESTAMP_JITTER_S = 0.005
STRIDE = 0.2  # of its own size, that a vessel may move between two looks
WORTH_FINDING = 0.5  # the score from which a lost track that lay still is searched for
PIECE = 0.75  # a box with this share inside a better one is a part of that hull
STEADY_HITS = 5  # after which a track's speed is known


@dataclass(frozen=True)
class FrameResult:
    frame: Frame
    seen: list[TrackState]
    ended: list[int]


class CameraWorker:
    def __init__(self, camera: CameraSettings, site: Site, detector: Detector) -> None:
        self.camera, self._tracker, self._panning = camera, Tracker(site.track), PanEstimator()
        self._roi_scheduler, self._background = (
            RoiScheduler(detector, site.track.keep_score, site.detect.sweep_s),
            BackgroundModel(),
        )
        self._detector = detector
        self._snapshot_score = site.identity.moving_score
        self._shortest_step_s = 1 / site.detect.rate_hz
        self._longest_step_s = max(1 / site.detect.idle_rate_hz, self._shortest_step_s)
        self._claimed_s, self._step_s = -np.inf, self._shortest_step_s

    def wants(self, frame: Frame) -> bool:
        """Ships are slow: a few frames a second will do, and fewer the slower they are."""
        if frame.snapshot:
            return True
        if due := frame.stream_s >= self._claimed_s + self._step_s - TIMESTAMP_JITTER_S:
            self._claimed_s = frame.stream_s
        return due

    def __call__(self, item: Frame | StatusChange) -> FrameResult | StatusChange:
        if isinstance(item, StatusChange):
            self._tracker.clear()
            return item
        if item.snapshot:
            return FrameResult(item, self._vessels_in(item), [])
        try:
            thumbnail = item.thumbnail
        except HullprintError as error:  # a damaged picture in a folder
            log.warning("Skipped: %s", error.args[0])
            return FrameResult(item, [], [])
        tracks, now_s = self._tracker.tracks, item.stream_s
        found = unmasked(self._roi_scheduler(item, _expected(filter(_needs_a_look, tracks), now_s)), self.camera)
        self._background.update(thumbnail, _expected((one for one in tracks if one.under_way), now_s))
        if tracks and self._background.upset:
            self._tracker.pan(self._panning.measure(thumbnail, found.boxes))
        else:
            self._panning.note(thumbnail)
        seen, ended = self._tracker.update(found, now_s, self._background.holds(found.boxes))
        self._step_s = min([self._longest_step_s, *map(self._step_for, self._tracker.tracks)])
        return FrameResult(item, seen, ended)

    def _vessels_in(self, frame: Frame) -> list[TrackState]:
        """A snapshot is taken because something passes, so its vessels count as having moved."""
        found = unmasked(self._detector(frame.picture, self._snapshot_score), self.camera)
        vessels: list[TrackState] = []
        for box, score in zip(found.boxes, found.scores.tolist(), strict=True):
            hulls = np.reshape([vessel.box for vessel in vessels], (-1, 4))
            if not (inside(box[None], hulls) > PIECE).any():
                vessels.append(TrackState(len(vessels), box, frame.stream_s, score, score, True, NO_BOXES))
        return vessels

    def _step_for(self, track: Track) -> float:
        if not track.under_way:
            return self._longest_step_s
        if track.hits < STEADY_HITS or track.misses:
            return self._shortest_step_s
        sizes_a_second = (np.abs(track.motion.speed) / np.tile(sizes(track.box).clip(0.01), 2)).max()
        return max(STRIDE / max(sizes_a_second, 1e-6), self._shortest_step_s)


def _needs_a_look(track: Track) -> bool:
    """Whether or not the picture has changed there."""
    return track.under_way or not track.confirmed or (track.misses > 0 and track.best_score >= WORTH_FINDING)


def _expected(tracks: Iterable[Track], time_s: float) -> Floats:
    return np.reshape([track.expected(time_s) for track in tracks], (-1, 4))
