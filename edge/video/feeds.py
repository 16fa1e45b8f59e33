"""Works on each camera's frames on a thread of its own, and brings the results into one sequence."""

import heapq
import math
import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from functools import cached_property
from typing import Generic, Protocol, TypeVar

from edge.core.frame import Frame
from edge.video.bounded_queue import BoundedQueue
from edge.video.certificates import check_certificate_settings
from edge.video.decoders import check_decoder
from edge.video.load import Load
from edge.video.packet_buffer import PacketBuffer
from edge.video.reader import read_frames
from edge.video.recording_times import start_of_file
from edge.video.recordings import RecordingFolder, Span, dated
from edge.video.snapshots import Decided, SnapshotFolder
from edge.video.source import Source
from edge.video.status import Feed, StatusChange, reconnecting, recorded

AHEAD = 6  # results that a recording may have waiting
POLL_S = 0.2
# Packets are kept for a clip's length, and for as long as the reading may be ahead of the decisions.
LIVE_LEAD_S = 10
RECORDED_LEAD_S = 30
STUCK_S = 120  # on one frame

Result = TypeVar("Result", covariant=True)


class Worker(Protocol[Result]):
    def wants(self, frame: Frame) -> bool:
        """Asked once for each frame, in order."""

    def __call__(self, item: Frame | StatusChange) -> Result: ...


class Feeds:
    """Recordings are opened at once, so that a bad one stops the run."""

    def __init__(self, sources: list[Source], clip_s: float = 0) -> None:
        for source in sources:
            check_decoder(source.camera)
            check_certificate_settings(source)
        self.sources = sources
        self.live = any(source.live for source in sources)
        self.paced = self.live
        self._folders = {one.camera.name: SnapshotFolder(one) for one in sources if one.kind == "snapshots"}
        self.recording_folders = {one.camera.name: RecordingFolder(one) for one in sources if one.kind == "recordings"}
        files = [one for one in sources if one.kind in ("recording", "folder")]
        self._files = {one.camera.name: read_frames(one) for one in files}
        self._file_starts = {one.camera.name: start_of_file(one) for one in files}
        self.already_read: dict[str, list[Span]] = {}  # by camera
        self.undated_start_s = time.time()  # the Unix time that is given to the start of a file without a time
        self.loads = {source.camera.name: Load() for source in sources}
        keep_s = clip_s + (LIVE_LEAD_S if self.live else RECORDED_LEAD_S)
        self.buffers = {source.camera.name: PacketBuffer(keep_s) for source in sources if clip_s}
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
            return reconnecting(source, self.clock_s, stop)
        start_s = self._file_starts[camera] or shared_zero_s or self.undated_start_s
        return recorded(camera, dated(self._files[camera], start_s, shared_zero_s or start_s))

    def work(self, worker: Worker[Result], item: Frame | StatusChange) -> Result:
        self._busy_since[item.camera] = time.monotonic()
        result = worker(item)
        self._busy_since[item.camera] = math.inf
        return result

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
        decided: Decided = lambda _camera, _file: None,
    ) -> Generator[Result, None, None]:
        """The workers' results. Snapshots that are already `decided` are skipped."""
        reading = _Reading(self, workers, decided)
        try:
            for result in reading.as_they_come(stop) if self.paced else reading.in_step():
                if stop.is_set():
                    return
                yield result
        finally:
            reading.end()


class _Reading(Generic[Result]):
    def __init__(self, feeds: Feeds, workers: Mapping[str, Worker[Result]], decided: Decided) -> None:
        self._feeds = feeds
        self._workers = workers
        self._decided = decided
        self._over = threading.Event()
        self._clock_s = feeds.clock_s
        self._failure: Exception | None = None
        self._wakers: list[Callable[[], None]] = []
        self._working: list[threading.Thread] = []

    def in_step(self) -> Iterator[Result]:
        """By their own timestamps, as fast as they are taken: the same order on every run."""

        def work(camera: str, results: BoundedQueue[tuple[float, Result]]) -> None:
            for item in self._wanted(sources[camera]):
                results.put((item.clock_s, self._feeds.work(self._workers[camera], item)))
            results.close()

        sources = {source.camera.name: source for source in self._feeds.sources}
        lanes = {camera: BoundedQueue[tuple[float, Result]](AHEAD) for camera in sources}
        self._wakers += [lane.close for lane in lanes.values()]
        self._working += [self._start(work, camera, lane) for camera, lane in lanes.items()]
        for _, result in heapq.merge(*lanes.values(), key=lambda timed: timed[0]):
            self._raise_failure()
            yield result
        self._raise_failure()

    def as_they_come(self, stop: threading.Event) -> Iterator[Result]:
        """Each camera has one place in the queue, so under overload all slow evenly and none falls behind."""
        results: queue.SimpleQueue[tuple[Result, threading.Semaphore]] = queue.SimpleQueue()

        def work(camera: str, latest: BoundedQueue[Frame | StatusChange], taken: threading.Semaphore) -> None:
            for item in latest:
                results.put((self._feeds.work(self._workers[camera], item), taken))
                taken.acquire()
                if self._over.is_set():
                    return

        for source in self._feeds.sources:
            latest, taken = BoundedQueue[Frame | StatusChange](1), threading.Semaphore(0)
            self._wakers += [latest.close, taken.release]
            self._working.append(self._start(work, source.camera.name, latest, taken))
            self._start(self._receive, source.camera.name, source, latest)  # not waited for: a read can take 10 s
        while not stop.is_set() and any(thread.is_alive() for thread in self._working):
            self._raise_failure()
            try:
                result, taken = results.get(timeout=POLL_S)
            except queue.Empty:
                continue
            taken.release()
            yield result
        self._raise_failure()

    def end(self) -> None:
        self._wake_all()
        for thread in self._working:
            thread.join()

    def _receive(self, camera: str, source: Source, latest: BoundedQueue[Frame | StatusChange]) -> None:
        for item in self._wanted(source):
            if source.camera.snapshots:  # each is a passage, so none may be dropped
                latest.put(item)
            elif not source.live:  # a recording beside live cameras keeps their pace
                self._over.wait(item.clock_s - self._clock_s())
                latest.put(item)
            else:
                dropped = latest.put_or_replace(item, _frame_after_frame)
                self._feeds.loads[camera].note(time.monotonic(), dropped)
        latest.close()

    def _wanted(self, source: Source) -> Feed:
        buffer = self._feeds.buffers.get(source.camera.name)
        for item in self._feeds.feed(source, self._over, self._decided):
            if self._over.is_set():
                return
            if buffer and isinstance(item, Frame):
                buffer.add(item)
            if isinstance(item, StatusChange) or self._workers[item.camera].wants(item):
                yield item

    def _start(self, job: Callable[..., None], camera: str, *arguments: object) -> threading.Thread:
        def run() -> None:
            try:
                job(camera, *arguments)
            except Exception as error:  # a dead thread must not leave a daemon that looks healthy
                self._failure = error
                self._wake_all()

        (thread := threading.Thread(target=run, name=camera, daemon=True)).start()
        return thread

    def _wake_all(self) -> None:
        self._over.set()
        for wake in self._wakers:
            wake()

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure


def _frame_after_frame(waiting: Frame | StatusChange, newer: Frame | StatusChange) -> bool:
    return isinstance(waiting, Frame) and isinstance(newer, Frame)
