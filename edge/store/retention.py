"""Deletes the oldest passages and their pictures. Vessels, their views and waiting events are never deleted."""

import sqlite3
import time
from datetime import UTC, datetime

from edge.core.events import timestamp
from edge.core.settings import Limits
from edge.store.database import transaction
from edge.store.metadata import read_metadata, write_metadata
from edge.store.texts import Texts

BATCH_SIZE = 200  # rows of each table in one call of `prune`
MOST_PATCHES = 12  # of one passage
DAY_S = 86_400
MAX_CLOCK_SPEED = 4  # the steady clock catches up with the system clock at this multiple of real time
EARLIEST_VALID_S = datetime(2026, 1, 1, tzinfo=UTC).timestamp()  # a clock that is behind this has not been set yet


class Retention:
    """Age is measured on a steady clock that cannot jump ahead. Otherwise one wrong date would delete everything."""

    def __init__(self, connection: sqlite3.Connection, limits: Limits) -> None:
        self._sql = connection
        self._limits = limits
        self._steady_s: float = read_metadata(connection, "steady_clock_s", 0)
        self._monotonic_s = time.monotonic()

    def before(self, days: float | None) -> str:
        """The timestamp of `days` ago. Without `days` it is empty, and so sorts before every timestamp."""
        monotonic_s = time.monotonic()
        elapsed_s = monotonic_s - self._monotonic_s
        self._monotonic_s = monotonic_s
        now_s = time.time()
        if self._steady_s > EARLIEST_VALID_S:
            now_s = min(now_s, self._steady_s + MAX_CLOCK_SPEED * elapsed_s)
        self._steady_s = max(self._steady_s, now_s)
        return timestamp(datetime.fromtimestamp(max(now_s - days * DAY_S, 0), UTC)) if days else ""

    def prune(self, keep_passages: bool = False) -> bool:
        """Delete one batch. Returns whether it deleted anything, in which case there may be more to delete.

        The files of the deleted rows are left to `Media.delete_unwanted`, because a disk may be slow at that.
        """
        limits = self._limits
        with transaction(self._sql):
            passages = not keep_passages and self._delete_oldest(
                "sightings", "last_at FROM sightings WHERE ended", limits.passage_days, "sightings", limits.passages
            )
            # Crops and files share the limit. Each may use what the other leaves, and at least half.
            pictures = False
            most_bytes = limits.pictures_mb * 1e6
            for table, counter, other in (
                ("media", "media_bytes", "picture_bytes"),
                ("evidence", "picture_bytes", "media_bytes"),
            ):
                room = most_bytes - min(read_metadata(self._sql, other), most_bytes / 2)
                pictures |= self._delete_oldest(table, f"at FROM {table}", limits.picture_days, counter, room)
            if pictures:
                Texts(self._sql).delete_patches_without_evidence(MOST_PATCHES * BATCH_SIZE)
            # A trigger then deletes the views that were saved for these undos.
            query = "UPDATE corrections SET undo = NULL WHERE undo IS NOT NULL AND at < ?"
            self._sql.execute(query, (self.before(limits.picture_days),))
            write_metadata(self._sql, steady_clock_s=self._steady_s)
        return passages or pictures

    def _delete_oldest(self, table: str, select_time: str, days: float | None, counter: str, limit: float) -> bool:
        """Delete rows that are older than `days`, and more while the metadata value `counter` is above `limit`."""
        cutoff = self.before(days)
        deleted = False
        for rowid, at in self._sql.execute(f"SELECT rowid, {select_time} ORDER BY rowid LIMIT {BATCH_SIZE}").fetchall():
            if at < cutoff or read_metadata(self._sql, counter) > limit:
                self._sql.execute(f"DELETE FROM {table} WHERE rowid = ?", (rowid,))
                deleted = True
        return deleted
