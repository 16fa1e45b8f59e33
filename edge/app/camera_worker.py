"""The first half of the pipeline, which each camera runs on its own thread: from frames to tracks."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edge.app.detail_schedule import DetailSchedule
from edge.app.frame_selector import FrameSelector
from edge.app.window_filling import WindowFilling
from edge.core.boxes import NO_BOXES, NOTHING, sizes
from edge.core.errors import HullprintError
from edge.core.frame import Frame
from edge.core.settings import CameraSettings, Site
from edge.detect.change_probe import ChangeProbe
from edge.detect.detector import Detector
from edge.detect.roi_scheduler import RoiScheduler
from edge.track.areas import unmasked
from edge.track.background import BackgroundModel
from edge.track.mooring import MooringWatch
from edge.track.panning import PanEstimator
from edge.track.state import Track, TrackState, boxes_of, expected_boxes
from edge.track.tracker import Tracker, is_duplicate
from edge.video.status import StatusChange

log = logging.getLogger(__name__)

TIMESTAMP_JITTER_S = 0.005
MOST_MOVEMENT = 0.2  # the share of its own size that a vessel may move between two processed frames
# To end on a key frame, an interval may be a little longer. The shortest may only be a little shorter.
MOST_STRETCH = 1.1
MOST_SQUEEZE = 0.85
HITS_FOR_SPEED = 5  # after this many detections, a track's speed is known well enough
MOST_UNCONFIRMED_HITS = 10  # a track that is still in doubt after this waits for motion


@dataclass(frozen=True)
class FrameResult:
    frame: Frame
    seen: list[TrackState]
    ended: list[int]  # track numbers


class CameraWorker:
    def __init__(self, camera: CameraSettings, site: Site, detector: Detector) -> None:
        """`site` must have the bundle's defaults."""
        self.camera = camera
        self._detector = detector
        self._roi_scheduler = RoiScheduler(detector, site.track.keep_score, site.detect.sweep_s)
        self._background = BackgroundModel()
        self._pan_estimator = PanEstimator()
        self._mooring_watch = MooringWatch()
        self._tracker = Tracker(site.track, detector.scores)
        self._snapshot_score = site.identity.moving_score
        self._shortest_interval_s = 1 / site.detect.rate_hz
        self._longest_interval_s = max(1 / site.detect.idle_rate_hz, self._shortest_interval_s)
        self._interval_s = self._shortest_interval_s
        self._last_wanted_s = -np.inf
        self._filling = WindowFilling()
        self._detail_schedule = DetailSchedule(self._filling)
        probe = ChangeProbe(detector, self._roi_scheduler, site.track.start_score)
        self._selector = FrameSelector(self, probe, site.detect.longest_skip_s)

    @property
    def tracks(self) -> list[Track]:
        return self._tracker.tracks

    @property
    def interval_s(self) -> float:
        return self._interval_s

    def wants(self, frame: Frame) -> bool:
        """Whether to process this frame. Ask once for each frame, in order.

        A few frames a second are enough for vessels, and the slower they are, the fewer are needed.
        """
        if frame.snapshot:
            return True
        if is_due := self.is_due(frame):
            self.take(frame)
        return is_due

    def is_due(self, frame: Frame, at_full_rate: bool = False, next_key_s: float | None = None) -> bool:
        """With `next_key_s`, the frames until that key frame are spaced so that the last step ends on it."""
        interval_s = self._shortest_interval_s if at_full_rate else self._interval_s
        if next_key_s is not None:
            interval_s = self._fitted_to(next_key_s - self._last_wanted_s, interval_s)
        return frame.stream_s >= self._last_wanted_s + interval_s - TIMESTAMP_JITTER_S

    def take(self, frame: Frame) -> None:
        self._last_wanted_s = frame.stream_s

    def select(self, item: Frame | StatusChange) -> Iterator[Frame | StatusChange]:
        return self._selector.select(item)

    def longest_skip_s(self, limit_s: float) -> float:
        """How long the vessels under way can do without a frame. 0 while the window of one is filling."""
        under_way = [track for track in self.tracks if track.under_way]
        if any(self._filling.is_filling(track.number) for track in under_way):
            return 0
        return min([limit_s, *map(self._interval_for, under_way)])

    def __call__(self, item: Frame | StatusChange) -> FrameResult | StatusChange:
        if isinstance(item, StatusChange):
            self._tracker.clear()
            self._mooring_watch = MooringWatch()
            return item
        return self._process_snapshot(item) if item.snapshot else self._process_video_frame(item)

    def _process_video_frame(self, frame: Frame) -> FrameResult:
        try:
            thumbnail = frame.thumbnail
        except HullprintError as error:  # a damaged picture in a folder
            log.warning("Skipped: %s", error.args[0])
            return FrameResult(frame, [], [])
        now_s = frame.stream_s
        # Otherwise a track from before a gap could take over the vessel that is in its place after it.
        lost = self._tracker.update(NOTHING, now_s)[1] if frame.after_gap else []
        tracks = self._tracker.tracks
        self._mooring_watch.update(thumbnail, tracks, now_s)
        tracked = expected_boxes(filter(self._needs_detection, tracks), now_s)
        found = unmasked(self._roi_scheduler(frame, tracked), self.camera)
        self._background.update(thumbnail, expected_boxes((one for one in tracks if one.under_way), now_s))
        if tracks and self._background.may_have_panned:
            self._tracker.pan(self._pan_estimator.measure(thumbnail, found.boxes))
        else:
            self._pan_estimator.skip(thumbnail)
        is_background = self._background.is_background(found.boxes)
        seen, ended = self._tracker.update(found, now_s, is_background, self._mooring_watch)
        self._interval_s = min([self._longest_interval_s, *map(self._interval_for, self._tracker.tracks)])
        self._filling.update(self.tracks, now_s)
        needs_picture = any(not track.moored for track in seen)
        if frame.in_main_stream and self._detail_schedule.is_due(seen, now_s):
            moving = boxes_of([track for track in self.tracks if track.under_way and not track.misses])
            frame = frame.in_main_stream(frame, moving) or frame
            needs_picture = True
        if needs_picture:  # or the writer would convert it for the crops, while all cameras wait
            frame.convert()
        return FrameResult(frame, seen, lost + ended)

    def _process_snapshot(self, frame: Frame) -> FrameResult:
        """Each vessel is a track of one frame. It counts as having moved, since a passage triggered the snapshot."""
        found = unmasked(self._detector(frame.picture, self._snapshot_score), self.camera)
        vessels: list[TrackState] = []
        for box, score in zip(found.boxes, found.scores.tolist(), strict=True):
            if not is_duplicate(box, [vessel.box for vessel in vessels]):
                vessels.append(
                    TrackState(len(vessels), box, frame.stream_s, score, score, has_moved=True, in_front=NO_BOXES)
                )
        return FrameResult(frame, vessels, [])

    def _fitted_to(self, span_s: float, interval_s: float) -> float:
        """An interval near this one that divides the span. The packets of the last step need no decoding."""
        if not 0 < span_s < np.inf:
            return interval_s
        longest_s = interval_s if interval_s <= self._shortest_interval_s else MOST_STRETCH * interval_s
        fitted_s = span_s / math.ceil(span_s / (longest_s + TIMESTAMP_JITTER_S))
        return fitted_s if fitted_s >= MOST_SQUEEZE * self._shortest_interval_s else interval_s

    def _needs_detection(self, track: Track) -> bool:
        """Whether the detector must run on this track even if the picture has not changed there."""
        if not track.confirmed:
            return track.hits < MOST_UNCONFIRMED_HITS or track.clear_hits > 0
        is_lost = track.misses > 0 and not track.is_hidden
        return track.under_way or (is_lost and track.best_score >= self._detector.scores.search_score)

    def _interval_for(self, track: Track) -> float:
        """The longest time between two processed frames that still keeps this track."""
        if not track.under_way:
            return self._longest_interval_s
        if track.hits < HITS_FOR_SPEED or track.misses:
            return self._shortest_interval_s
        sizes_per_s = (np.abs(track.motion.speed) / np.tile(sizes(track.box).clip(0.01), 2)).max()
        return max(MOST_MOVEMENT / max(sizes_per_s, 1e-6), self._shortest_interval_s)
