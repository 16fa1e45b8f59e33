"""Which stretches of each camera's recordings have been read, so that reading them again adds nothing twice."""

import sqlite3
from collections.abc import Iterable
from datetime import datetime

from edge.store.database import transaction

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
        """The Unix time at which a vessel was last seen, of those that were last seen before this timestamp."""
        query = "SELECT max(active_at) FROM vessels WHERE merged_into IS NULL AND active_at < ?"
        latest = self._sql.execute(query, (before,)).fetchone()[0]
        return datetime.fromisoformat(latest).timestamp() if latest else 0
