"""A run's cameras: each one's feed, its recent packets and its load."""

import logging
import math
import threading
import time
from collections.abc import Callable, Generator, Mapping
from functools import cached_property, partial
from typing import Any

from edge.core.frame import Frame, Snapshot
from edge.video.certificates import checking_context
from edge.video.container import check_decoder
from edge.video.live_scheduling import LiveScheduler
from edge.video.load import LONGEST_STALL_S, Load
from edge.video.main_stream import MainStream
from edge.video.packet_buffer import PacketBuffer
from edge.video.reader import read_frames
from edge.video.recording_times import start_of_file
from edge.video.recordings import RecordingFolder, Span, dated
from edge.video.scheduling import CameraJob, RecordedScheduler, Result, Scheduler, StartThread, Worker
from edge.video.snapshots import Decided, SnapshotFolder
from edge.video.source import Source
from edge.video.status import Feed, StatusChange, reconnecting, recorded

log = logging.getLogger(__name__)

# Packets are kept for a clip's length, and for as long as the reading may be ahead of the decisions.
LIVE_LEAD_S = 10
RECORDED_LEAD_S = 30
STUCK_S = 120  # on one frame


def check_source(source: Source) -> None:
    check_decoder(source.camera)
    if source.camera.ca_file:
        checking_context(str(source.camera.ca_file))
    if source.camera.detect_source and not source.for_detection():
        log.info(
            "Camera %s: `detect_source` is not used. It goes with a stream, or a file with a file.", source.camera.name
        )


def _none_decided(_camera: str, _file: str, _version: str) -> dict[str, Snapshot]:
    return {}


