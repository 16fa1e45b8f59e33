"""The writer's work on snapshots: each is decided at once, and its passages stay open for the next picture."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf

from edge.app.camera_worker import FrameResult
from edge.app.scenery import SceneryLearning
from edge.core.frame import Frame, Snapshot
from edge.core.settings import CameraSettings, IdentitySettings
from edge.identity.resolver import IdentityResolver
from edge.passages.hooks import ClueSource, PassageListener
from edge.passages.passage import MatchRequest, Passage
from edge.passages.screening import Screened, Screening
from edge.passages.sightings import MOMENTS_S, Sighting
from edge.passages.snapshot_tracker import SnapshotTracker, Trail
from edge.store.gallery import Gallery
from edge.store.progress import DecidedSnapshots
from edge.text.alignment import is_same_line
from edge.text.reader import TextLine
from edge.track.tracker import LONGEST_UNDETECTED_S

IDLE_S = 10  # a live camera's passages end when it has sent no picture for this long, unless they are moored

Decide = Callable[[dict[Passage, Screened]], None]


@dataclass
class _Camera:
    tracker: SnapshotTracker
    passages: dict[Trail, Passage] = field(default_factory=dict)  # one that has ended while idle may yet go on
    undecided: int = 0  # snapshots in the match queue
    decided_s: float = 0  # on the monotonic clock
    taken_s: float = -inf  # its latest picture, on the cameras' clock
    pause_s: float = inf  # before that picture

    @property
    def patience_s(self) -> float:
        """A camera that sends a picture every few moments is given the time for its next."""
        return max(IDLE_S, 2 * self.pause_s) if self.pause_s <= MOMENTS_S else IDLE_S


class SnapshotPassages:
    """Only the writer's thread may use it."""

    def __init__(
        self,
        gallery: Gallery,
        resolver: IdentityResolver,
        screening: Screening,
        scenery: SceneryLearning,
        settings: IdentitySettings,
        sources: Sequence[ClueSource],
        listeners: Sequence[PassageListener],
        embed: Callable[[list[MatchRequest], Decide], None],
    ) -> None:
        self._gallery = gallery
        self._resolver = resolver
        self._screening = screening
        self._scenery = scenery
        self._settings = settings
        self._sources = sources
        self._listeners = listeners
        self._embed = embed
        self._decided = DecidedSnapshots(gallery.sql)
        self._cameras: dict[str, _Camera] = {}

    def decided(self, camera: str, file: str, version: str = "") -> dict[str, Snapshot]:
        """The snapshots that were last decided under this name or with this version, in this run or an earlier one."""
        return {name: Snapshot(*stored) for name, stored in self._decided.get(camera, file, version).items()}

    def process(self, result: FrameResult, detected: list[Passage], settings: CameraSettings) -> None:
        """`detected` has a new passage for each vessel in the picture. Those that continue another are dropped."""
        frame = result.frame
        if self._is_decided(frame):  # a URL still serves it after a break
            return
        if frame.camera not in self._cameras:
            self._cameras[frame.camera] = _Camera(SnapshotTracker(self._screening.manifest.calibration))
        camera = self._cameras[frame.camera]
        camera.undecided += 1
        for source in self._sources:
            source.observe_snapshot(frame, detected)
        requests = [request for one in detected if (request := one.next_request(self._settings))]
        self._embed(requests, partial(self._decide, camera, result, detected, settings))

    def end_all(self, name: str) -> None:
        """After the snapshots that are still in the match queue."""
        if camera := self._cameras.pop(name, None):
            self._embed([], lambda _: self._end(list(camera.passages.values())))

    def end_idle(self) -> None:
        for camera in self._cameras.values():
            idle_s = 0 if camera.undecided else time.monotonic() - camera.decided_s
            if idle_s > camera.patience_s:
                is_overdue = idle_s > LONGEST_UNDETECTED_S
                self._end([one for trail, one in camera.passages.items() if is_overdue or not trail.moored])

    def _decide(
        self,
        camera: _Camera,
        result: FrameResult,
        detected: list[Passage],
        settings: CameraSettings,
        windows: dict[Passage, Screened],
    ) -> None:
        """All of its decisions, their events and the note that it is done are stored together, or not at all."""
        frame = result.frame
        assert frame.snapshot
        camera.undecided -= 1
        camera.decided_s = time.monotonic()
        if self._is_decided(frame):  # it was in the queue twice
            return
        camera.pause_s = frame.clock_s - camera.taken_s
        camera.taken_s = frame.clock_s
        sightings = {_sighting(frame, one, windows.get(one)): one for one in detected}
        step = camera.tracker.update(frame, list(sightings))
        with self._gallery.transaction():
            self._end([camera.passages.pop(trail) for trail in step.ended])
            for trail in step.held:
                if self._may_continue(passage := camera.passages[trail]):
                    self._continue(passage, passage, trail, frame, settings)
            to_resolve = []
            for sighting, trail in step.detected.items():
                latest = sightings[sighting]
                screened = windows.get(latest)
                if (earlier := camera.passages.get(trail)) and self._may_continue(earlier):
                    self._continue(earlier, latest, trail, frame, settings)
                    screened = screened and self._with_crop(earlier, screened, trail)
                else:
                    camera.passages[trail] = latest
                    trail.distance = 0
                    self._resolver.begin(latest)
                to_resolve += [screened] if screened else []
            for screened in to_resolve:
                self._resolver.resolve(screened)
            seen = [camera.passages[trail] for trail in (*step.held, *step.detected.values())]
            for passage in (one for one in seen if not one.ending):
                self._resolver.record(passage)
                for listener in self._listeners:
                    listener.on_seen(passage)
            self._scenery.look(result, [camera.passages[trail] for trail in step.detected.values()])
            self._decided.add(frame.camera, frame.file or "", frame.snapshot.version, frame.snapshot.digest)

    def _may_continue(self, passage: Passage) -> bool:
        """One that has ended may have been deleted since."""
        return self._gallery.passages.has_ended(passage.track_id) is not None

    def _continue(
        self, passage: Passage, latest: Passage, trail: Trail, frame: Frame, settings: CameraSettings
    ) -> None:
        passage.travel = trail.travel
        best_score = max(passage.track.best_score, latest.track.score)
        track = replace(latest.track, seen_s=frame.stream_s, moored=trail.moored, best_score=best_score)
        passage.note_position(track, frame, settings)
        if passage.ending:
            passage.ending = False
            self._resolver.begin(passage)
        self._resolver.record(passage)

    def _with_crop(self, passage: Passage, latest: Screened, trail: Trail) -> Screened | None:
        """The passage's window, if the latest crop has changed it."""
        if latest.embedding is None or passage.schedule.is_withdrawn or passage.standing.confirmed:
            return None
        before = list(passage.window.crops)
        passage.window.take(latest.request.passage.window, trail.distance)
        if passage.window.crops == before:
            return None
        passage.latest_lines = _merged(passage.latest_lines, latest.request.passage.latest_lines)
        passage.latest_captions = latest.request.passage.latest_captions
        return self._screening.embedded(MatchRequest(passage, tuple(passage.window.crops), complete=True, ending=True))

    def _end(self, passages: Sequence[Passage]) -> None:
        for passage in passages:
            if not passage.ending:
                passage.ending = True
                self._resolver.end(passage)

    def _is_decided(self, frame: Frame) -> bool:
        return self.decided(frame.camera, frame.file or "").get(frame.file or "") == frame.snapshot


def _merged(earlier: Sequence[TextLine], later: Sequence[TextLine]) -> tuple[TextLine, ...]:
    """The surest reading of each line."""
    lines: list[TextLine] = []
    for line in sorted([*earlier, *later], key=lambda one: -one.reading.score):
        if not any(is_same_line(line.reading, one.reading) for one in lines):
            lines.append(line)
    return tuple(lines)


def _sighting(frame: Frame, passage: Passage, screened: Screened | None) -> Sighting:
    if not screened:
        return Sighting(frame, passage.track.box)
    readings = tuple(one.reading for one in passage.latest_lines)
    return Sighting(frame, passage.track.box, screened.embedding, screened.bow, readings)
