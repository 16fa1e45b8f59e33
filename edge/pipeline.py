"""The way of a frame through Hullprint:

    camera > detect > track  |  window > completion and MCFormer > fuse > match > gallery and outbox

Each camera's scout does the first half, on a thread of its own. The second half takes their reports one
at a time, and the publisher takes the outbox to MQTT. Nothing here reads a clock or a socket, so the same
frames always give the same decisions.
"""

import sqlite3
from collections import Counter
from collections.abc import Callable

import cv2

from edge.camera.frame import Frame
from edge.config import Site
from edge.detect.detector import Detector
from edge.gallery.gallery import Gallery
from edge.match.registrar import Registrar
from edge.match.visit import Visit
from edge.models.describer import Describer
from edge.scout import Report, Scout
from edge.track.areas import Route
from edge.track.tracker import Followed
from edge.window.buffer import Sight, WindowBuffer


class Pipeline:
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
        self._site, self._database, self._tell = site, database, tell
        self._cameras, self._window_size = {one.name: one for one in site.cameras}, describer.manifest.window
        self.scouts = {one.name: Scout(one, site, detector) for one in site.cameras}
        self.visits: dict[str, dict[int, Visit]] = {one.name: {} for one in site.cameras}
        self.frames: Counter[str] = Counter()
        self.gallery = Gallery(database, site.node, describer.model_id, describer.describe)
        self._registrar = Registrar(self.gallery, describer, site.identity)
        with database:
            for abandoned in self.gallery.sightings.end_abandoned():
                self.gallery.outbox.add("track.ended", abandoned)
        self.gallery.outbox.release(tell)

    def process(self, report: Report) -> None:
        camera = report.frame.camera
        self.frames[camera] += 1
        if not (report.seen or report.ended):
            return
        with self._database:  # a decision and its event are stored together, or not at all
            for number in report.ended:
                self._registrar.end(self.visits[camera].pop(number))
            for visit in [self._follow(track, report.frame) for track in report.seen]:
                self._registrar.consider(visit)
        self.gallery.outbox.release(self._tell)

    def end_tracks(self, camera: str) -> None:
        """The camera has gone, for now or for good."""
        with self._database:
            for number in list(self.visits[camera]):
                self._registrar.end(self.visits[camera].pop(number))
        self.gallery.outbox.release(self._tell)

    def _follow(self, track: Followed, frame: Frame) -> Visit:
        visits = self.visits[frame.camera]
        if is_new := track.number not in visits:
            window = WindowBuffer(self._window_size, self._site.identity.smallest_px)
            route = Route(self._cameras[frame.camera])
            visits[track.number] = Visit(frame.camera, track, window, route, frame.clock_s, frame.clock_s)
        visit = visits[track.number]
        visit.track, visit.last_s = track, frame.clock_s
        visit.route.follow(track.box)
        if is_new:
            self._registrar.begin(visit)
        if not visit.settled:
            visit.window.offer(Sight(frame.picture, track.box, track.score, track.in_front, frame.stream_s))
        return visit
