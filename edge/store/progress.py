"""Which snapshots and recordings have been read, so that a restart neither repeats nor skips any."""

import sqlite3
from collections.abc import Iterable
from datetime import datetime

from edge.store.database import transaction

MAX_REMEMBERED = 10_000_000  # snapshots
SpanRow = tuple[str, float, float]  # the timeline, and the first and the last second on it


class FootageRead:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def spans(self, camera: str) -> list[SpanRow]:
        query = "SELECT timeline, first_s, last_s FROM footage_read WHERE camera = ?"
        return [tuple(row) for row in self._sql.execute(query, (camera,))]

    def add(self, camera: str, spans: Iterable[SpanRow]) -> None:
        """This runs for each frame, so it does not wait for the disk. The next decision's commit covers it too."""
        self._sql.execute("PRAGMA synchronous = NORMAL")
        try:
            with transaction(self._sql):
                self._sql.executemany(
                    """INSERT INTO footage_read VALUES (?, ?, ?, ?)
                       ON CONFLICT DO UPDATE SET last_s = max(last_s, excluded.last_s)""",
                    [(camera, *span) for span in spans],
                )
        finally:
            self._sql.execute("PRAGMA synchronous = FULL")

    def latest_s(self, before: str) -> float:
        """The last Unix time before this timestamp at which a vessel was seen, or a camera watched."""
        query = """SELECT max(at) FROM (
                       SELECT max(active_at) AS at FROM vessels WHERE merged_into IS NULL AND active_at < ?1
                       UNION ALL SELECT max(until) FROM watched WHERE until < ?1 AND view != 'expected')"""
        latest = self._sql.execute(query, (before,)).fetchone()[0]
        return datetime.fromisoformat(latest).timestamp() if latest else 0

    def start_of_undated(self, camera: str, fingerprint: str, start_s: float) -> float:
        """A video that is read again gets the start that it had, so the register knows that it has watched it."""
        query = """INSERT INTO undated_videos VALUES (?, ?, ?)
                   ON CONFLICT DO UPDATE SET start_s = start_s RETURNING start_s"""
        with transaction(self._sql):
            return float(self._sql.execute(query, (camera, fingerprint, start_s)).fetchall()[0][0])


class DecidedSnapshots:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def get(self, camera: str, file: str, version: str) -> dict[str, tuple[str, str]]:
        """The version and the pixels' digest, by file, of those that have this name or this version."""
        query = """SELECT file, version, digest FROM snapshots WHERE camera = ?1 AND file = ?2
                   UNION SELECT file, version, digest FROM snapshots WHERE +camera = ?1 AND version = ?3"""
        rows = self._sql.execute(query, (camera, file, version))
        return {row["file"]: (row["version"], row["digest"]) for row in rows}

    def add(self, camera: str, file: str, version: str, digest: str) -> None:
        """Runs in the caller's transaction."""
        self._sql.execute("REPLACE INTO snapshots VALUES (NULL, ?, ?, ?, ?)", (camera, file, version, digest))
        self._sql.execute("DELETE FROM snapshots WHERE number <= last_insert_rowid() - ?", (MAX_REMEMBERED,))
