"""Embeds windows on a thread of its own, so that live cameras never wait for the identity models or for a server."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

from edge.reid.embedder import Embedder
from edge.video.feeds import STUCK_S
from edge.window.crop import Crop

JOBS_IN_A_BATCH = 8


@dataclass(frozen=True)
class MatchJob:
    crops: Sequence[Crop]
    run: Callable[[], None]  # called once the trunk has run on the crops


class MatchQueue:
    """Jobs run in the order they came. The crops of those that wait together go through the trunk together."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._jobs: deque[MatchJob] = deque()  # a job stays here until it has run
        self._changed = threading.Condition()
        self._closed = False
        self._busy_since_s = math.inf

    @property
    def is_stuck(self) -> bool:
        return time.monotonic() - self._busy_since_s > STUCK_S

    def submit(self, job: MatchJob) -> None:
        """Never waits, because the writer calls it and the jobs need the writer."""
        with self._changed:
            self._jobs.append(job)
            self._changed.notify_all()

    def wait_until_shorter(self, length: int) -> None:
        """Wait until fewer jobs than this are left, or until the queue is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or len(self._jobs) < length)

    def serve(self) -> None:
        """Run jobs until the queue is closed. An error closes it too, so that no thread waits for ever."""
        try:
            while batch := self._next_batch():
                self._busy_since_s = time.monotonic()
                self._embedder.extract_features([crop for job in batch for crop in job.crops])
                for job in batch:
                    job.run()
                    with self._changed:
                        self._jobs.popleft()
                        self._changed.notify_all()
                self._busy_since_s = math.inf
        finally:
            self.close()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _next_batch(self) -> list[MatchJob]:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._jobs)
            return [] if self._closed else list(islice(self._jobs, JOBS_IN_A_BATCH))
