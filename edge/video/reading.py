"""Works on each camera's frames on a thread of its own, and brings the results into one sequence."""

import heapq
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from edge.core.frame import Frame
from edge.video.bounded_queue import BoundedQueue
from edge.video.load import Load
from edge.video.snapshots import Decided
from edge.video.source import Source
from edge.video.status import Feed, StatusChange

if TYPE_CHECKING:
    from edge.video.feeds import Feeds

AHEAD = 6  # results that a recording may have waiting
POLL_S = 0.2
MOST_BACKLOG_S = 3  # of a live camera's packets. They pile up for a moment while held frames are decoded

Result = TypeVar("Result", covariant=True)


class Worker(Protocol[Result]):
    def wants(self, frame: Frame) -> bool:
        """Asked once for each decoded frame, in order."""

    def select(self, item: Frame | StatusChange) -> Iterator[Frame | StatusChange]:
        """Takes each frame that is decoded on demand, and yields those to work on now. They may be earlier ones."""

    @property
    def interval_s(self) -> float:
        """The time between the frames that it wants at present."""

    def __call__(self, item: Frame | StatusChange) -> Result: ...


@dataclass(eq=False)
class _CameraChannel:
    """What a paced camera's two threads share: one receives its frames, and the other works on them."""

    waiting: BoundedQueue[Frame | StatusChange] = field(default_factory=lambda: BoundedQueue(1))
    taken: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(0))
    over: threading.Event = field(default_factory=threading.Event)
    lost_s: float = 0  # of dropped video, which has not been counted yet

    def end(self) -> None:
        self.over.set()
        self.waiting.close()
        self.taken.release()


