"""The way of a frame through Hullprint:

    camera > detect > track > window > completion and MCFormer > fuse > match > gallery and outbox

The publisher takes it from the outbox to MQTT. Nothing here reads a clock or a socket, so the same
frames always give the same decisions.
"""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from edge.camera.reader import Frame
from edge.config import CameraSettings, Site
from edge.detect.closer import Lookout
from edge.detect.detector import Detector
from edge.gallery.gallery import Gallery
from edge.match.registrar import Registrar
from edge.match.visit import Visit
from edge.models.describer import Describer
from edge.pictures import Picture
from edge.track.areas import Route, unmasked
from edge.track.panning import Panning
from edge.track.tracker import Track, Tracker
from edge.window.buffer import Sight, WindowBuffer

TIMESTAMP_JITTER_S = 0.005


@dataclass
class Watch:
    """What the pipeline keeps for one camera. The models and the gallery are shared."""

    camera: CameraSettings
    lookout: Lookout
    tracker: Tracker
    panning: Panning = field(default_factory=Panning)
    visits: dict[Track, Visit] = field(default_factory=dict)
    due_s: float = 0
    frames: int = 0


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
        self._site, self._database, self._tell = site, database, tell
        self._window_size = describer.manifest.window
        self.gallery = Gallery(database, site.node, describer.model_id, describer.describe)
        self._registrar = Registrar(self.gallery, describer, site.identity)
        self.watches = {one.name: Watch(one, Lookout(detector), Tracker(site.track)) for one in site.cameras}
        with database:
            for abandoned in self.gallery.sightings.end_abandoned():
                self.gallery.outbox.add("track.ended", abandoned)
        self.gallery.outbox.release(tell)

    def wants(self, frame: Frame) -> bool:
        """Ships are slow: a few frames a second will do, and fewer while nothing moves."""
        return frame.stream_s >= self.watches[frame.camera].due_s

    def process(self, frame: Frame) -> None:
        if (picture := frame.picture()) is None:
            return
        watch = self.watches[frame.camera]
        under_way = np.reshape(
            [one.expected(frame.stream_s) for one in watch.tracker.tracks if not one.moored], (-1, 4)
        )
        found = unmasked(watch.lookout(picture, under_way, self._site.track.keep_score), watch.camera)
        watch.tracker.pan(watch.panning.measure(picture, found.boxes))
        seen, ended = watch.tracker.update(found, frame.stream_s)

        with self._database:  # a decision and its event are stored together, or not at all
            for track in ended:
                self._registrar.end(watch.visits.pop(track))
            visits = [self._follow(watch, track, frame, picture) for track in seen]
            for visit in visits:
                self._registrar.consider(visit)
        self.gallery.outbox.release(self._tell)

        busy = any(not track.moored for track in watch.tracker.tracks)
        rate_hz = self._site.detect.rate_hz if busy else min(self._site.detect.idle_rate_hz, self._site.detect.rate_hz)
        watch.due_s, watch.frames = frame.stream_s + 1 / rate_hz - TIMESTAMP_JITTER_S, watch.frames + 1

    def end_tracks(self, camera: str) -> None:
        """The camera has gone, for now or for good."""
        watch = self.watches[camera]
        with self._database:
            for track in watch.tracker.clear():
                self._registrar.end(watch.visits.pop(track))
        self.gallery.outbox.release(self._tell)

    def _follow(self, watch: Watch, track: Track, frame: Frame, picture: Picture) -> Visit:
        is_new = track not in watch.visits
        if is_new:
            window = WindowBuffer(self._window_size, self._site.identity.smallest_px)
            watch.visits[track] = Visit(frame.camera, track, window, Route(watch.camera), frame.clock_s, frame.clock_s)
        visit = watch.visits[track]
        visit.last_s = frame.clock_s
        visit.route.follow(track.box)
        if is_new:
            self._registrar.begin(visit)
        if not visit.settled:
            others = np.reshape(
                [one.box for one in watch.tracker.tracks if one is not track and one.obstructs(track)], (-1, 4)
            )
            visit.window.offer(Sight(picture, track.box, track.score, others, frame.stream_s))
        return visit
