"""A SQLite connection that never checkpoints its write-ahead log while another connection can write.

SQLite 3.7.0 to 3.51.2 can lose committed pages if one connection restarts the log just as another begins a
checkpoint (https://sqlite.org/wal.html#walresetbug). Python uses the system's SQLite, which is often one of those.
A restart of the log needs the write lock, so a checkpoint under that lock is safe in every version.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Literal

LOG_KEPT = 4 << 20  # bytes; SQLite's own checkpoints come at about the same size


class Connection(sqlite3.Connection):
    """For one thread at a time. Commit through `with connection:`, which also keeps the log short."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, timeout=60, isolation_level="IMMEDIATE", check_same_thread=False)
        self._path = path.absolute()
        self.row_factory = sqlite3.Row
        self.execute("PRAGMA foreign_keys = ON")
        self.execute("PRAGMA synchronous = FULL")
        self.execute("PRAGMA wal_autocheckpoint = 0")
        # The file is cut back to this when the log restarts, so a larger file means that a checkpoint is due.
        self.execute(f"PRAGMA journal_size_limit = {LOG_KEPT}")

    def __exit__(self, *failure: Any) -> Literal[False]:
        super().__exit__(*failure)
        # The commit stands even if the checkpoint fails. The next commit tries again.
        with suppress(OSError, sqlite3.OperationalError):
            if failure[0] is None and Path(f"{self._path}-wal").stat().st_size > LOG_KEPT:
                self._checkpoint()
        return False

    def _checkpoint(self) -> None:
        # A connection cannot checkpoint within its own transaction. The modes that take the lock themselves
        # would keep it while they wait for a long reader, such as a backup.
        self.execute("BEGIN IMMEDIATE")
        try:
            with closing(sqlite3.connect(self._path)) as other:
                other.execute("PRAGMA synchronous = FULL")
                other.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        finally:
            self.rollback()
