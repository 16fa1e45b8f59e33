"""A SQLite connection that never checkpoints its write-ahead log (WAL) while another connection can write.

SQLite 3.7.0 to 3.51.2 can lose committed pages if one connection restarts the WAL just as another begins a
checkpoint (https://sqlite.org/wal.html#walresetbug). Python uses the system's SQLite, which is often one of those.
A restart of the WAL needs the write lock, so a checkpoint under that lock is safe in every version.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Literal

MAX_WAL_BYTES = 4 << 20  # SQLite's automatic checkpoints happen at about the same size
LOCK_RETRY_S = 0.1  # how often SQLite tries again for a write lock that another connection holds


class Connection(sqlite3.Connection):
    """For one thread at a time. Commit through `with connection:`, which also keeps the WAL short."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, timeout=60, isolation_level="IMMEDIATE", check_same_thread=False)
        self._path = path.absolute()
        self.row_factory = sqlite3.Row
        self.execute("PRAGMA foreign_keys = ON")
        self.execute("PRAGMA synchronous = FULL")
        self.execute("PRAGMA wal_autocheckpoint = 0")
        # SQLite truncates the WAL to this size when it restarts it, so a larger file means that a checkpoint is due.
        self.execute(f"PRAGMA journal_size_limit = {MAX_WAL_BYTES}")

    def __exit__(self, *failure: Any) -> Literal[False]:
        super().__exit__(*failure)
        # The commit is safe even if the checkpoint fails. The next commit tries again.
        with suppress(OSError, sqlite3.OperationalError):
            if failure[0] is None and Path(f"{self._path}-wal").stat().st_size > MAX_WAL_BYTES:
                self._checkpoint()
        return False

    def _checkpoint(self) -> None:
        # A connection cannot checkpoint inside its own transaction, so this one holds the lock and another checkpoints.
        # SQLite's FULL and RESTART modes take the lock themselves, but hold it while they wait for a slow reader,
        # such as a backup.
        self.execute("BEGIN IMMEDIATE")
        try:
            with closing(sqlite3.connect(self._path)) as other:
                other.execute("PRAGMA synchronous = FULL")
                other.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        finally:
            self.rollback()
