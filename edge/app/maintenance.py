"""The periodic work that keeps a daemon going for months.

It deletes what is old, embeds what another model has stored, and checks the outbox, the disk and the clock.
"""

import logging
import shutil
import time
from contextlib import closing

from edge.app.allocator import give_back_memory
from edge.app.pipeline import Pipeline
from edge.identity.expiry import forget_unseen
from edge.store.connection import MAX_WAL_BYTES
from edge.store.database import connect, reusable_bytes
from edge.store.gallery import Gallery
from edge.store.media import Media
from edge.store.media_space import MediaSpace
from edge.store.retention import Retention
from edge.video.feeds import STUCK_S

log = logging.getLogger(__name__)

PRUNE_EVERY_S = 60
LOOK_AGAIN_EVERY_S = 3600  # for files that were not there to be deleted
GIVE_BACK_EVERY_S = 3
CLOCK_JUMP_S = 5
MARGIN = 0.1  # the share of a limit that has to be free again before deciding goes on


class Maintenance:
    """Any thread may read its attributes and call its public methods."""

    def __init__(self, pipeline: Pipeline, keeps_passages: bool = False) -> None:
        """With `keeps_passages`, none is deleted before `finish`. Old recordings need that: decisions read earlier
        passages, and would otherwise depend on the moment at which those were deleted.
        """
        self._keeps_passages = keeps_passages
        self.pause_reason: str | None = None  # why no decision can be stored
        self.clock_jumps = 0
        self.evidence: dict[str, float | None] = {}
        self._pipeline = pipeline
        self._gallery = pipeline.gallery
        self._site = pipeline.site
        self._retention = Retention(self._gallery.sql, self._site.limits)
        self._next_prune_s = 0.0
        self._next_look_s = 0.0
        self._embedded = 0
        self._gave_back_s = time.monotonic()
        self._clock_offset_s = time.time() - time.monotonic()
        self._last_tick_s = time.monotonic()
        pipeline.writer.call(self._measure)

    @property
    def is_stuck(self) -> bool:
        """A tick waits for the writer, so ticks stop when the writer hangs."""
        return time.monotonic() - self._last_tick_s > STUCK_S or self._pipeline.is_stuck

    def tick(self) -> None:
        self._embedded = embed_next_observation(self._pipeline, self._embedded)
        self._pipeline.tick()
        if time.monotonic() >= self._next_prune_s and not self._prune():
            self._next_prune_s = time.monotonic() + PRUNE_EVERY_S
        if time.monotonic() >= self._gave_back_s + GIVE_BACK_EVERY_S:
            self._gave_back_s = time.monotonic()
            give_back_memory()
        self.has_room()
        self._last_tick_s = time.monotonic()
        self._check_clock()

    def finish(self) -> None:
        """The last tick, after the last decision."""
        self.tick()
        if self._keeps_passages:
            self._keeps_passages = False
            while self._prune():
                pass

    def has_room(self) -> bool:
        """Whether another decision could be stored and announced."""
        return self._pipeline.writer.call(self._check_room)

    def _prune(self) -> bool:
        with closing(connect(self._site.state)) as connection:  # the writer must not wait for the disk
            media = Media(connection)
            if look_again := time.monotonic() >= self._next_look_s:
                self._next_look_s = time.monotonic() + LOOK_AGAIN_EVERY_S
            media.delete_unwanted(look_again=look_again)
            space = MediaSpace(connection, self._site.state, self._site.limits)
            has_deleted = self._pipeline.writer.call(self._retention.prune, self._keeps_passages, space)
            if (days := self._pipeline.site.limits.vessel_days) and not self._keeps_passages:
                has_deleted |= self._pipeline.writer.call(forget_unseen, self._gallery, self._retention.before(days))
            media.delete_unwanted()
            self.evidence = space.holdings()
        return has_deleted

    def _check_room(self) -> bool:
        self._measure()
        limits = self._site.limits
        margin = MARGIN if self.pause_reason else 0
        pause_reason = None
        if self.waiting_events >= limits.waiting_events * (1 - margin):
            pause_reason = "The outbox is full. Bring the broker back, or raise limits.waiting_events."
        elif self.free_mb < limits.least_free_mb * (1 + margin):
            pause_reason = "The disk is nearly full. Free some of it."
        if pause_reason and pause_reason != self.pause_reason:
            log.error("%s No vessel is identified until then.", pause_reason)
        elif self.pause_reason and not pause_reason:
            log.info("There is room again, and vessels are identified")
        self.pause_reason = pause_reason
        return not pause_reason

    def _measure(self) -> None:
        self.vessels = len(self._gallery.vessels)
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


def embed_next_observation(pipeline: Pipeline, after: int = 0) -> int:
    """Embed one that another model has stored. Returns the number up to which all observations are embedded."""
    with closing(connect(pipeline.site.state)) as connection:  # the writer must not wait for the embedding
        observations = Gallery(connection).observations
        last = observations.last_number()
        for number, track_id in observations.to_embed(pipeline.embedder.model_id, after, limit=1).items():
            observations.embed(pipeline.embedder, [track_id])
            return number
        return last
