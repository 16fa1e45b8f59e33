"""What keeps a daemon going for months: limits, retention, and an eye on the disk and the clock."""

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
MARGIN = 0.1  # of a limit, that has to be free again before deciding goes on


class Maintenance:
    """Its attributes may be read from any thread."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._gallery, self._site = pipeline, pipeline.gallery, pipeline.site
        self._retention, self._prune_s = Retention(self._gallery.sql, self._site.limits), 0.0
        self._clock_offset_s = time.time() - time.monotonic()
        self.obstacle: str | None = None
        self.clock_jumps, self._ticked_s = 0, time.monotonic()
        self._measure()

    @property
    def hangs(self) -> bool:
        """A tick needs the pipeline's turn."""
        return time.monotonic() - self._ticked_s > STUCK_S

    def tick(self) -> None:
        with self._pipeline.turn:
            self._pipeline.follow_edits()
            if time.monotonic() >= self._prune_s and not self._retention.prune():
                self._prune_s = time.monotonic() + PRUNE_EVERY_S
            self.has_room()
        self._ticked_s = time.monotonic()
        before_s, self._clock_offset_s = self._clock_offset_s, time.time() - time.monotonic()
        if abs(jump_s := self._clock_offset_s - before_s) > CLOCK_JUMP_S:
            self.clock_jumps += 1
            log.warning("The system clock jumped by %+.0f s. Events' times jump with it; their order does not.", jump_s)

    def has_room(self) -> bool:
        """Whether another decision could be stored and announced."""
        with self._pipeline.turn:
            self._measure()
            limits, margin, obstacle = self._site.limits, MARGIN * bool(self.obstacle), None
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
        self.vessels, self.waiting_events = len(self._gallery), len(self._gallery.outbox)
        free = shutil.disk_usage(self._site.state).free
        # The file never shrinks. What is deleted in it is room, as long as its log has some on the disk.
        self.free_mb = (free + reusable_bytes(self._gallery.sql) * (free > 2 * MAX_WAL_BYTES)) // 1_000_000
