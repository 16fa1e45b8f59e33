"""A gallery as one file, and back again."""

import logging
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from edge.core.errors import HullprintError
from edge.store.database import FILE_NAME, RESTORED_NAME, check, claimed, explained, version_of

log = logging.getLogger(__name__)

ANOTHER = "Give a sound file that `hullprint gallery backup` wrote."
LOG_SUFFIXES = ("-wal", "-shm", "-journal")  # of the files that SQLite keeps beside a database


def copy_gallery(source: Path, target: Path) -> None:
    """From a state folder or a backup, even while a daemon writes to it. The target appears whole or not at all."""
    source = source / FILE_NAME if source.is_dir() else source
    if not source.is_file():
        raise HullprintError(f"{source} does not exist", "Give a state folder, or a backup of one.")
    target.parent.mkdir(parents=True, exist_ok=True)
    (draft := target.with_name(f"{target.name}.partial")).unlink(missing_ok=True)
    try:
        with explained(source, ANOTHER), _opened_to_read(source, target.parent) as original:
            tables = {name for (name,) in original.execute("SELECT name FROM sqlite_master")}
            if not (version_of(original, source) and {"vessels", "views", "outbox"} <= tables):
                raise HullprintError(f"{source} is not a Hullprint gallery", ANOTHER)
            with explained(draft, ANOTHER), closing(sqlite3.connect(draft)) as copy:
                original.backup(copy)
                copy.execute("PRAGMA journal_mode = DELETE")
                check(copy, source, ANOTHER)
        _flush(draft)
        draft.replace(target)
        _flush_folder(target.parent)
    finally:
        draft.unlink(missing_ok=True)


def restore(backup: Path, state: Path) -> Path | None:
    """Returns the folder that the replaced gallery is kept in. Its waiting events are still delivered.

    One rename replaces the gallery, so a kill at any point leaves the old one or the new one, whole.
    """
    present = state / FILE_NAME
    restored = state / RESTORED_NAME
    aside = None
    with claimed(state):
        if present.exists():
            _apply_log(present)
        copy_gallery(backup, restored)
        if present.exists():
            _carry_events(present, restored)
            aside = _keep_aside(present)
        for suffix in LOG_SUFFIXES:  # a damaged file's log must not be applied to the new one
            Path(f"{present}{suffix}").unlink(missing_ok=True)
        with suppress(PermissionError, AttributeError):  # root restores a service's gallery; Windows has no chown
            os.chown(restored, state.stat().st_uid, state.stat().st_gid)
        _flush_folder(state)
        restored.replace(present)
        _flush_folder(state)
    return aside


def _apply_log(gallery: Path) -> None:
    """Make the one file hold everything. A damaged file stays as it is."""
    with explained(gallery):
        try:
            with closing(sqlite3.connect(gallery, timeout=0)) as connection:
                connection.execute("PRAGMA journal_mode = DELETE")
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise HullprintError(f"Another program has {gallery} open", "Let it finish, or stop it.") from None
            if not error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise


def _keep_aside(gallery: Path) -> Path:
    aside = gallery.with_name(f"replaced-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}")
    aside.mkdir()
    for path in filter(Path.exists, (Path(f"{gallery}{suffix}") for suffix in ("", *LOG_SUFFIXES))):
        try:
            os.link(path, aside / path.name)
        except OSError:  # FAT and some network file systems have no hard links
            _flush(Path(shutil.copy2(path, aside)))
    _flush_folder(aside)
    return aside


def _carry_events(present: Path, restored: Path) -> None:
    """Those that wait; and each track that has been started is still ended once."""
    opened = "track_id, camera, run, first_s, last_s, first_at, last_at, ended, data"
    try:
        with closing(sqlite3.connect(restored)) as connection, connection:
            connection.execute("ATTACH ? AS present", (str(present),))
            connection.execute(
                """INSERT INTO main.outbox (topic, event, released) SELECT topic, event, released FROM present.outbox
                   WHERE event NOT IN (SELECT event FROM main.outbox) ORDER BY sequence"""
            )
            connection.execute(
                """UPDATE main.sightings AS kept SET ended = 1
                   WHERE NOT ended AND (SELECT ended FROM present.sightings WHERE track_id = kept.track_id)"""
            )
            connection.execute(
                f"""INSERT OR IGNORE INTO main.sightings ({opened})
                    SELECT {opened} FROM present.sightings WHERE NOT ended"""
            )
    except sqlite3.DatabaseError as error:
        log.warning("The events that wait in %s cannot be read (%s)", present, error)


@contextmanager
def _opened_to_read(source: Path, scratch: Path) -> Iterator[sqlite3.Connection]:
    """To read a database, SQLite writes an index beside it. If that disk is full or read-only, read a copy."""
    with closing(sqlite3.connect(f"{source.absolute().as_uri()}?mode=ro", uri=True, timeout=60)) as connection:
        try:
            connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise
        else:
            yield connection
            return
    with TemporaryDirectory(".partial", dir=scratch) as folder:
        before = _sizes_and_times(source)
        for path in before:
            shutil.copyfile(path, Path(folder, path.name))
        if _sizes_and_times(source) != before:
            raise HullprintError(f"{source} changed while it was copied", "Try again.")
        with closing(sqlite3.connect(Path(folder, source.name))) as connection:
            yield connection


def _sizes_and_times(database: Path) -> dict[Path, tuple[int, int]]:
    paths = filter(Path.exists, (Path(f"{database}{suffix}") for suffix in ("", "-wal", "-journal")))
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in paths}


def _flush(path: Path) -> None:
    with path.open("r+b") as written:
        os.fsync(written.fileno())


def _flush_folder(folder: Path) -> None:
    """So that its renames outlast a power cut. Windows cannot open a folder."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
