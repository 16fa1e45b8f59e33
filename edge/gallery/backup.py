"""A gallery as one file, and back again."""

import logging
import os
import sqlite3
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from edge.errors import HullprintError
from edge.gallery.database import FILE_NAME, check, claimed, explained, version_of

log = logging.getLogger(__name__)

ANOTHER = "Give a sound file that `hullprint gallery backup` wrote."


def copy_gallery(source: Path, target: Path) -> None:
    """From a state folder or a backup, even while a daemon writes to it. The target appears whole or not at all."""
    source = source / FILE_NAME if source.is_dir() else source
    if not source.is_file():
        raise HullprintError(f"{source} does not exist", "Give a state folder, or a backup of one.")
    target.parent.mkdir(parents=True, exist_ok=True)
    (draft := target.with_name(f"{target.name}.partial")).unlink(missing_ok=True)
    try:
        with explained(source, ANOTHER), closing(_read_only(source)) as original:
            tables = {name for (name,) in original.execute("SELECT name FROM sqlite_master")}
            if not (version_of(original, source) and {"vessels", "views", "outbox"} <= tables):
                raise HullprintError(f"{source} is not a Hullprint gallery", ANOTHER)
            with explained(draft, ANOTHER), closing(sqlite3.connect(draft)) as copy:
                original.backup(copy)
                copy.execute("PRAGMA journal_mode = DELETE")
                check(copy, source, ANOTHER)
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def restore(backup: Path, state: Path) -> Path | None:
    """Returns the folder that the replaced gallery is kept in. Its waiting events are still delivered."""
    with claimed(state):
        present, restored, aside = state / FILE_NAME, state / "restored.sqlite", None
        copy_gallery(backup, restored)
        if present.exists():
            _carry_events(present, restored)
            (aside := state / f"replaced-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}").mkdir()
        for path in list(state.glob(f"{FILE_NAME}*")):  # the old file's log must not be applied to the new
            if path.name in (FILE_NAME, f"{FILE_NAME}-wal", f"{FILE_NAME}-shm"):
                path.replace(aside / path.name) if aside else path.unlink()
        with suppress(PermissionError, AttributeError):  # root restores a service's gallery; Windows has no chown
            os.chown(restored, state.stat().st_uid, state.stat().st_gid)
        restored.replace(present)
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


def _read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=60)
