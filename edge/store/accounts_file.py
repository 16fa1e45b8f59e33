"""Opens the SQLite file that holds the console's accounts, sessions and activity log.

It is apart from the gallery, so that a backup holds no password hashes, and a restore cannot bring back a removed
account or erase the log.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from edge.core.errors import HullprintError
from edge.store.database import explain_sqlite_errors

FILE_NAME = "accounts.sqlite"
VERSION = 1
DAMAGED_REMEDY = "Move it away, and add the accounts again with `hullprint accounts add`."

_SCRIPT = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS accounts (
        key TEXT PRIMARY KEY, -- the name without case
        name TEXT NOT NULL,
        role TEXT NOT NULL,
        password_hash TEXT NOT NULL
    );
    CREATE TABLE IF NOT EXISTS sessions (
        digest TEXT PRIMARY KEY,
        name TEXT NOT NULL,
        proof TEXT NOT NULL,
        expires_s REAL NOT NULL
    );
    CREATE TABLE IF NOT EXISTS activity (
        number INTEGER PRIMARY KEY,
        at TEXT NOT NULL,
        by TEXT NOT NULL,
        summary TEXT NOT NULL,
        request TEXT NOT NULL
    );
    PRAGMA user_version = {VERSION};
    COMMIT;
"""


class AccountsFile:
    """Any thread or process may use it. Each use has its own connection, so a command's change applies at once."""

    def __init__(self, state: Path) -> None:
        self._path = state / FILE_NAME

    def read(self, query: str, *values: object) -> list[sqlite3.Row]:
        """There are no rows until the first change has created the file."""
        if not self._path.exists():
            return []
        with self._connect() as connection:
            return connection.execute(query, values).fetchall() if self._version(connection) else []

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        if not self._path.exists():
            self._create()
        with self._connect() as connection:
            if not self._version(connection):
                connection.executescript(_SCRIPT)
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                yield connection

    def _create(self) -> None:
        folder = self._path.parent
        folder.mkdir(parents=True, exist_ok=True)
        self._path.touch(mode=0o600)
        with suppress(PermissionError, AttributeError):  # root may act for a service's user; Windows has no chown
            os.chown(self._path, folder.stat().st_uid, folder.stat().st_gid)

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        with explain_sqlite_errors(self._path, DAMAGED_REMEDY), closing(sqlite3.connect(self._path)) as connection:
            connection.row_factory = sqlite3.Row
            yield connection

    def _version(self, connection: sqlite3.Connection) -> int:
        if (version := int(connection.execute("PRAGMA user_version").fetchone()[0])) > VERSION:
            raise HullprintError(f"{self._path} was written by a later Hullprint", "Upgrade Hullprint.")
        return version
