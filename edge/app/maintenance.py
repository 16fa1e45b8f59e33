"""The periodic work that keeps a daemon going for months: retention, and checks of the outbox, disk and clock."""

import logging
import shutil
import time

from edge.app.pipeline import Pipeline
from edge.store.connection import MAX_WAL_BYTES
from edge.store.database import reusable_bytes
from edge.store.retention import Retention
from edge.video.feeds import STUCK_S

log = logging.getLogger(__name__)

PRUNE_EVERY_S = 60
CLOCK_JUMP_S = 5
MARGIN = 0.1  # the share of a limit that has to be free again before deciding goes on


class Maintenance:
    """Any thread may read its attributes and call its public methods."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.obstacle: str | None = None  # why no decision can be stored
        self.clock_jumps = 0
        self._pipeline = pipeline
        self._gallery = pipeline.gallery
        self._site = pipeline.site
        self._retention = Retention(self._gallery.sql, self._site.limits)
        self._next_prune_s = 0.0
        self._clock_offset_s = time.time() - time.monotonic()
        self._last_tick_s = time.monotonic()
        pipeline.writer.call(self._measure)

    @property
    def is_stuck(self) -> bool:
        """A tick waits for the writer, so ticks stop when the writer hangs."""
        return time.monotonic() - self._last_tick_s > STUCK_S or self._pipeline.is_stuck

    def tick(self) -> None:
        self._pipeline.tick()
        if time.monotonic() >= self._next_prune_s and not self._pipeline.writer.call(self._retention.prune):
            self._next_prune_s = time.monotonic() + PRUNE_EVERY_S
        self.has_room()
        self._last_tick_s = time.monotonic()
        self._check_clock()

    def has_room(self) -> bool:
        """Whether another decision could be stored and announced."""
        return self._pipeline.writer.call(self._check_room)

    def _check_room(self) -> bool:
        self._measure()
        limits = self._site.limits
        margin = MARGIN if self.obstacle else 0
        obstacle = None
        if self.waiting_events >= limits.waiting_events * (1 - margin):
            obstacle = "The outbox is full. Bring the broker back, or raise limits.waiting_events."
        elif self.free_mb < limits.least_free_mb * (1 + margin):
            obstacle = "The disk is nearly full. Free some of it, or lower limits.pictures_mb."
        if obstacle and obstacle != self.obstacle:
            log.error("%s No vessel is identified until then.", obstacle)
        elif self.obstacle and not obstacle:
            log.info("There is room again, and vessels are identified")
        self.obstacle = obstacle
        return not obstacle

    def _measure(self) -> None:
        self.vessels = len(self._gallery)
        self.waiting_events = len(self._gallery.outbox)
        free = shutil.disk_usage(self._site.state).free
        # The file never shrinks. The space of deleted rows counts as free, if the disk has room for the WAL.
        self.free_mb = (free + reusable_bytes(self._gallery.sql) * (free > 2 * MAX_WAL_BYTES)) // 1_000_000

    def _check_clock(self) -> None:
        offset_s = time.time() - time.monotonic()
        if abs(jump_s := offset_s - self._clock_offset_s) > CLOCK_JUMP_S:
            self.clock_jumps += 1
            log.warning("The system clock jumped by %+.0f s. Events' times jump with it; their order does not.", jump_s)
        self._clock_offset_s = offset_s
