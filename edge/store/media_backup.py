"""Carries the frames and clips inside a backup, so that it is still one file."""

import hashlib
import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from edge.core.command_line import progress
from edge.store.media import FOLDER, OWN_PATH, write_file


def pack_media(backup: sqlite3.Connection, gallery: sqlite3.Connection, state: Path, earlier: Path) -> list[str]:
    """Add the files that the backup's rows name, and return the names of those that are missing or damaged.

    Those are taken from the `earlier` backup that this one will replace, so that their last good copy is not lost.
    """
    backup.execute("CREATE TABLE packed_files (path TEXT PRIMARY KEY, content BLOB NOT NULL)")
    faulty = []
    with backup:
        for name in progress(_names(backup), "Copying frames and clips"):
            (checksum,) = backup.execute("SELECT sha256 FROM media WHERE path = ?", (name,)).fetchone()
            content = None
            with suppress(OSError):
                content = (state / name).read_bytes()
            if content is None or hashlib.sha256(content).hexdigest() != checksum:
                if not gallery.execute("SELECT 1 FROM media WHERE path = ?", (name,)).fetchall():
                    continue  # retention has deleted it meanwhile
                faulty.append(name)
                content = _packed_file(earlier, name) or content
            if content is not None:
                backup.execute("INSERT INTO packed_files VALUES (?, ?)", (name, content))
    return faulty


def _packed_file(backup: Path, name: str) -> bytes | None:
    uri = f"{backup.absolute().as_uri()}?immutable=1&mode=ro"
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(uri, uri=True)) as connection:
        for (content,) in connection.execute("SELECT content FROM packed_files WHERE path = ?", (name,)):
            return bytes(content)
    return None


def unpack_media(restored: Path, state: Path) -> None:
    """Write the files that a backup holds into the state folder, and take them out of this copy of it."""
    with closing(sqlite3.connect(restored)) as backup:
        if not _has_table(backup, "packed_files"):
            return
        for name in progress(_names(backup), "Restoring frames and clips"):
            if row := backup.execute("SELECT content FROM packed_files WHERE path = ?", (name,)).fetchone():
                write_file(state / name, row[0])
                with suppress(PermissionError, AttributeError):  # root may restore for a service's user
                    for path in (state / name, (state / name).parent, state / FOLDER):
                        os.chown(path, state.stat().st_uid, state.stat().st_gid)
        backup.execute("DROP TABLE packed_files")
        backup.execute("VACUUM")


def move_other_media(gallery: Path, kept_folder: Path) -> None:
    """Move the files that this gallery does not know to the one that it has replaced. Nothing would delete them."""
    with closing(sqlite3.connect(gallery)) as connection:
        known = set(_names(connection))
    for path in list((gallery.parent / FOLDER).glob("*/*")):
        if (name := path.relative_to(gallery.parent).as_posix()) not in known:
            (kept_folder / name).parent.mkdir(parents=True, exist_ok=True)
            with suppress(OSError):  # the folder may be on another disk
                path.replace(kept_folder / name)


def _names(connection: sqlite3.Connection) -> list[str]:
    rows = connection.execute("SELECT path FROM media").fetchall() if _has_table(connection, "media") else []
    return [name for (name,) in rows if OWN_PATH.fullmatch(name)]


def _has_table(connection: sqlite3.Connection, name: str) -> bool:
    return bool(connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchall())
