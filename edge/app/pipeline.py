"""The way of a frame through Hullprint:

    camera worker     decode > detect > track           a thread for each camera
    writer            passage > window                  one thread
    match queue       verify > completion and MCFormer  one thread, in batches across cameras
    writer            search > fuse > match > store     one transaction for a decision and its events

The publisher then takes the outbox to MQTT. Recordings have no match queue: the writer embeds each window itself, so
the same frames always give the same decisions. Snapshots are linked on the writer: see `snapshot_passages.py`.
"""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import cv2

from edge.app.camera_worker import CameraWorker, FrameResult
from edge.app.match_queue import MatchJob, MatchQueue
from edge.app.scenery import SceneryLearning
from edge.app.snapshot_passages import Decide, SnapshotPassages
from edge.app.writer import Writer
from edge.core.frame import Frame, Snapshot
from edge.core.settings import CameraSettings, Site
from edge.detect.detector import Detector
from edge.identity.photographs import PhotographModels, PhotographSearch
from edge.identity.recognition import Recogniser
from edge.identity.resolver import IdentityResolver
from edge.passages.hooks import ClueSource, PassageListener
from edge.passages.passage import LiveView, MatchRequest, Passage
from edge.passages.screening import Screened, Screening
from edge.reid.embedder import Embedder
from edge.store.drawings import with_drawings
from edge.store.gallery import Gallery
from edge.store.pace import read_pace, write_pace
from edge.text.reader import TextReader
from edge.track.state import TrackState
from edge.window.buffer import SnapshotWindow, WindowBuffer

SAVE_TRACKS_EVERY_S = 5  # so a kill costs at most this much of a passage's time
MAX_JOBS = 128  # while the match queue is this long, no further frame is taken
# Snapshots lose nothing by waiting, so a backlog of them is kept out of the queue, where it would delay other vessels.
MAX_JOBS_FOR_SNAPSHOTS = 2


