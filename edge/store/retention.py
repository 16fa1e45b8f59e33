"""Deletes the oldest passages and their pictures. Vessels, their views and waiting events are never deleted."""

import sqlite3
import time
from datetime import UTC, datetime

from edge.core.events import timestamp
from edge.core.settings import Limits
from edge.store.database import fact, note_facts, transaction

AT_ONCE = 200
DAY_S = 86_400
CATCH_UP = 4  # times as fast as time passes
SET_S = datetime(2026, 1, 1, tzinfo=UTC).timestamp()  # a clock that is behind this has not been set yet


class Retention:
    """Age is measured on a clock that cannot leap ahead, or one wrong date would delete everything."""

    def __init__(self, connection: sqlite3.Connection, limits: Limits) -> None:
        self._sql, self._limits = connection, limits
        self._now_s: float = fact(connection, "steady_clock_s", 0)
        self._ticked_s = time.monotonic()

    def before(self, days: float | None) -> str:
        """The time before which something is that old; without `days`, one before all others."""
        passed_s, self._ticked_s = time.monotonic() - self._ticked_s, time.monotonic()
        now_s = min(time.time(), self._now_s + CATCH_UP * passed_s) if self._now_s > SET_S else time.time()
        self._now_s = max(self._now_s, now_s)
        return timestamp(datetime.fromtimestamp(max(now_s - days * DAY_S, 0), UTC)) if days else ""

    def prune(self) -> bool:
        """Returns whether it deleted anything, and so may have more to do."""
        limits, deleted = self._limits, False
        with transaction(self._sql):
            for table, oldest, days, tally, most in (
                ("sightings", "last_at FROM sightings WHERE ended", limits.passage_days, "sightings", limits.passages),
                ("evidence", "at FROM evidence", limits.picture_days, "picture_bytes", limits.pictures_mb * 1e6),
            ):
                before = self.before(days)
                for row, at in self._sql.execute(f"SELECT rowid, {oldest} ORDER BY rowid LIMIT {AT_ONCE}").fetchall():
                    if at < before or fact(self._sql, tally) > most:
                        self._sql.execute(f"DELETE FROM {table} WHERE rowid = ?", (row,))
                        deleted = True
            query = "UPDATE corrections SET undo = NULL WHERE undo IS NOT NULL AND at < ?"  # with its saved views
            self._sql.execute(query, (self.before(limits.picture_days),))
            note_facts(self._sql, steady_clock_s=self._now_s)
        return deleted
