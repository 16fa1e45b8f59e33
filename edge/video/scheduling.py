"""Runs each camera's worker on a thread of its own, and brings their results into one sequence.

Recordings are scheduled here, and live cameras in `live_scheduling.py`.
"""

import heapq
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Generic, Protocol, TypeVar

from edge.core.frame import Frame
from edge.video.bounded_queue import BoundedQueue
from edge.video.load import Load
from edge.video.source import Source
from edge.video.status import Feed, StatusChange

AHEAD = 6  # results that a recording may have waiting

Result = TypeVar("Result", covariant=True)
StartThread = Callable[[Callable[[], None]], object]


class Worker(Protocol[Result]):
    def wants(self, frame: Frame) -> bool:
        """Asked once for each decoded frame, in order."""

    def select(self, item: Frame | StatusChange) -> Iterator[Frame | StatusChange]:
        """Takes each frame that is decoded on demand, and yields those to work on now. They may be earlier ones."""

    @property
    def interval_s(self) -> float:
        """The time between the frames that it wants at present."""

    def __call__(self, item: Frame | StatusChange) -> Result: ...


@dataclass(frozen=True)
class CameraJob(Generic[Result]):
    """All that a scheduler knows of one camera."""

    source: Source
    worker: Worker[Result]
    load: Load
    on_demand: bool
    open_feed: Callable[[threading.Event, StartThread], Feed]  # it ends when the event is set
    work: Callable[[Frame | StatusChange], Result]

    def offered(self, over: threading.Event, start_thread: StartThread) -> Feed:
        """The camera's feed, without the decoded frames that the worker does not want.

        A frame that is still a packet costs little to keep, so it is chosen later.
        """
        for item in self.open_feed(over, start_thread):
            if isinstance(item, StatusChange) or item.decoder or self.worker.wants(item):
                yield item

    def chosen(self, item: Frame | StatusChange) -> Feed:
        is_selected = item.decoder if isinstance(item, Frame) else self.on_demand
        return self.worker.select(item) if is_selected else iter([item])


class Scheduler(Generic[Result]):
    def __init__(self, jobs: list[CameraJob[Result]]) -> None:
        self._jobs = jobs
        self._failure: Exception | None = None
        self._working: list[threading.Thread] = []

    def results(self) -> Iterator[Result]:
        raise NotImplementedError

    def end(self) -> None:
        self._wake_all()
        for thread in self._working:
            thread.join()

    def _wake_all(self) -> None:
        """Make every thread stop waiting, and end."""
        raise NotImplementedError

    def _start(self, source: Source, task: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            try:
                task()
            except Exception as error:  # a dead thread must not leave a daemon that looks healthy
                self._failure = error
                self._wake_all()

        (thread := threading.Thread(target=run, name=source.camera.name, daemon=True)).start()
        return thread

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure


class RecordedScheduler(Scheduler[Result]):
    """Reads recordings in step, by their own timestamps and as fast as they are taken: the same order on every run."""

    def __init__(self, jobs: list[CameraJob[Result]]) -> None:
        super().__init__(jobs)
        self._over = threading.Event()
        self._queues: list[BoundedQueue[tuple[float, Result]]] = [BoundedQueue(AHEAD) for _ in jobs]

    def results(self) -> Iterator[Result]:
        for job, results in zip(self._jobs, self._queues, strict=True):
            self._working.append(self._start(job.source, partial(self._work, job, results)))
        for _, result in heapq.merge(*self._queues, key=lambda timed: timed[0]):
            self._raise_failure()
            yield result
        self._raise_failure()

    def _work(self, job: CameraJob[Result], results: BoundedQueue[tuple[float, Result]]) -> None:
        for item in job.offered(self._over, partial(self._start, job.source)):
            for chosen in job.chosen(item):
                results.put((chosen.clock_s, job.work(chosen)))
        results.close()

    def _wake_all(self) -> None:
        self._over.set()
        for results in self._queues:
            results.close()
