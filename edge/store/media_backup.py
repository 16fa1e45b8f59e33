"""Carries the frames and clips inside a backup, so that it is still one file."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from edge.core.command_line import progress
from edge.store.media import FOLDER, OWN_PATH, write_file


def pack_media(backup: sqlite3.Connection, state: Path) -> None:
    """Add the files that the backup's rows name. One that retention has deleted meanwhile is left out."""
    backup.execute("CREATE TABLE packed_files (path TEXT PRIMARY KEY, content BLOB NOT NULL)")
    with backup:
        for name in progress(_names(backup), "Copying frames and clips"):
            with suppress(FileNotFoundError):
                backup.execute("INSERT INTO packed_files VALUES (?, ?)", (name, (state / name).read_bytes()))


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
