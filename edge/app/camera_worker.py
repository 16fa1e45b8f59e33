"""The first half of the pipeline, which each camera runs on its own thread: from frames to tracks."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

from edge.app.frame_rate import DetailSchedule, FrameRate, TrafficPace, WindowFilling
from edge.app.frame_selector import FrameSelector
from edge.core.boxes import NO_BOXES, NOTHING, Detections
from edge.core.errors import HullprintError
from edge.core.frame import Frame
from edge.core.settings import CameraSettings, Site
from edge.detect.change_probe import ChangeProbe
from edge.detect.detector import Detector
from edge.detect.roi_scheduler import RoiScheduler
from edge.track.areas import unmasked
from edge.track.background import BackgroundModel
from edge.track.home_view import HomeView
from edge.track.mooring import MooringWatch
from edge.track.occlusion import Occlusions
from edge.track.panning import PanEstimator
from edge.track.state import TrackState, boxes_of, expected_boxes
from edge.track.tracker import Tracker, is_duplicate
from edge.video.status import StatusChange

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FrameResult:
    frame: Frame
    seen: list[TrackState]
    ended: list[int]  # track numbers
    found: Detections = NOTHING


class CameraWorker:
    def __init__(self, camera: CameraSettings, site: Site, detector: Detector) -> None:
        """`site` must have the bundle's defaults."""
        self.pace = TrafficPace()
        self.camera = camera
        self._detector = detector
        self._probe = ChangeProbe(RoiScheduler(detector, site.track.keep_score, site.detect.sweep_s))
        self._background = BackgroundModel()
        self._pan_estimator = PanEstimator()
        self._mooring_watch = MooringWatch()
        self._occlusions = Occlusions()
        self._home_view = HomeView()
        self._tracker = Tracker(site.track, detector.scores)
        self._snapshot_score = site.identity.moving_score
        self._filling = WindowFilling()
        self._rate = FrameRate(site.detect, self._filling, self.pace)
        self._detail_schedule = DetailSchedule(self._filling)
        self._selector = FrameSelector(
            self._rate, self._tracker, self._probe, lambda: self.camera, site.detect.longest_skip_s
        )

    @property
    def interval_s(self) -> float:
        return self._rate.interval_s

    def wants(self, frame: Frame) -> bool:
        """Whether to process this frame. Ask once for each frame, in order."""
        if frame.snapshot:
            return True
        if is_due := self._rate.is_due(frame):
            self._rate.take(frame)
        return is_due

    def select(self, item: Frame | StatusChange) -> Iterator[Frame | StatusChange]:
        if isinstance(item, Frame):
            item.hide(self.camera.privacy)
        return self._selector.select(item)

    def __call__(self, item: Frame | StatusChange) -> FrameResult | StatusChange:
        if isinstance(item, StatusChange):
            self._tracker.clear()
            self._occlusions = Occlusions()
            self._mooring_watch = MooringWatch()
            return item
        item.hide(self.camera.privacy)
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
        found = unmasked(self._probe.detect(frame, *self._tracker.wanted_and_resting(now_s)), self.camera)
        self._background.update(thumbnail, expected_boxes((one for one in tracks if one.under_way), now_s))
        if tracks and self._background.may_have_panned:
            self._tracker.pan(self._pan_estimator.measure(thumbnail, found.boxes))
        else:
            self._pan_estimator.skip(thumbnail)
        is_background = self._background.is_background(found.boxes)
        seen, ended = self._tracker.update(found, now_s, is_background, self._mooring_watch)
        self.pace.update(self._tracker.tracks, frame.seen_at.timestamp() if frame.seen_at else now_s)
        self._rate.update(self._tracker.tracks)
        self._filling.update(self._tracker.tracks, seen, now_s)
        needs_picture = any(not track.moored for track in seen)
        if frame.in_main_stream and self._detail_schedule.is_due(seen, now_s):
            moving = boxes_of([track for track in self._tracker.tracks if track.under_way and not track.misses])
            frame = frame.in_main_stream(frame, moving) or frame
            needs_picture = True
        if needs_picture:  # or the writer would convert it for the crops, while all cameras wait
            frame.convert()
        frame.is_dim = self._mooring_watch.is_dim
        frame.view_shift = self._home_view.update(self.camera, thumbnail, found.boxes, now_s)
        return FrameResult(frame, *self._occlusions.update(seen, lost + ended, thumbnail, now_s), found)

    def _process_snapshot(self, frame: Frame) -> FrameResult:
        """Each vessel is a track of one frame. It counts as having moved, since a passage triggered the snapshot."""
        found = unmasked(self._detector(frame.picture, self._snapshot_score), self.camera)
        vessels: list[TrackState] = []
        for box, score in zip(found.boxes, found.scores.tolist(), strict=True):
            if not is_duplicate(box, [vessel.box for vessel in vessels]):
                vessels.append(
                    TrackState(len(vessels), box, frame.stream_s, score, score, has_moved=True, in_front=NO_BOXES)
                )
        return FrameResult(frame, vessels, [], found)
