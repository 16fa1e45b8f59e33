"""Reads live cameras as their frames come. Each has one place in the queue, so under overload all slow evenly."""

import math
import os
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from edge.core.frame import Frame
from edge.video.bounded_queue import BoundedQueue
from edge.video.load import Load, Stalls
from edge.video.scheduling import CameraJob, Result, Scheduler
from edge.video.status import StatusChange

POLL_S = 0.2
MOST_BACKLOG_S = 10  # of a live camera's packets. They pile up while many cameras start, or decode held frames
WAKE_EVERY_S = 0.2  # waking a worker for each packet would cost more than it needs to hold them back


@dataclass(eq=False)
class _CameraChannel:
    """What a camera's two threads share: one receives its frames, and the other works on them."""

    load: Load
    waiting: BoundedQueue[Frame | StatusChange] = field(default_factory=lambda: BoundedQueue(1))
    taken: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(0))
    over: threading.Event = field(default_factory=threading.Event)
    lost_s: float = 0  # of dropped video, which has not been counted yet
    woken_s: float = -math.inf

    def add_packet(self, frame: Frame, interval_s: float, lag_s: float) -> None:
        """`interval_s` is the time between the frames that the worker wants. A stall allows it `lag_s` more backlog."""
        if not frame.is_key and frame.stream_s < self.woken_s + min(WAKE_EVERY_S, interval_s / 2):
            return self.waiting.put_quietly(frame)
        self.woken_s = frame.stream_s
        trim = partial(_trim_backlog, most_s=MOST_BACKLOG_S + lag_s)
        dropped_s = [one.clock_s for one in self.waiting.put_and_trim(frame, trim)]
        self.lost_s += dropped_s[-1] - dropped_s[0] if dropped_s else 0
        while self.lost_s >= interval_s:  # only the frames that were due count
            self.lost_s -= interval_s
            self.load.note(time.monotonic(), dropped=True)

    def end(self) -> None:
        self.over.set()
        self.waiting.close()
        self.taken.release()


class LiveScheduler(Scheduler[Result]):
    def __init__(
        self,
        jobs: list[CameraJob[Result]],
        clock_s: Callable[[], float],
        stop: threading.Event,
        between_results: Callable[[], None],
        before_snapshot: Callable[[], None],
    ) -> None:
        super().__init__(jobs)
        self._clock_s = clock_s
        self._stop = stop
        self._between_results = between_results
        self._before_snapshot = before_snapshot
        self._results: queue.Queue[tuple[Result, _CameraChannel]] = queue.Queue()
        self._channels: dict[str, _CameraChannel] = {}
        self._stalls = Stalls()

    def results(self) -> Iterator[Result]:
        is_live = not self._jobs or any(job.source.live for job in self._jobs)
        while self._jobs:  # emptied, so that the worker of a camera that is removed later can be freed
            self.start_camera(self._jobs.pop(0))
        # A run of live cameras goes on without any, because some may be added.
        while not self._stop.is_set() and (is_live or any(thread.is_alive() for thread in self._working)):
            self._raise_failure()
            self._between_results()
            self._stalls.end(time.monotonic())
            try:
                result, channel = self._results.get(timeout=POLL_S)
            except queue.Empty:
                continue
            finally:
                self._stalls.begin(time.monotonic())
            channel.taken.release()
            if not channel.over.is_set():
                yield result
        self._raise_failure()

    def start_camera(self, job: CameraJob[Result]) -> None:
        channel = _CameraChannel(job.load)
        self._channels[job.source.camera.name] = channel
        self._working = list(filter(threading.Thread.is_alive, self._working))
        self._working.append(self._start(job.source, partial(self._work, job, channel)))
        self._start(job.source, partial(self._receive, job, channel))  # not waited for: a read can take 10 s

    def stop_camera(self, camera: str) -> None:
        self._channels.pop(camera).end()

    def _work(self, job: CameraJob[Result], channel: _CameraChannel) -> None:
        for item in channel.waiting:
            for chosen in job.chosen(item):
                if isinstance(chosen, Frame) and chosen.decoder:
                    channel.load.note(time.monotonic(), dropped=False)
                self._results.put((job.work(chosen), channel))
                channel.taken.acquire()
                if channel.over.is_set():
                    return

    def _receive(self, job: CameraJob[Result], channel: _CameraChannel) -> None:
        _wake_without_interrupting()
        source = job.source
        for item in job.offered(channel.over, partial(self._start, source)):
            if source.camera.snapshots:  # each is a passage, so none may be dropped
                self._before_snapshot()
                channel.waiting.put(item)
            elif not source.live:  # a recording beside live cameras keeps their pace
                channel.over.wait(item.clock_s - self._clock_s())
                channel.waiting.put(item)
            elif isinstance(item, Frame) and item.decoder:
                channel.add_packet(item, job.worker.interval_s, self._stalls.allowed_lag_s(time.monotonic()))
            else:
                channel.load.note(time.monotonic(), dropped=channel.waiting.put_or_replace(item, _frame_after_frame))
        channel.waiting.close()

    def _wake_all(self) -> None:
        for channel in list(self._channels.values()):
            channel.end()


def _wake_without_interrupting() -> None:
    """On Linux, let this thread wait for its turn on a busy core, and then read many of the network's packets at once.

    It keeps its share of the processor. Otherwise each of a camera's hundreds of packets a second interrupts a decoder.
    """
    with suppress(AttributeError, OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _frame_after_frame(waiting: Frame | StatusChange, newer: Frame | StatusChange) -> bool:
    return isinstance(waiting, Frame) and isinstance(newer, Frame)


def _trim_backlog(waiting: deque[Frame | StatusChange], most_s: float) -> list[Frame | StatusChange]:
    """If the worker is too far behind, it goes on at the first key frame that is not, or else at the newest frame."""
    frames = [item for item in waiting if isinstance(item, Frame)]
    if not frames or frames[-1].clock_s - frames[0].clock_s <= most_s:
        return []
    oldest_s = frames[-1].clock_s - most_s
    keys = [place for place, frame in enumerate(frames) if frame.is_key and frame.clock_s >= oldest_s]
    dropped: list[Frame | StatusChange] = list(frames[: keys[0] if keys else -1])
    for frame in dropped:
        waiting.remove(frame)
    return dropped
