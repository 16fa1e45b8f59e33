"""The SQLite file that holds the gallery and the outbox, so that one transaction covers both."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from edge.errors import HullprintError

FILE_NAME = "hullprint.sqlite"

# Script n takes the schema from version n to n + 1. Released scripts never change.
MIGRATIONS = (
    """
    CREATE TABLE vessels (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        enrolled_at TEXT NOT NULL,
        merged_into TEXT REFERENCES vessels (id)
    );
    CREATE TABLE views (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        vessel_id TEXT NOT NULL REFERENCES vessels (id),
        track_id TEXT NOT NULL UNIQUE,
        model_id TEXT NOT NULL,
        search_key BLOB NOT NULL,
        description BLOB NOT NULL
    );
    CREATE INDEX views_by_vessel ON views (vessel_id);
    CREATE TABLE crops (
        view_id INTEGER NOT NULL REFERENCES views (id) ON DELETE CASCADE,
        position INTEGER NOT NULL,
        placement TEXT NOT NULL,
        jpeg BLOB NOT NULL,
        PRIMARY KEY (view_id, position)
    );
    CREATE TABLE sightings (
        track_id TEXT PRIMARY KEY,
        vessel_id TEXT REFERENCES vessels (id),
        camera TEXT NOT NULL,
        run TEXT NOT NULL,
        first_s REAL NOT NULL,
        last_s REAL NOT NULL,
        first_at TEXT NOT NULL,
        last_at TEXT NOT NULL,
        ended INTEGER NOT NULL,
        data TEXT NOT NULL
    );
    CREATE INDEX sightings_by_vessel ON sightings (vessel_id, last_at);
    CREATE INDEX sightings_by_camera ON sightings (run, camera, last_s);
    CREATE INDEX open_sightings ON sightings (ended) WHERE NOT ended;
    CREATE TABLE outbox (
        sequence INTEGER PRIMARY KEY AUTOINCREMENT,
        topic TEXT NOT NULL,
        event TEXT NOT NULL,
        released INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX unreleased_events ON outbox (released) WHERE NOT released;
    """,
)


def connect(state: Path) -> sqlite3.Connection:
    """A connection for one thread."""
    connection = sqlite3.connect(state / FILE_NAME, timeout=60, isolation_level="IMMEDIATE")
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = FULL")
    return connection


@contextmanager
def open_state(state: Path) -> Iterator[sqlite3.Connection]:
    """Claim a state folder for one daemon, and bring its schema up to date."""
    state.mkdir(parents=True, exist_ok=True)
    lock = FileLock(state / "hullprint.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise HullprintError(f"Another Hullprint is using {state}", "Stop it, or give another --state.") from None
    try:
        connection = connect(state)
        try:
            _migrate(connection, state)
            yield connection
        finally:
            connection.close()
    except sqlite3.DatabaseError as error:
        damaged = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
        remedy = (
            "Restore it from a backup, or move it away to start afresh."
            if damaged
            else "Check the disk's free space and permissions."
        )
        raise HullprintError(f"{state / FILE_NAME}: {error}", remedy) from None
    finally:
        lock.release()


def _migrate(connection: sqlite3.Connection, state: Path) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise HullprintError(f"{state} was written by a later Hullprint", "Upgrade Hullprint.")
    connection.execute("PRAGMA journal_mode = WAL")
    for reached, script in enumerate(MIGRATIONS[version:], version + 1):
        connection.executescript(f"BEGIN; {script} PRAGMA user_version = {reached}; COMMIT;")
