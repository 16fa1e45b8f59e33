"""Reads recordings in step, by their own timestamps and as fast as they are taken: the same order on every run."""

import heapq
import threading
from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

from edge.video.bounded_queue import BoundedQueue
from edge.video.reading import Reading, Result, Worker
from edge.video.snapshots import Decided
from edge.video.source import Source

if TYPE_CHECKING:
    from edge.video.feeds import Feeds

AHEAD = 6  # results that a recording may have waiting


class RecordedReading(Reading[Result]):
    def __init__(self, feeds: "Feeds", workers: Mapping[str, Worker[Result]], decided: Decided) -> None:
        super().__init__(feeds, workers, decided)
        self._over = threading.Event()
        self._queues: list[BoundedQueue[tuple[float, Result]]] = [BoundedQueue(AHEAD) for _ in feeds.sources]

    def results(self) -> Iterator[Result]:
        for source, results in zip(self._feeds.sources, self._queues, strict=True):
            self._working.append(self._start(source, partial(self._work, source, results)))
        for _, result in heapq.merge(*self._queues, key=lambda timed: timed[0]):
            self._raise_failure()
            yield result
        self._raise_failure()

    def _work(self, source: Source, results: BoundedQueue[tuple[float, Result]]) -> None:
        worker = self._workers[source.camera.name]
        for item in self._offered(source, worker, self._over):
            for chosen in self._chosen(worker, item):
                results.put((chosen.clock_s, self._feeds.work(worker, chosen)))
        results.close()

    def _wake_all(self) -> None:
        self._over.set()
        for results in self._queues:
            results.close()