class Feeds:
    """Recordings are opened at once, so that a bad one stops the run."""

    def __init__(self, sources: list[Source], clip_s: float = 0, on_demand: bool = False) -> None:
        """With `on_demand`, frames are decoded only if their worker's `select` chooses them."""
        for source in sources:
            check_source(source)
        self.sources = sources
        self.on_demand = on_demand
        self.live = not sources or any(source.live for source in sources)  # cameras may be added later
        self.paced = self.live
        self._folders = {one.camera.name: SnapshotFolder(one) for one in sources if one.kind == "snapshots"}
        self.recording_folders = {
            one.camera.name: RecordingFolder(one, on_demand) for one in sources if one.kind == "recordings"
        }
        files = [one for one in sources if one.kind in ("recording", "folder")]
        self._files = {one.camera.name: read_frames(one.for_detection() or one, on_demand=on_demand) for one in files}
        self._main_files = {one.camera.name: read_frames(one, on_demand=True) for one in files if one.for_detection()}
        self.main_streams: dict[str, MainStream] = {}
        self._file_starts = {one.camera.name: start_of_file(one) for one in files}
        self.already_read: dict[str, list[Span]] = {}  # by camera
        # The Unix times that are given to the starts of the files that have none.
        self.undated_starts = dict.fromkeys((name for name, at_s in self._file_starts.items() if not at_s), time.time())
        self.loads = {source.camera.name: Load() for source in sources}
        self._keep_s = clip_s and clip_s + (LIVE_LEAD_S if self.live else RECORDED_LEAD_S)
        self._new_buffer = partial(PacketBuffer, self._keep_s + LONGEST_STALL_S * self.live)
        self.buffers = {source.camera.name: self._new_buffer() for source in sources if self._keep_s}
        self._scheduler: Scheduler[Any] | None = None
        self._decided: Decided = _none_decided
        self._busy_since: dict[str, float] = {}

    @cached_property
    def _started(self) -> float:
        return time.monotonic()

    def clock_s(self) -> float:
        """The clock that live cameras share. It starts when it is first read."""
        started = self._started
        return time.monotonic() - started

    @property
    def recorded_start_s(self) -> float | None:
        """The Unix time of the recordings' first frame, where the cameras' clock reads 0. None if they do not say."""
        starts = [folder.start_s for folder in self.recording_folders.values()]
        return min(starts + list(filter(None, self._file_starts.values())), default=None)

    def feed(self, source: Source, stop: threading.Event, decided: Decided) -> Feed:
        camera = source.camera.name
        shared_zero_s = self.recorded_start_s if self.recording_folders and not self.paced else None
        if recordings := self.recording_folders.get(camera):
            return recorded(camera, recordings.frames(shared_zero_s, self.already_read.get(camera, ())))
        if folder := self._folders.get(camera):
            # Snapshots keep their own times, so that travel times hold between them and any other camera.
            zero_s = time.time() - self.clock_s() if self.paced else shared_zero_s or 0
            if source.live:
                return folder.follow(decided, zero_s, stop)
            return recorded(camera, folder.frames(decided, zero_s))
        if source.live:
            return reconnecting(source.for_detection() or source, self.clock_s, stop, self.on_demand)
        start_s = self._file_starts[camera] or shared_zero_s or self.undated_starts[camera]
        return recorded(camera, dated(self._files[camera], start_s, shared_zero_s or start_s))

    def add(self, source: Source, worker: Worker[Any]) -> None:
        """Start to read a live camera. This and `remove` may be called only from `read`'s `between_results`."""
        assert isinstance(self._scheduler, LiveScheduler) and source.live
        camera = source.camera.name
        if source.kind == "snapshots":
            self._folders[camera] = SnapshotFolder(source)
        if self._keep_s:
            self.buffers[camera] = self._new_buffer()
        self.loads = self.loads | {camera: Load()}  # a new dictionary, because other threads iterate over it
        self.sources = [*self.sources, source]
        self._scheduler.start_camera(self._job(source, worker))

    def remove(self, camera: str) -> None:
        """No further result of this camera is returned."""
        assert isinstance(self._scheduler, LiveScheduler)
        self._scheduler.stop_camera(camera)
        self.sources = [source for source in self.sources if source.camera.name != camera]
        self.loads = {name: load for name, load in self.loads.items() if name != camera}
        for by_camera in (self._folders, self.recording_folders, self.buffers, self.main_streams):
            by_camera.pop(camera, None)

    def stuck(self) -> list[str]:
        return [camera for camera, since in self._busy_since.copy().items() if time.monotonic() - since > STUCK_S]

    @property
    def overloaded(self) -> bool:
        return any(load.overloaded(time.monotonic()) for load in self.loads.values())

    def lasting_losses(self) -> dict[str, float]:
        """The cameras that have long been losing frames to overload, each with the share that it loses."""
        return {name: share for name, load in self.loads.items() if (share := load.lasting_loss(time.monotonic()))}

    def read(
        self,
        workers: Mapping[str, Worker[Result]],
        stop: threading.Event,
        decided: Decided = _none_decided,
        between_results: Callable[[], None] = lambda: None,
        before_snapshot: Callable[[], None] = lambda: None,
    ) -> Generator[Result, None, None]:
        """The workers' results. Snapshots that are already `decided` are skipped.

        With live cameras, `between_results` is called several times a second on the caller's thread, and
        `before_snapshot` on the thread of a camera that has a snapshot ready.
        """
        self._decided = decided
        jobs = [self._job(source, workers[source.camera.name]) for source in self.sources]
        scheduler: Scheduler[Result]
        if self.paced:
            scheduler = LiveScheduler(jobs, self.clock_s, stop, between_results, before_snapshot)
        else:
            scheduler = RecordedScheduler(jobs)
        self._scheduler = scheduler
        try:
            for result in scheduler.results():
                if stop.is_set():
                    return
                yield result
        finally:
            scheduler.end()

    def _job(self, source: Source, worker: Worker[Result]) -> CameraJob[Result]:
        def work(item: Frame | StatusChange) -> Result:
            self._busy_since[item.camera] = time.monotonic()
            result = worker(item)
            self._busy_since[item.camera] = math.inf
            return result

        load = self.loads[source.camera.name]
        return CameraJob(source, worker, load, self.on_demand, partial(self._feed_with_packets, source), work)

    def _feed_with_packets(self, source: Source, over: threading.Event, start_thread: StartThread) -> Feed:
        """The camera's `feed`. Its packets are kept for clips, or those of its main stream if it has two."""
        camera = source.camera.name
        buffer = self.buffers.get(camera)
        main = None
        if source.for_detection():
            large = reconnecting(source, self.clock_s, over, True) if source.live else self._main_files[camera]
            main = MainStream(large, source.live, max(self._keep_s, LIVE_LEAD_S), buffer)
            self.main_streams[camera] = main
            if source.live:
                start_thread(partial(main.receive, over))
        for item in self.feed(source, over, self._decided):
            if over.is_set():
                return
            if main and isinstance(item, Frame):
                main.attach(item)
            elif buffer and isinstance(item, Frame):
                buffer.add(item, item.stream_s)
            yield item
