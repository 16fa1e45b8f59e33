"""Opens and checks the SQLite file. It holds the gallery and the outbox, so one transaction covers both."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from edge.core.errors import HullprintError
from edge.store.connection import Connection

FILE_NAME = "hullprint.sqlite"
VERSION = 16
LAST = 1 << 62  # above every row number, so `before=LAST` gives the first page
SCHEMA = Path(__file__).with_name("schema.sql")
RESTORED_NAME = "restored.sqlite"  # a checked copy of a backup, until it replaces the gallery
RESTORE_REMEDY = "Restore it with `hullprint gallery restore BACKUP`, or move it away to start afresh."
MAX_CHECKED_BYTES = 512 << 20  # checking a larger file at start-up would leave the cameras unwatched for too long


def connect(state: Path) -> sqlite3.Connection:
    """A connection for one thread at a time."""
    return Connection(state / FILE_NAME)


@contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    """Takes the write lock at once, so that what is read inside stays valid. A nested one joins the outer one."""
    if connection.in_transaction:
        yield
        return
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        yield


@contextmanager
def open_state(state: Path) -> Iterator[sqlite3.Connection]:
    """Lock a state folder for one daemon."""
    _refuse_interrupted_restore(state)
    with state_lock(state), explain_sqlite_errors(state / FILE_NAME), closing(connect(state)) as connection:
        if (state / FILE_NAME).stat().st_size <= MAX_CHECKED_BYTES:
            check_integrity(connection, state / FILE_NAME)
        _prepare(connection, state)
        yield connection


@contextmanager
def open_state_beside_daemon(state: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    """Open a state folder, whether or not a daemon is using it."""
    _refuse_interrupted_restore(state)
    if create:
        state.mkdir(parents=True, exist_ok=True)
    elif not (state / FILE_NAME).is_file():
        raise HullprintError(f"{state} holds no gallery", "Give the daemon's --state or --config.")
    with explain_sqlite_errors(state / FILE_NAME), closing(connect(state)) as connection:
        if schema_version(connection, state) < VERSION:
            with state_lock(state):
                _prepare(connection, state)
        yield connection


def _refuse_interrupted_restore(state: Path) -> None:
    if (state / RESTORED_NAME).exists() and not (state / FILE_NAME).exists():
        raise HullprintError(
            f"A restore into {state} was interrupted, and it holds no gallery",
            f"Finish it with `hullprint gallery restore {state / RESTORED_NAME}`.",
        )


@contextmanager
def state_lock(state: Path) -> Iterator[None]:
    """Only one daemon, restore or upgrade may use a state folder at a time."""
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
def explain_sqlite_errors(path: Path, remedy_if_damaged: str = RESTORE_REMEDY) -> Iterator[None]:
    """Turn a damaged file or a failing disk into an error with a cause and a remedy."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise HullprintError(f"{path} is damaged ({error})", remedy_if_damaged) from None
        if isinstance(error, sqlite3.OperationalError):
            raise HullprintError(f"{path}: {error}", "Check the disk's free space and permissions.") from None
        raise


def check_integrity(connection: sqlite3.Connection, path: Path, remedy: str = RESTORE_REMEDY) -> None:
    if (result := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise HullprintError(f"{path} is damaged ({result.splitlines()[-1]})", remedy)


def schema_version(connection: sqlite3.Connection, path: Path, known: int = VERSION) -> int:
    """Refuses a version that this release does not know."""
    if (version := int(connection.execute("PRAGMA user_version").fetchone()[0])) > known:
        raise HullprintError(f"{path} was written by a later Hullprint", "Upgrade Hullprint.")
    return version


def is_outdated(path: Path) -> bool:
    """Whether an earlier release may have written it. This takes no lock, and leaves no file beside it."""
    if not path.is_file():
        return False
    uri = f"{path.absolute().as_uri()}?immutable=1"
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(uri, uri=True)) as connection:
        connection.execute("PRAGMA writable_schema = ON")  # or a checkpoint that is under way looks like damage
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        return bool(version < VERSION and (version or Path(f"{path}-wal").exists()))  # the log may hold all of it
    return False


def create_schema(connection: sqlite3.Connection) -> None:
    connection.executescript(f"BEGIN; {SCHEMA.read_text('utf-8')} PRAGMA user_version = {VERSION}; COMMIT;")


def _prepare(connection: sqlite3.Connection, state: Path) -> None:
    """The schema is written before there is a write-ahead log, so that `is_outdated` sees it."""
    if not (version := schema_version(connection, state)):
        create_schema(connection)
    elif version < VERSION:
        raise HullprintError(f"{state} was written by an earlier Hullprint", "Start the daemon, which upgrades it.")
    connection.execute("PRAGMA journal_mode = WAL")


def reusable_bytes(connection: sqlite3.Connection) -> int:
    """The free space inside the file, which deleted rows have left."""
    query = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
    return int(connection.execute(query).fetchone()[0])


def erase_deleted_content(connection: sqlite3.Connection) -> None:
    """From now on, this connection overwrites what it deletes with zeros."""
    connection.execute("PRAGMA secure_delete = ON")
