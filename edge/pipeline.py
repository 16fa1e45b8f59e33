"""The way of a frame through Hullprint:

    camera > detect > track  |  window > completion and MCFormer > fuse > match > gallery and outbox

Each camera's scout does the first half, on a thread of its own. The second half takes their reports one
at a time, and the publisher takes the outbox to MQTT. Unless it is given a shared gallery or a live AIS feed,
nothing here goes by a clock or a socket, so the same frames always give the same decisions.
"""

import sqlite3
import threading
from collections import Counter
from collections.abc import Callable

import cv2

from edge.camera.frame import Frame
from edge.config import Site
from edge.detect.detector import Detector
from edge.gallery import embedding
from edge.gallery.database import note_facts
from edge.gallery.drawings import with_drawings
from edge.gallery.gallery import Gallery
from edge.match.registrar import Registrar
from edge.match.visit import Visit
from edge.models.describer import Describer
from edge.program import progress
from edge.scout import Report, Scout
from edge.track.areas import Route
from edge.track.tracker import Followed
from edge.window.buffer import Sight, WindowBuffer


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
        self.site, self.detector, self.describer, self._tell = site, detector, describer, tell
        self.turn = threading.RLock()
        self.scouts = {one.name: Scout(with_drawings(database, one), site, detector) for one in site.cameras}
        self.visits: dict[str, dict[int, Visit]] = {one.name: {} for one in site.cameras}
        self.latest: dict[str, Report] = {}
        self.frames: Counter[str] = Counter()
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
            for number in report.ended:
                if visit := self.visits[camera].pop(number, None):
                    self.registrar.end(visit)
            seen = [self._follow(track, report.frame) for track in report.seen]
            if self.registrar.witness:
                self.registrar.witness.observe(report.frame, seen)
            for visit in seen:
                self.registrar.see(visit)
            self.gallery.outbox.release(self._tell)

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

    def _follow(self, track: Followed, frame: Frame) -> Visit:
        visits = self.visits[frame.camera]
        if is_new := track.number not in visits:
            window = WindowBuffer(self.describer.manifest.window, self.site.identity.smallest_px)
            visits[track.number] = Visit(frame.camera, track, window, Route(), frame.clock_s, frame.clock_s)
        visit = visits[track.number]
        visit.track, visit.last_s = track, frame.clock_s
        visit.route.follow(track.box, self.scouts[frame.camera].camera)
        if is_new:
            self.registrar.begin(visit)
        if not (visit.settled or visit.confirmed):
            visit.window.offer(Sight(frame.picture, track.box, track.score, track.in_front, frame.stream_s))
        return visit