class Reading(Generic[Result]):
    def __init__(
        self,
        feeds: "Feeds",
        workers: Mapping[str, Worker[Result]],
        decided: Decided,
        before_snapshot: Callable[[], None],
    ) -> None:
        self._before_snapshot = before_snapshot
        self._feeds = feeds
        self._workers = workers
        self._decided = decided
        self._over = threading.Event()
        self._failure: Exception | None = None
        self._recorded_results: list[BoundedQueue[tuple[float, Result]]] = []
        self._paced_results: queue.SimpleQueue[tuple[Result, _CameraChannel]] = queue.SimpleQueue()
        self._channels: dict[str, _CameraChannel] = {}
        self._working: list[threading.Thread] = []

    def in_step(self) -> Iterator[Result]:
        """By their own timestamps, as fast as they are taken: the same order on every run."""

        def work(source: Source, results: BoundedQueue[tuple[float, Result]]) -> None:
            worker = self._workers[source.camera.name]
            for item in self._feed(source, self._over):
                if _is_offered(worker, item):
                    for chosen in self._chosen(worker, item):
                        results.put((chosen.clock_s, self._feeds.work(worker, chosen)))
            results.close()

        self._recorded_results = [BoundedQueue(AHEAD) for _ in self._feeds.sources]
        for source, results in zip(self._feeds.sources, self._recorded_results, strict=True):
            self._working.append(self._start(work, source, results))
        for _, result in heapq.merge(*self._recorded_results, key=lambda timed: timed[0]):
            self._raise_failure()
            yield result
        self._raise_failure()

    def as_they_come(self, stop: threading.Event, between_results: Callable[[], None]) -> Iterator[Result]:
        """Each camera has one place in the queue, so under overload all slow evenly and none falls behind."""
        for source in self._feeds.sources:
            self.start_camera(source, self._workers[source.camera.name])
        # A run of live cameras goes on without any, because some may be added.
        while not stop.is_set() and (self._feeds.live or any(thread.is_alive() for thread in self._working)):
            self._raise_failure()
            between_results()
            try:
                result, channel = self._paced_results.get(timeout=POLL_S)
            except queue.Empty:
                continue
            channel.taken.release()
            if not channel.over.is_set():
                yield result
        self._raise_failure()

    def start_camera(self, source: Source, worker: Worker[Result]) -> None:
        channel = self._channels[source.camera.name] = _CameraChannel()
        load = self._feeds.loads[source.camera.name]
        self._working = [
            *filter(threading.Thread.is_alive, self._working),
            self._start(self._work, source, worker, channel, load),
        ]
        self._start(self._receive, source, worker, channel, load)  # not waited for: a read can take 10 s

    def stop_camera(self, camera: str) -> None:
        self._channels.pop(camera).end()

    def end(self) -> None:
        self._wake_all()
        for thread in self._working:
            thread.join()

    def _work(self, _source: Source, worker: Worker[Result], channel: _CameraChannel, load: Load) -> None:
        for item in channel.waiting:
            for chosen in self._chosen(worker, item):
                if isinstance(chosen, Frame) and chosen.decoder:
                    load.note(time.monotonic(), dropped=False)
                self._paced_results.put((self._feeds.work(worker, chosen), channel))
                channel.taken.acquire()
                if channel.over.is_set():
                    return

    def _chosen(self, worker: Worker[Result], item: Frame | StatusChange) -> Iterator[Frame | StatusChange]:
        is_selected = item.decoder if isinstance(item, Frame) else self._feeds.on_demand
        return worker.select(item) if is_selected else iter([item])

    def _receive(self, source: Source, worker: Worker[Result], channel: _CameraChannel, load: Load) -> None:
        for item in self._feed(source, channel.over):
            if not _is_offered(worker, item):
                continue
            if source.camera.snapshots:  # each is a passage, so none may be dropped
                self._before_snapshot()
                channel.waiting.put(item)
            elif not source.live:  # a recording beside live cameras keeps their pace
                channel.over.wait(item.clock_s - self._feeds.clock_s())
                channel.waiting.put(item)
            elif isinstance(item, Frame) and item.decoder:
                dropped_s = [frame.clock_s for frame in channel.waiting.put_and_trim(item, _trim_backlog)]
                channel.lost_s += dropped_s[-1] - dropped_s[0] if dropped_s else 0
                while channel.lost_s >= worker.interval_s:  # only the frames that were due count
                    channel.lost_s -= worker.interval_s
                    load.note(time.monotonic(), dropped=True)
            else:
                load.note(time.monotonic(), dropped=channel.waiting.put_or_replace(item, _frame_after_frame))
        channel.waiting.close()

    def _feed(self, source: Source, over: threading.Event) -> Feed:
        buffer = self._feeds.buffers.get(source.camera.name)
        main = self._feeds.open_main_stream(source, over)
        if main and source.live:
            self._start(lambda _source: main.receive(over), source)
        for item in self._feeds.feed(source, over, self._decided):
            if over.is_set():
                return
            if main and isinstance(item, Frame):
                main.attach(item)
            elif buffer and isinstance(item, Frame):
                buffer.add(item, item.stream_s)
            yield item

    def _start(self, job: Callable[..., None], source: Source, *arguments: object) -> threading.Thread:
        def run() -> None:
            try:
                job(source, *arguments)
            except Exception as error:  # a dead thread must not leave a daemon that looks healthy
                self._failure = error
                self._wake_all()

        (thread := threading.Thread(target=run, name=source.camera.name, daemon=True)).start()
        return thread

    def _wake_all(self) -> None:
        self._over.set()
        for results in self._recorded_results:
            results.close()
        for channel in list(self._channels.values()):
            channel.end()

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure


def _frame_after_frame(waiting: Frame | StatusChange, newer: Frame | StatusChange) -> bool:
    return isinstance(waiting, Frame) and isinstance(newer, Frame)


def _is_offered(worker: Worker[Result], item: Frame | StatusChange) -> bool:
    """A frame that is still a packet costs little to keep, so it is chosen later, on the worker's own thread."""
    return isinstance(item, StatusChange) or bool(item.decoder) or worker.wants(item)


def _trim_backlog(waiting: deque[Frame | StatusChange]) -> list[Frame | StatusChange]:
    """If the worker is too far behind, it goes on at the newest key frame, or else at the newest frame."""
    frames = [item for item in waiting if isinstance(item, Frame)]
    if not frames or frames[-1].clock_s - frames[0].clock_s <= MOST_BACKLOG_S:
        return []
    keys = [place for place, frame in enumerate(frames) if place and frame.coded and frame.coded.packet.is_entry]
    dropped: list[Frame | StatusChange] = list(frames[: keys[-1] if keys else -1])
    for frame in dropped:
        waiting.remove(frame)
    return dropped