class Pipeline:
    """Any thread may call its public methods. Only the writer's thread may use `gallery` and change passages."""

    def __init__(
        self,
        site: Site,
        detector: Detector,
        embedder: Embedder,
        gallery: Gallery,
        on_event: Callable[[str], None],
        *,
        sources: Sequence[ClueSource] = (),
        listeners: Sequence[PassageListener] = (),
        match_queue: MatchQueue | None = None,
        reader: TextReader | None = None,
    ) -> None:
        """`on_event` gets each event, as JSON, once it is stored. The `reader` reads photographs."""
        cv2.setNumThreads(1)  # the cameras' own threads fill the cores, and OpenCV's would only spin
        self.site = site
        self.gallery = gallery
        self.embedder = embedder
        self.writer = Writer()
        self.camera_workers = {
            one.name: CameraWorker(with_drawings(gallery.sql, one), site, detector) for one in site.cameras
        }
        self.passages: dict[str, dict[int, Passage]] = {one.name: {} for one in site.cameras}  # by track number
        self.frames: Counter[str] = Counter()
        self.recogniser = Recogniser(embedder, site.identity)
        self.recogniser.index.follow(gallery.sql)
        self.photograph_search = PhotographSearch(PhotographModels(detector, embedder, reader), self.recogniser)
        self._resolver = IdentityResolver(gallery, self.recogniser, sources, listeners, live=bool(match_queue))
        self._screening = Screening(embedder, gallery.non_vessels, detector.scores.still_score)
        self._on_event = on_event
        self._sources = sources
        self._listeners = listeners
        self._match_queue = match_queue
        self._being_matched: set[Passage] = set()
        self._live_views: dict[str, LiveView] = {}
        self._saved_s: dict[str, float] = {}
        self._saved_paces: dict[str, dict[int, float]] = {}
        for camera, worker in self.camera_workers.items():
            self._restore_pace(camera, worker)
        self._scenery = SceneryLearning(gallery, site.identity.moving_score, detector.scores.still_score)
        self._snapshots = SnapshotPassages(
            gallery, self._resolver, self._screening, self._scenery, site.identity, sources, listeners, self._embed
        )
        gallery.outbox.release(on_event)

    @property
    def is_stuck(self) -> bool:
        return bool(self._match_queue and self._match_queue.is_stuck)

    def process(self, result: FrameResult) -> None:
        is_snapshot = bool(result.frame.snapshot)
        if self._match_queue:
            self._match_queue.wait_until_shorter(MAX_JOBS)
        self.frames[result.frame.camera] += 1
        self._write(partial(self._process_snapshot if is_snapshot else self._process_video_frame, result))

    def wait_before_snapshot(self) -> None:
        """Call this on the snapshot camera's own thread, so that no other camera waits with it."""
        if self._match_queue:
            self._match_queue.wait_until_shorter(MAX_JOBS_FOR_SNAPSHOTS)

    def end_tracks(self, camera: str) -> None:
        """The camera has gone, for now or for good."""
        self._write(lambda: self._end(camera, list(self.passages[camera])))
        self._write(partial(self._snapshots.end_all, camera))

    def wait_for_matches(self) -> None:
        if self._match_queue:
            self._match_queue.wait_until_shorter(1)

    def tick(self) -> None:
        """Take up what operators and other nodes have done to the gallery."""
        self._write(self._tick)

    def decided(self, camera: str, file: str, version: str) -> dict[str, Snapshot]:
        return self.writer.call(self._snapshots.decided, camera, file, version)

    def live_view(self, camera: str) -> LiveView | None:
        return self._live_views.get(camera)

    def camera_settings(self, camera: str) -> CameraSettings:
        """With the areas that were drawn in the console."""
        return self.camera_workers[camera].camera

    def set_camera_settings(self, settings: CameraSettings) -> None:
        self.camera_workers[settings.name].camera = settings

    def set_camera_worker(self, camera: str, worker: CameraWorker | None) -> None:
        """Add a camera, or remove one whose tracks have ended. Other threads iterate over the old dictionaries."""
        if worker:
            self.writer.call(self._restore_pace, camera, worker)
        workers = {name: one for name, one in (self.camera_workers | {camera: worker}).items() if one}
        self.passages = {name: self.passages.get(name, {}) for name in workers}
        self.camera_workers = workers
        self._live_views.pop(camera, None)

    def _write(self, change: Callable[[], None]) -> None:
        def change_and_release() -> None:
            change()
            self.gallery.outbox.release(self._on_event)

        self.writer.call(change_and_release)

    def _tick(self) -> None:
        self._resolver.tick()
        if self._match_queue:  # in a replay, only the pictures' own times count
            self._snapshots.end_idle()
        for listener in self._listeners:
            listener.on_tick()

    def _process_video_frame(self, result: FrameResult) -> None:
        frame = result.frame
        self._end(frame.camera, result.ended)
        seen = [self._passage_of(track, frame) for track in result.seen]
        self._live_views[frame.camera] = LiveView(frame, tuple(seen))
        for source in self._sources:
            source.observe(frame, seen)
        for passage in seen:
            if self._resolver.captions.take_lines(passage, only_if_changed=True):
                passage.schedule.reopen()
            self._advance(passage)
            for listener in self._listeners:
                listener.on_seen(passage)
        for listener in self._listeners:
            listener.on_frame(frame, seen)
        self._scenery.look(result, seen)
        self._save_times(frame)
        self._save_pace(frame.camera)

    def _passage_of(self, track: TrackState, frame: Frame) -> Passage:
        passages = self.passages[frame.camera]
        if track.number in passages:
            passages[track.number].update(track, frame, self.camera_settings(frame.camera))
        else:
            passages[track.number] = self._new_passage(track, frame)
            self._resolver.begin(passages[track.number])
        return passages[track.number]

    def _new_passage(self, track: TrackState, frame: Frame) -> Passage:
        kind = SnapshotWindow if frame.snapshot else WindowBuffer
        window = kind(self.embedder.manifest.window, self.site.identity.smallest_px)
        return Passage(track, frame, window, self.camera_settings(frame.camera))

    def _end(self, camera: str, track_numbers: Sequence[int]) -> None:
        for number in track_numbers:
            if passage := self.passages[camera].pop(number, None):
                passage.ending = True
                self._advance(passage)

    def _advance(self, passage: Passage) -> None:
        """Start a match if one is due, one at a time. A passage ends only after its last match."""
        if passage in self._being_matched:
            return
        if request := passage.next_request(self.site.identity):
            self._being_matched.add(passage)
            self._embed([request], partial(self._decide_track, passage))
        elif passage.ending:
            self._resolver.end(passage)

    def _decide_track(self, passage: Passage, windows: dict[Passage, Screened]) -> None:
        self._resolver.resolve(windows[passage])
        self._being_matched.remove(passage)
        if passage.ending:
            self._advance(passage)

    def _save_times(self, frame: Frame) -> None:
        passages = self.passages[frame.camera]
        if passages and frame.clock_s >= self._saved_s.setdefault(frame.camera, frame.clock_s) + SAVE_TRACKS_EVERY_S:
            self._saved_s[frame.camera] = frame.clock_s
            with self.gallery.transaction():
                for passage in passages.values():
                    self.gallery.passages.note_seen(passage.data(), passage.last_s)

    def _restore_pace(self, camera: str, worker: CameraWorker) -> None:
        """A single file has a pace of its own, so that reading it again gives the same frames."""
        self._saved_paces.pop(camera, None)
        if not os.path.isfile(worker.camera.source.get_secret_value()):  # noqa: PTH113, as `Path` raises on a long URL
            worker.pace.by_day = self._saved_paces[camera] = read_pace(self.gallery.sql, camera)

    def _save_pace(self, camera: str) -> None:
        by_day = self.camera_workers[camera].pace.by_day
        if by_day != self._saved_paces.get(camera, by_day):
            self._saved_paces[camera] = by_day
            write_pace(self.gallery.sql, camera, by_day)

    def _process_snapshot(self, result: FrameResult) -> None:
        frame = result.frame
        self._live_views[frame.camera] = LiveView(frame, ())
        detected = [self._new_passage(track, frame) for track in result.seen]
        self._snapshots.process(result, detected, self.camera_settings(frame.camera))

    def _embed(self, requests: list[MatchRequest], decide: Decide) -> None:
        """Do the slow part of these matches, and then `decide` on the writer's thread."""
        screenings = {request.passage: self._screening.prepare(request) for request in requests}

        def run() -> None:
            windows = {passage: screen() for passage, screen in screenings.items()}
            for window in windows.values():
                if window.embedding is not None:
                    for source in self._sources:
                        source.prefetch(window.request, window.embedding)
            self._write(partial(decide, windows))

        if self._match_queue:
            self._match_queue.submit(MatchJob([crop for request in requests for crop in request.crops], run))
        else:
            run()
