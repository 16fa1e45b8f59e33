"""The first half of the pipeline, which each camera runs on its own thread: from frames to tracks."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

from edge.app.frame_rate import DetailSchedule, FrameRate, WindowFilling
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
from edge.track.state import Track, TrackState, boxes_of, expected_boxes
from edge.track.tracker import Tracker, is_duplicate
from edge.video.status import StatusChange

log = logging.getLogger(__name__)

MOST_UNCONFIRMED_HITS = 10  # a track that is still in doubt after this waits for motion


@dataclass(frozen=True)
class FrameResult:
    frame: Frame
    seen: list[TrackState]
    ended: list[int]  # track numbers
    found: Detections = NOTHING


class CameraWorker:
    def __init__(self, camera: CameraSettings, site: Site, detector: Detector) -> None:
        """`site` must have the bundle's defaults."""
        self.camera = camera
        self._detector = detector
        self._roi_scheduler = RoiScheduler(detector, site.track.keep_score, site.detect.sweep_s)
        self._background = BackgroundModel()
        self._pan_estimator = PanEstimator()
        self._mooring_watch = MooringWatch()
        self._occlusions = Occlusions()
        self._home_view = HomeView()
        self._tracker = Tracker(site.track, detector.scores)
        self._snapshot_score = site.identity.moving_score
        self._filling = WindowFilling()
        self._rate = FrameRate(site.detect, self._filling)
        self._detail_schedule = DetailSchedule(self._filling)
        probe = ChangeProbe(detector, self._roi_scheduler, site.track.start_score)
        self._selector = FrameSelector(self._rate, self._tracker, probe, self._unmasked, site.detect.longest_skip_s)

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
        tracked = expected_boxes(filter(self._needs_detection, tracks), now_s)
        found = self._unmasked(self._roi_scheduler(frame, tracked))
        self._background.update(thumbnail, expected_boxes((one for one in tracks if one.under_way), now_s))
        if tracks and self._background.may_have_panned:
            self._tracker.pan(self._pan_estimator.measure(thumbnail, found.boxes))
        else:
            self._pan_estimator.skip(thumbnail)
        is_background = self._background.is_background(found.boxes)
        seen, ended = self._tracker.update(found, now_s, is_background, self._mooring_watch)
        self._rate.update(self._tracker.tracks)
        self._filling.update(self._tracker.tracks, now_s)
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
        found = self._unmasked(self._detector(frame.picture, self._snapshot_score))
        vessels: list[TrackState] = []
        for box, score in zip(found.boxes, found.scores.tolist(), strict=True):
            if not is_duplicate(box, [vessel.box for vessel in vessels]):
                vessels.append(
                    TrackState(len(vessels), box, frame.stream_s, score, score, has_moved=True, in_front=NO_BOXES)
                )
        return FrameResult(frame, vessels, [], found)

    def _unmasked(self, found: Detections) -> Detections:
        """The masks may be changed while it runs."""
        return unmasked(found, self.camera)

    def _needs_detection(self, track: Track) -> bool:
        """Whether the detector must run on this track even if the picture has not changed there."""
        if not track.confirmed:
            return track.hits < MOST_UNCONFIRMED_HITS or track.clear_hits > 0
        is_lost = track.misses > 0 and not track.is_hidden
        return track.under_way or (is_lost and track.best_score >= self._detector.scores.search_score)
