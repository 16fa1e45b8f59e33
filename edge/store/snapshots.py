"""Which snapshots have been decided, so that a restart neither repeats nor skips one."""

import sqlite3

MAX_REMEMBERED = 10_000_000


class DecidedSnapshots:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def get(self, camera: str, file: str) -> tuple[str, str] | None:
        """The version of the file that was decided last, and the digest of its pixels."""
        query = "SELECT version, digest FROM snapshots WHERE camera = ? AND file = ?"
        row = self._sql.execute(query, (camera, file)).fetchone()
        return (row["version"], row["digest"]) if row else None

    def add(self, camera: str, file: str, version: str, digest: str) -> None:
        """Runs in the caller's transaction."""
        self._sql.execute("REPLACE INTO snapshots VALUES (NULL, ?, ?, ?, ?)", (camera, file, version, digest))
        self._sql.execute("DELETE FROM snapshots WHERE number <= last_insert_rowid() - ?", (MAX_REMEMBERED,))
