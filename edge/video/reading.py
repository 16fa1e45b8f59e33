"""What recordings and live cameras share: each camera's frames go to its worker, on a thread of its own."""

import threading
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from edge.core.frame import Frame
from edge.video.snapshots import Decided
from edge.video.source import Source
from edge.video.status import Feed, StatusChange

if TYPE_CHECKING:
    from edge.video.feeds import Feeds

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


class Reading(Generic[Result]):
    """Its subclasses bring the workers' results into one sequence."""

    def __init__(self, feeds: "Feeds", workers: Mapping[str, Worker[Result]], decided: Decided) -> None:
        self._feeds = feeds
        self._workers = workers
        self._decided = decided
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

    def _offered(self, source: Source, worker: Worker[Result], over: threading.Event) -> Feed:
        """The camera's feed, without the decoded frames that the worker does not want.

        A frame that is still a packet costs little to keep, so it is chosen later.
        """
        buffer = self._feeds.buffers.get(source.camera.name)
        main = self._feeds.open_main_stream(source, over)
        if main and source.live:
            self._start(source, lambda: main.receive(over))
        for item in self._feeds.feed(source, over, self._decided):
            if over.is_set():
                return
            if main and isinstance(item, Frame):
                main.attach(item)
            elif buffer and isinstance(item, Frame):
                buffer.add(item, item.stream_s)
            if isinstance(item, StatusChange) or item.decoder or worker.wants(item):
                yield item

    def _chosen(self, worker: Worker[Result], item: Frame | StatusChange) -> Feed:
        is_selected = item.decoder if isinstance(item, Frame) else self._feeds.on_demand
        return worker.select(item) if is_selected else iter([item])

    def _start(self, source: Source, job: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            try:
                job()
            except Exception as error:  # a dead thread must not leave a daemon that looks healthy
                self._failure = error
                self._wake_all()

        (thread := threading.Thread(target=run, name=source.camera.name, daemon=True)).start()
        return thread

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure
