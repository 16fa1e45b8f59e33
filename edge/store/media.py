"""The full frame and the clip of each passage. They are files; the table has their times and checksums."""

import hashlib
import json
import logging
import os
import re
import secrets
import sqlite3
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from edge.core.events import timestamp
from edge.store.database import transaction

log = logging.getLogger(__name__)

MediaKind = Literal["frame", "clip"]

FOLDER = "evidence"
MISSING_REMEDY = "Check that {state}/evidence is there, and that its disk is mounted."
SUFFIXES = {"frame": "jpg", "clip": "mp4"}
OWN_PATH = re.compile(FOLDER + r"/[\d-]+/[\w-]+\.(jpg|mp4)")  # a restored backup could name any other


@dataclass(frozen=True)
class MediaFile:
    kind: MediaKind
    path: Path
    bytes: int
    sha256: str  # as it was when the file was written
    first_at: str
    last_at: str
    details: dict[str, Any]

    def described(self) -> dict[str, Any]:
        times = {"first_at": self.first_at, "last_at": self.last_at}
        return {"kind": self.kind} | times | {"bytes": self.bytes, "sha256": self.sha256} | self.details


class Media:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    @cached_property
    def _state(self) -> Path:
        return Path(self._sql.execute("PRAGMA database_list").fetchone()["file"]).parent

    def add(
        self, track_id: str, kind: MediaKind, content: bytes, first_at: str, last_at: str, details: dict[str, Any]
    ) -> None:
        """Replaces the passage's file of this kind. It keeps nothing if the passage has been forgotten meanwhile."""
        name = f"{FOLDER}/{first_at[:10]}/{track_id}-{secrets.token_hex(3)}.{SUFFIXES[kind]}"
        with transaction(self._sql):
            self._sql.execute("INSERT INTO unwanted_files (path, being_written) VALUES (?, 1)", (name,))
        try:
            write_file(self._state / name, content)
            row = name, len(content), hashlib.sha256(content).hexdigest(), first_at, last_at, json.dumps(details)
            with transaction(self._sql):
                self._sql.execute("DELETE FROM media WHERE track_id = ? AND kind = ?", (track_id, kind))
                self._sql.execute(
                    """INSERT INTO media SELECT NULL, track_id, ?, ?, ?, ?, ?, ?, ?, ? FROM passages
                       WHERE track_id = ? AND NOT (confirmed AND vessel_id IS NULL AND verdict IS NULL)""",
                    (kind, *row, timestamp(), track_id),
                )
        finally:
            was_written = (self._state / name).exists()
            with transaction(self._sql):
                self._sql.execute("UPDATE unwanted_files SET being_written = 0 WHERE path = ?", (name,))
                self._sql.execute("DELETE FROM unwanted_files WHERE path = ? AND NOT ?", (name, was_written))
            self.delete_unwanted()

    def of(self, track_id: str) -> list[MediaFile]:
        """The frame first. A file that is gone, as after a restore from a backup without files, is left out."""
        return [file for file in self.recorded(track_id) if file.path.is_file()]

    def recorded(self, track_id: str) -> list[MediaFile]:
        """Like `of`, with those that are gone."""
        query = """SELECT kind, path, bytes, sha256, first_at, last_at, details FROM media
                   WHERE track_id = ? ORDER BY kind DESC"""
        return [
            MediaFile(kind, self._state / path, size, sha256, first_at, last_at, json.loads(details))
            for kind, path, size, sha256, first_at, last_at, details in self._sql.execute(query, (track_id,))
            if OWN_PATH.fullmatch(path)
        ]

    def count_missing(self) -> int:
        return sum(not (self._state / path).is_file() for (path,) in self._sql.execute("SELECT path FROM media"))

    def keep(self, track_id: str, by: str | None) -> bool:
        """Exempt the passage and its files from retention. Returns False if there is no such passage."""
        with transaction(self._sql):
            query = "INSERT OR IGNORE INTO kept_passages SELECT track_id, ?, ? FROM passages WHERE track_id = ?"
            self._sql.execute(query, (timestamp(), by, track_id))
            return bool(self.kept(track_id))

    def release(self, track_id: str) -> None:
        with transaction(self._sql):
            self._sql.execute("DELETE FROM kept_passages WHERE track_id = ?", (track_id,))

    def kept(self, track_id: str) -> dict[str, Any] | None:
        """When and by whom the passage was marked to be kept."""
        row = self._sql.execute("SELECT at, by FROM kept_passages WHERE track_id = ?", (track_id,)).fetchone()
        return dict(row) if row else None

    def tracks(self, since: str, until: str, camera: str | None, vessel_id: str | None, prefix: str) -> list[str]:
        """The passages that have files and were in view in this period, oldest first. `prefix` starts the track id."""
        query = """SELECT track_id FROM passages WHERE track_id IN (SELECT track_id FROM media)
                   AND last_at >= ? AND first_at < ? AND camera = coalesce(?, camera)
                   AND (?4 IS NULL OR vessel_id = ?4) AND substr(track_id, 1, length(?5)) = ?5 ORDER BY first_at"""
        return [track_id for (track_id,) in self._sql.execute(query, (since, until, camera, vessel_id, prefix))]

    def delete_of_camera(self, camera: str) -> int:
        """All of its frames and clips that no operator keeps. Returns how many they were."""
        query = """DELETE FROM media WHERE track_id IN (SELECT track_id FROM passages WHERE camera = ?)
                   AND track_id NOT IN (SELECT track_id FROM kept_passages)"""
        with transaction(self._sql):
            count = self._sql.execute(query, (camera,)).rowcount
        self.delete_unwanted()
        return count

    def delete_unwanted(self, after_restart: bool = False, look_again: bool = False) -> None:
        """Delete the files whose rows have gone. Inside a transaction, which could be rolled back, they stay listed.

        So does a file that is not there, because its disk may come back. Only `look_again` spends time on those.
        """
        if self._sql.in_transaction:
            return
        query = """SELECT path, being_written, was_absent FROM unwanted_files
                   WHERE (? OR NOT being_written) AND (? OR NOT was_absent)"""
        deleted = []
        absent = []
        for name, being_written, was_absent in self._sql.execute(query, (after_restart, look_again)).fetchall():
            try:
                if OWN_PATH.fullmatch(name):
                    (self._state / name).unlink(missing_ok=bool(being_written))
                    if name.split("/")[1] != timestamp()[:10]:
                        with suppress(OSError):  # the day's folder goes with its last file
                            (self._state / name).parent.rmdir()
                deleted.append(name)
            except FileNotFoundError:
                absent += [] if was_absent else [name]
            except OSError as error:
                log.warning("%s cannot be deleted (%s). It is tried again.", error.filename, error.strerror)
        if deleted or absent:
            with transaction(self._sql):
                self._sql.executemany("DELETE FROM unwanted_files WHERE path = ?", zip(deleted))
                self._sql.executemany("UPDATE unwanted_files SET was_absent = 1 WHERE path = ?", zip(absent))

    def undeleted(self) -> set[str]:
        """The files that should have been deleted, and could not be found or removed."""
        return {name for (name,) in self._sql.execute("SELECT path FROM unwanted_files WHERE NOT being_written")}


def disk_of(state: Path) -> Path:
    """A folder on the disk that the files are written to, which need not be the gallery's."""
    return state / FOLDER if (state / FOLDER).is_dir() else state


def write_file(path: Path, content: bytes) -> None:
    for _ in range(2):  # another thread may remove the folder while it is empty
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError), path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
            return
    raise FileNotFoundError(path)
