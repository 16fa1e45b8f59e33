"""Backs a gallery up into one file, and restores it."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from edge.core.errors import HullprintError
from edge.store.accounts import Accounts
from edge.store.carry_over import carry_over
from edge.store.database import (
    FILE_NAME,
    RESTORED_NAME,
    check_integrity,
    explain_sqlite_errors,
    is_outdated,
    schema_version,
    state_lock,
)
from edge.store.media_backup import move_other_media, pack_media, unpack_media

BAD_BACKUP_REMEDY = "Give a sound file that `hullprint gallery backup` wrote."
SIDE_FILE_SUFFIXES = ("-wal", "-shm", "-journal")  # of the files that SQLite keeps beside a database


def copy_gallery(source: Path, target: Path, with_media: bool = False) -> list[str]:
    """Copy from a state folder or a backup, even while a daemon writes. The target appears whole or not at all.

    Returns the names of the frames and clips that are missing or damaged in the state folder.
    """
    source = source / FILE_NAME if source.is_dir() else source
    if not source.is_file():
        raise HullprintError(f"{source} does not exist", "Give a state folder, or a backup of one.")
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{target.name}.partial")
    partial.unlink(missing_ok=True)
    try:
        with explain_sqlite_errors(source, BAD_BACKUP_REMEDY), _open_read_only(source, target.parent) as original:
            tables = {name for (name,) in original.execute("SELECT name FROM sqlite_master")}
            if not (schema_version(original, source) and {"vessels", "crops", "outbox"} <= tables):
                raise HullprintError(f"{source} is not a Hullprint gallery", BAD_BACKUP_REMEDY)
            with explain_sqlite_errors(partial, BAD_BACKUP_REMEDY), closing(sqlite3.connect(partial)) as copy:
                original.backup(copy)
                copy.execute("PRAGMA journal_mode = DELETE")
                faulty = pack_media(copy, original, source.parent, target) if with_media else []
                if source.name == FILE_NAME and _needs_accounts(source.parent):
                    copy.execute("CREATE TABLE IF NOT EXISTS had_accounts (nothing_else)")
                check_integrity(copy, source, BAD_BACKUP_REMEDY)
        _fsync(partial)
        partial.replace(target)
        _fsync_folder(target.parent)
    finally:
        partial.unlink(missing_ok=True)
    return faulty


def restore_gallery(backup: Path, state: Path) -> Path | None:
    """Replace the gallery with a backup, and return the folder in which the old gallery is kept.

    The old gallery's waiting events and alerts are still delivered. A single rename replaces the file, so if the
    process is killed at any point, either the old gallery or the new one is complete.
    """
    present = state / FILE_NAME
    restored = state / RESTORED_NAME
    kept_folder = None
    with state_lock(state):
        if present.exists():
            checkpoint(present)
        copy_gallery(backup, restored)
        with explain_sqlite_errors(restored):
            unpack_media(restored, state)
            _keep_console_locked(restored, state)
            carry_over(present, restored)
        if present.exists():
            kept_folder = _keep_copy(present)
        replace_gallery(restored, present, owner_of=state)
        if kept_folder:
            move_other_media(present, kept_folder)
    return kept_folder


def replace_gallery(new: Path, present: Path, owner_of: Path) -> None:
    """In one rename. Call `checkpoint` first."""
    _fsync(new)
    for suffix in SIDE_FILE_SUFFIXES:  # a damaged file's WAL must not be applied to the new one
        Path(f"{present}{suffix}").unlink(missing_ok=True)
    with suppress(PermissionError, AttributeError):  # root may do this for a service's user; Windows has no chown
        os.chown(new, owner_of.stat().st_uid, owner_of.stat().st_gid)
    _fsync_folder(present.parent)
    new.replace(present)
    _fsync_folder(present.parent)


def checkpoint(gallery: Path) -> None:
    """Move the WAL's content into the main file. A damaged file stays as it is."""
    with explain_sqlite_errors(gallery):
        try:
            with closing(sqlite3.connect(gallery, timeout=0)) as connection:
                connection.execute("PRAGMA journal_mode = DELETE")
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise HullprintError(f"Another program has {gallery} open", "Let it finish, or stop it.") from None
            if not error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise


def _keep_copy(gallery: Path) -> Path:
    kept_folder = gallery.with_name(f"replaced-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}")
    kept_folder.mkdir()
    for path in filter(Path.exists, (Path(f"{gallery}{suffix}") for suffix in ("", *SIDE_FILE_SUFFIXES))):
        try:
            os.link(path, kept_folder / path.name)
        except OSError:  # FAT and some network file systems have no hard links
            _fsync(Path(shutil.copy2(path, kept_folder)))
    _fsync_folder(kept_folder)
    return kept_folder


def _needs_accounts(state: Path) -> bool:
    try:
        return Accounts(state).exist() or Accounts(state).were_lost()
    except HullprintError:
        return True


def _keep_console_locked(restored: Path, state: Path) -> None:
    """A backup holds no accounts, only the fact that there were some. Without them, anyone could make the first."""
    with closing(sqlite3.connect(restored)) as connection:
        had_accounts = connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'had_accounts'").fetchall()
        if had_accounts and not _needs_accounts(state):
            Accounts(state).mark_as_lost()
        connection.execute("DROP TABLE IF EXISTS had_accounts")


@contextmanager
def _open_read_only(source: Path, scratch: Path) -> Iterator[sqlite3.Connection]:
    """To read a database, SQLite writes an index file beside it. If that disk is full or read-only, read a copy.

    An earlier release's folder is read from a copy too, unless its daemon is writing, so that it stays as it is.
    """
    with TemporaryDirectory(".partial", dir=scratch) as folder:
        copied = Path(folder, source.name)
        if not (source.name == FILE_NAME and is_outdated(source) and _copy_files(source, copied)):
            with closing(sqlite3.connect(f"{source.absolute().as_uri()}?mode=ro", uri=True, timeout=60)) as connection:
                try:
                    connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                        raise
                else:
                    yield connection
                    return
            if not _copy_files(source, copied):
                raise HullprintError(f"{source} changed while it was copied", "Try again.")
        with closing(sqlite3.connect(copied)) as connection:
            yield connection


def _copy_files(source: Path, target: Path) -> bool:
    """Returns whether the database has stayed the same meanwhile."""
    for suffix in SIDE_FILE_SUFFIXES:
        Path(f"{target}{suffix}").unlink(missing_ok=True)
    before = _sizes_and_times(source)
    for path in before:
        shutil.copyfile(path, target.with_name(path.name))
    return _sizes_and_times(source) == before


def _sizes_and_times(database: Path) -> dict[Path, tuple[int, int]]:
    paths = filter(Path.exists, (Path(f"{database}{suffix}") for suffix in ("", "-wal", "-journal")))
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in paths}


def _fsync(path: Path) -> None:
    with path.open("r+b") as written:
        os.fsync(written.fileno())


def _fsync_folder(folder: Path) -> None:
    """Make renames in the folder survive a power cut. This does nothing on Windows, which cannot open a folder."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
