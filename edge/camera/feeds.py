"""Brings the frames of several cameras into one sequence."""

import heapq
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from edge.camera.reader import Frame, read_frames
from edge.camera.source import Source
from edge.errors import HullprintError

log = logging.getLogger(__name__)

FIRST_RETRY_S, LONGEST_RETRY_S = 1, 30


@dataclass(frozen=True)
class Change:
    """A camera came or went."""

    camera: str
    status: Literal["online", "offline", "ended"]
    clock_s: float = 0


Feed = Iterator[Frame | Change]
Wanted = Callable[[Frame], bool]


class Feeds:
    """Recordings are opened at once, so that a bad one stops the run. A camera that is down is waited for."""

    def __init__(self, sources: list[Source]) -> None:
        self._sources = sources
        self._recordings = {source.camera.name: read_frames(source) for source in sources if not source.live}
        self._waiting: list[Frame | Change | Exception] = []
        self._turn = threading.Condition()
        self._started = time.monotonic()
        self.dropped: Counter[str] = Counter()  # frames that were due, and replaced before their turn came

    def read(self, wanted: Wanted, stop: threading.Event) -> Feed:
        live = any(source.live for source in self._sources)
        for item in self._as_they_come(wanted, stop) if live else self._in_step():
            if stop.is_set():
                return
            if isinstance(item, Change) or wanted(item):
                yield item

    def _in_step(self) -> Feed:
        """By their own timestamps, as fast as they are taken: the same order on every run."""
        return heapq.merge(*map(self._recording, self._recordings), key=lambda item: item.clock_s)

    def _recording(self, camera: str) -> Feed:
        last_s = 0.0
        yield Change(camera, "online")
        for frame in self._recordings[camera]:
            last_s = frame.clock_s
            yield frame
        yield Change(camera, "ended", last_s)

    def _as_they_come(self, wanted: Wanted, stop: threading.Event) -> Feed:
        """Each camera has one place in the queue, so under overload all slow evenly and none falls behind."""
        self._started = time.monotonic()
        for source in self._sources:
            threading.Thread(
                target=self._watch, args=(source, wanted, stop), name=source.camera.name, daemon=True
            ).start()
        while not stop.is_set():
            with self._turn:
                if not self._turn.wait_for(lambda: self._waiting, 0.2):
                    continue
                item = self._waiting.pop(0)
                self._turn.notify_all()
            if isinstance(item, Exception):
                raise item
            yield item

    def _watch(self, source: Source, wanted: Wanted, stop: threading.Event) -> None:
        try:
            for item in self._camera(source, stop) if source.live else self._recording(source.camera.name):
                if stop.wait(item.clock_s - self._clock_s()):  # a recording beside live cameras keeps their pace
                    return
                if isinstance(item, Change) or wanted(item):
                    self._offer(item, may_drop=source.live)
        except Exception as error:  # a dead thread must not leave a daemon that looks healthy
            with self._turn:
                self._waiting.append(error)

    def _offer(self, item: Frame | Change, may_drop: bool) -> None:
        def own() -> list[int]:
            return [
                n
                for n, one in enumerate(self._waiting)
                if isinstance(one, Frame | Change) and one.camera == item.camera
            ]

        with self._turn:
            if not may_drop:
                self._turn.wait_for(lambda: not own())
            if isinstance(item, Frame) and (places := own()) and isinstance(self._waiting[places[-1]], Frame):
                self._waiting[places[-1]] = item
                self.dropped[item.camera] += 1
            else:
                self._waiting.append(item)
            self._turn.notify_all()

    def _camera(self, source: Source, stop: threading.Event) -> Feed:
        name, pause_s, last_s, told = source.camera.name, FIRST_RETRY_S, 0.0, None
        while not stop.is_set():
            offset_s, problem = None, f"{source.shown} ended its stream."
            try:
                for frame in read_frames(source):
                    if offset_s is None:  # stream time goes on from before the break, by as long as that lasted
                        offset_s, pause_s, told = (
                            max(self._clock_s(), last_s + 1e-3) - frame.stream_s,
                            FIRST_RETRY_S,
                            None,
                        )
                        yield Change(name, "online")
                    last_s = offset_s + frame.stream_s
                    yield replace(frame, stream_s=last_s, clock_s=self._clock_s())
            except HullprintError as error:
                problem = str(error)
            if problem != told:
                log.warning("Camera %s: %s Trying again.", name, told := problem)
                yield Change(name, "offline")
            stop.wait(pause_s)
            pause_s = min(2 * pause_s, LONGEST_RETRY_S)

    def _clock_s(self) -> float:
        return time.monotonic() - self._started
