"""The way of a frame through Hullprint:

    camera > detect > track  |  window > completion and MCFormer > fuse > match > gallery and outbox

Each camera's camera_worker does the first half, on a thread of its own. The second half takes their reports one
at a time, and the publisher takes the outbox to MQTT. Unless it is given a shared gallery or a live AIS feed,
nothing here goes by a clock or a socket, so the same frames always give the same decisions.

A snapshot skips the tracker: each vessel in it is a track of one frame, with a window of one crop.
"""

import sqlite3
import threading
from collections import Counter
from collections.abc import Callable

import cv2

from edge.app.camera_worker import CameraWorker, FrameResult
from edge.core.command_line import progress
from edge.core.events import timestamp
from edge.core.frame import Frame, Snapshot
from edge.core.settings import Site
from edge.detect.detector import Detector
from edge.register.passage import Passage
from edge.register.resolver import IdentityResolver
from edge.reid.embedder import Embedder
from edge.store import reembedding
from edge.store.drawings import with_drawings
from edge.store.gallery import Gallery
from edge.store.metadata import write_metadata
from edge.store.snapshots import DecidedSnapshots
from edge.track.areas import Route
from edge.track.state import TrackState
from edge.window.buffer import Observation, SnapshotWindow, WindowBuffer

SAVE_TRACKS_EVERY_S = 5  # so a kill costs at most this much of a passage's time


class Pipeline:
    """Any thread may use the second half while it holds the `turn`."""

    def __init__(
        self,
        site: Site,
        detector: Detector,
        embedder: Embedder,
        database: sqlite3.Connection,
        tell: Callable[[str], None],
    ) -> None:
        """`tell` gets each event, as JSON, once it is stored."""
        cv2.setNumThreads(1)  # the cameras' own threads fill the cores, and OpenCV's would only spin
        site = site.with_defaults(embedder.manifest.defaults).with_detector_scores(detector.scores)
        self.site, self.detector, self.embedder, self._tell = site, detector, embedder, tell
        self.turn = threading.RLock()
        self.camera_workers = {
            one.name: CameraWorker(with_drawings(database, one), site, detector) for one in site.cameras
        }
        self.passages: dict[str, dict[int, Passage]] = {one.name: {} for one in site.cameras}
        self.latest: dict[str, FrameResult] = {}
        self.frames: Counter[str] = Counter()
        self._saved_s: dict[str, float] = {}
        self._snapshots = DecidedSnapshots(database)
        write_metadata(database, node=site.node, model_id=embedder.model_id, most_views=site.identity.most_views)
        self.gallery = Gallery(database)
        stale = reembedding.in_batches(reembedding.stale_views(database, embedder.model_id))
        for views in progress(stale, "Describing the gallery with this model"):
            reembedding.switch(database, embedder, self.gallery.views, views)
        self.resolver = IdentityResolver(self.gallery, embedder, site.identity)
        with self.gallery.transaction():
            for abandoned in self.gallery.passages.end_abandoned():
                self.gallery.outbox.add("track.ended", abandoned)
        self.gallery.outbox.release(tell)

    def process(self, report: FrameResult) -> None:
        camera = report.frame.camera
        with self.turn:
            self.frames[camera] += 1
            self.latest[camera] = report
            if report.frame.snapshot:
                self._decide_snapshot(report, report.frame.snapshot)
            else:
                self._update_tracks(report)
            self.gallery.outbox.release(self._tell)

    def decided(self, camera: str, file: str) -> Snapshot | None:
        """The snapshot that was last decided under this name, in this run or an earlier one."""
        with self.turn:
            stored = self._snapshots.get(camera, file)
        return Snapshot(*stored) if stored else None

    def end_tracks(self, camera: str) -> None:
        """The camera has gone, for now or for good."""
        with self.turn:
            for number in list(self.passages[camera]):
                self.resolver.end(self.passages[camera].pop(number))
            self.gallery.outbox.release(self._tell)

    def follow_edits(self) -> None:
        """Take up what operators and other nodes have done to the gallery, a little at a time."""
        with self.turn:
            self.resolver.follow_edits()
            if self.resolver.ais_evidence:
                self.resolver.ais_evidence.listen()
            if stale := reembedding.stale_views(self.gallery.sql, self.embedder.model_id, limit=1):
                reembedding.switch(self.gallery.sql, self.embedder, self.gallery.views, stale)
            self.gallery.outbox.release(self._tell)

    def _update_tracks(self, report: FrameResult) -> None:
        frame = report.frame
        passages = self.passages[frame.camera]
        for number in report.ended:
            if passage := passages.pop(number, None):
                self.resolver.end(passage)
        seen = [self._follow(track, frame) for track in report.seen]
        if self.resolver.ais_evidence:
            self.resolver.ais_evidence.observe(frame, seen)
        for passage in seen:
            self.resolver.see(passage)
        if passages and frame.clock_s >= self._saved_s.setdefault(frame.camera, frame.clock_s) + SAVE_TRACKS_EVERY_S:
            self._saved_s[frame.camera] = frame.clock_s
            with self.gallery.transaction():
                for passage in passages.values():
                    self.gallery.passages.note_seen(passage.data(), passage.last_s)

    def _decide_snapshot(self, report: FrameResult, snapshot: Snapshot) -> None:
        """All of its decisions, their events and the note that it is done are stored together, or not at all."""
        frame = report.frame
        if self.decided(frame.camera, frame.file or "") == snapshot:  # a URL still serves it after a break
            return
        passages = [self._new_passage(track, frame) for track in report.seen]
        for passage in passages:
            self._update_passage(passage, passage.track, frame)
            if passage.window.crops:  # the embedder keeps a crop's features, so no other writer waits for the trunk
                self.embedder.describe(passage.window.crops)
        with self.gallery.transaction():
            for passage in passages:
                self.resolver.begin(passage)
            for passage in passages:
                self.resolver.end(passage)
            self._snapshots.add(frame.camera, frame.file or "", snapshot.version, snapshot.digest)

    def _follow(self, track: TrackState, frame: Frame) -> Passage:
        passages = self.passages[frame.camera]
        if is_new := track.number not in passages:
            passages[track.number] = self._new_passage(track, frame)
        passage = passages[track.number]
        self._update_passage(passage, track, frame)
        if is_new:
            self.resolver.begin(passage)
        return passage

    def _new_passage(self, track: TrackState, frame: Frame) -> Passage:
        kind = SnapshotWindow if frame.snapshot else WindowBuffer
        window = kind(self.embedder.manifest.window, self.site.identity.smallest_px)
        return Passage(
            frame.camera, track, window, Route(), frame.clock_s, frame.clock_s, snapshot=bool(frame.snapshot)
        )

    def _update_passage(self, passage: Passage, track: TrackState, frame: Frame) -> None:
        passage.track = track
        passage.last_s = frame.clock_s
        passage.seen_at = timestamp(frame.seen_at)
        passage.file = frame.file
        passage.route.follow(track.box, self.camera_workers[frame.camera].camera)
        if not (passage.settled or passage.confirmed):
            passage.window.offer(Observation(frame.picture, track.box, track.score, track.in_front, frame.stream_s))
