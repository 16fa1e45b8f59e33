"""The way of a frame through Hullprint:

    camera > detect > track  |  window > completion and MCFormer > fuse > match > gallery and outbox

Each camera's scout does the first half, on a thread of its own. The second half takes their reports one
at a time, and the publisher takes the outbox to MQTT. Unless it is given a shared gallery or a live AIS feed,
nothing here goes by a clock or a socket, so the same frames always give the same decisions.

A snapshot skips the tracker: each vessel in it is a track of one frame, with a window of one crop.
"""

import sqlite3
import threading
from collections import Counter
from collections.abc import Callable

import cv2

from edge.camera.frame import Frame, Snapshot
from edge.config import Site
from edge.detect.detector import Detector
from edge.gallery import embedding
from edge.gallery.database import note_facts
from edge.gallery.drawings import with_drawings
from edge.gallery.gallery import Gallery
from edge.gallery.snapshots import DecidedSnapshots
from edge.match.registrar import Registrar
from edge.match.visit import Visit
from edge.models.describer import Describer
from edge.program import progress
from edge.publish.events import timestamp
from edge.scout import Report, Scout
from edge.track.areas import Route
from edge.track.tracker import Followed
from edge.window.buffer import Sight, SnapshotWindow, WindowBuffer

SAVE_TRACKS_EVERY_S = 5  # so a kill costs at most this much of a passage's time


class Pipeline:
    """Any thread may use the second half while it holds the `turn`."""

    def __init__(
        self,
        site: Site,
        detector: Detector,
        describer: Describer,
        database: sqlite3.Connection,
        tell: Callable[[str], None],
    ) -> None:
        """`tell` gets each event, as JSON, once it is stored."""
        cv2.setNumThreads(1)  # the cameras' own threads fill the cores, and OpenCV's would only spin
        site = site.with_defaults(describer.manifest.defaults)
        self.site, self.detector, self.describer, self._tell = site, detector, describer, tell
        self.turn = threading.RLock()
        self.scouts = {one.name: Scout(with_drawings(database, one), site, detector) for one in site.cameras}
        self.visits: dict[str, dict[int, Visit]] = {one.name: {} for one in site.cameras}
        self.latest: dict[str, Report] = {}
        self.frames: Counter[str] = Counter()
        self._saved_s: dict[str, float] = {}
        self._snapshots = DecidedSnapshots(database)
        note_facts(database, node=site.node, model_id=describer.model_id, most_views=site.identity.most_views)
        self.gallery = Gallery(database)
        stale = embedding.in_batches(embedding.stale_views(database, describer.model_id))
        for views in progress(stale, "Describing the gallery with this model"):
            embedding.switch(database, describer, self.gallery.views, views)
        self.registrar = Registrar(self.gallery, describer, site.identity)
        with self.gallery.transaction():
            for abandoned in self.gallery.sightings.end_abandoned():
                self.gallery.outbox.add("track.ended", abandoned)
        self.gallery.outbox.release(tell)

    def process(self, report: Report) -> None:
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
            for number in list(self.visits[camera]):
                self.registrar.end(self.visits[camera].pop(number))
            self.gallery.outbox.release(self._tell)

    def follow_edits(self) -> None:
        """Take up what operators and other nodes have done to the gallery, a little at a time."""
        with self.turn:
            self.registrar.follow_edits()
            if self.registrar.witness:
                self.registrar.witness.listen()
            if stale := embedding.stale_views(self.gallery.sql, self.describer.model_id, most=1):
                embedding.switch(self.gallery.sql, self.describer, self.gallery.views, stale)
            self.gallery.outbox.release(self._tell)

    def _update_tracks(self, report: Report) -> None:
        frame = report.frame
        visits = self.visits[frame.camera]
        for number in report.ended:
            if visit := visits.pop(number, None):
                self.registrar.end(visit)
        seen = [self._follow(track, frame) for track in report.seen]
        if self.registrar.witness:
            self.registrar.witness.observe(frame, seen)
        for visit in seen:
            self.registrar.see(visit)
        if visits and frame.clock_s >= self._saved_s.setdefault(frame.camera, frame.clock_s) + SAVE_TRACKS_EVERY_S:
            self._saved_s[frame.camera] = frame.clock_s
            with self.gallery.transaction():
                for visit in visits.values():
                    self.gallery.sightings.note_seen(visit.data(), visit.last_s)

    def _decide_snapshot(self, report: Report, snapshot: Snapshot) -> None:
        """All of its decisions, their events and the note that it is done are stored together, or not at all."""
        frame = report.frame
        if self.decided(frame.camera, frame.file or "") == snapshot:  # a URL still serves it after a break
            return
        visits = [self._new_visit(track, frame) for track in report.seen]
        for visit in visits:
            self._update_visit(visit, visit.track, frame)
            if visit.window.crops:  # the describer keeps a crop's features, so no other writer waits for the trunk
                self.describer.describe(visit.window.crops)
        with self.gallery.transaction():
            for visit in visits:
                self.registrar.begin(visit)
            for visit in visits:
                self.registrar.end(visit)
            self._snapshots.add(frame.camera, frame.file or "", snapshot.version, snapshot.digest)

    def _follow(self, track: Followed, frame: Frame) -> Visit:
        visits = self.visits[frame.camera]
        if is_new := track.number not in visits:
            visits[track.number] = self._new_visit(track, frame)
        visit = visits[track.number]
        self._update_visit(visit, track, frame)
        if is_new:
            self.registrar.begin(visit)
        return visit

    def _new_visit(self, track: Followed, frame: Frame) -> Visit:
        kind = SnapshotWindow if frame.snapshot else WindowBuffer
        window = kind(self.describer.manifest.window, self.site.identity.smallest_px)
        return Visit(frame.camera, track, window, Route(), frame.clock_s, frame.clock_s, snapshot=bool(frame.snapshot))

    def _update_visit(self, visit: Visit, track: Followed, frame: Frame) -> None:
        visit.track = track
        visit.last_s = frame.clock_s
        visit.seen_at = timestamp(frame.seen_at)
        visit.file = frame.file
        visit.route.follow(track.box, self.scouts[frame.camera].camera)
        if not (visit.settled or visit.confirmed):
            visit.window.offer(Sight(frame.picture, track.box, track.score, track.in_front, frame.stream_s))
