"""The SQLite file that holds the gallery and the outbox, so that one transaction covers both."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from edge.core.errors import HullprintError
from edge.core.mmsi import find_mmsi
from edge.core.names import folded, spellings
from edge.store.connection import LOG_KEPT as LOG_KEPT
from edge.store.connection import Connection
from edge.store.schema import MIGRATIONS

FILE_NAME = "hullprint.sqlite"
RESTORED_NAME = "restored.sqlite"  # a checked copy of a backup, until it takes the gallery's place
RESTORE = "Restore it with `hullprint gallery restore BACKUP`, or move it away to start afresh."
CHECKED_AT_START = 512 << 20  # bytes; checking a larger file would leave the cameras unwatched for too long


def connect(state: Path) -> sqlite3.Connection:
    """A connection for one thread at a time."""
    return Connection(state / FILE_NAME)


@contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    """No other connection writes between what this one reads and what it writes. An inner one is part of the outer."""
    if connection.in_transaction:
        yield
        return
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        yield


@contextmanager
def open_state(state: Path) -> Iterator[sqlite3.Connection]:
    """Claim a state folder for one daemon, and bring its schema up to date."""
    _refuse_interrupted_restore(state)
    with claimed(state), explained(state / FILE_NAME), closing(connect(state)) as connection:
        if (state / FILE_NAME).stat().st_size <= CHECKED_AT_START:
            check(connection, state / FILE_NAME)
        migrate(connection, state)
        yield connection


@contextmanager
def open_state_beside_daemon(state: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    """Open a state folder, whether or not a daemon is using it."""
    _refuse_interrupted_restore(state)
    if create:
        state.mkdir(parents=True, exist_ok=True)
    elif not (state / FILE_NAME).is_file():
        raise HullprintError(f"{state} holds no gallery", "Give the daemon's --state or --config.")
    with explained(state / FILE_NAME), closing(connect(state)) as connection:
        if version_of(connection, state) < len(MIGRATIONS):
            with claimed(state):  # an earlier release must not have it changed under its feet
                migrate(connection, state)
        yield connection


def _refuse_interrupted_restore(state: Path) -> None:
    if (state / RESTORED_NAME).exists() and not (state / FILE_NAME).exists():
        raise HullprintError(
            f"A restore into {state} was interrupted, and it holds no gallery",
            f"Finish it with `hullprint gallery restore {state / RESTORED_NAME}`.",
        )


@contextmanager
def claimed(state: Path) -> Iterator[None]:
    state.mkdir(parents=True, exist_ok=True)
    lock = FileLock(state / "hullprint.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise HullprintError(f"Another Hullprint is using {state}", "Stop it, or give another --state.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def explained(path: Path, if_damaged: str = RESTORE) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise HullprintError(f"{path} is damaged ({error})", if_damaged) from None
        if isinstance(error, sqlite3.OperationalError):
            raise HullprintError(f"{path}: {error}", "Check the disk's free space and permissions.") from None
        raise


def check(connection: sqlite3.Connection, path: Path, remedy: str = RESTORE) -> None:
    if (finding := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise HullprintError(f"{path} is damaged ({finding.splitlines()[-1]})", remedy)


def version_of(connection: sqlite3.Connection, place: Path) -> int:
    if (version := int(connection.execute("PRAGMA user_version").fetchone()[0])) > len(MIGRATIONS):
        raise HullprintError(f"{place} was written by a later Hullprint", "Upgrade Hullprint.")
    return version


def migrate(connection: sqlite3.Connection, state: Path) -> None:
    version = version_of(connection, state)
    connection.execute("PRAGMA journal_mode = WAL")
    connection.create_function("find_mmsi", 1, find_mmsi)
    connection.create_function("folded", 1, folded)
    connection.create_function("spellings", 1, lambda name: json.dumps(spellings(name)))
    for reached, script in enumerate(MIGRATIONS[version:], version + 1):
        connection.executescript(f"BEGIN; {script} PRAGMA user_version = {reached}; COMMIT;")


def reusable_bytes(connection: sqlite3.Connection) -> int:
    query = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
    return int(connection.execute(query).fetchone()[0])


def fact(connection: sqlite3.Connection, name: str, default: Any = None) -> Any:
    row = connection.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
    return row[0] if row else default


def note_facts(connection: sqlite3.Connection, **facts: str | float) -> None:
    with transaction(connection):
        connection.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", facts.items())


def stop_sharing(connection: sqlite3.Connection) -> None:
    """Changes are no longer listed for a shared gallery. If there is one again, it is sent everything."""
    with transaction(connection):
        connection.execute("DELETE FROM facts WHERE name = 'shared_gallery'")
