"""What a restore must not take back: what waits to be sent, and the events' numbers.

An earlier release may have written the backup, or the gallery that it replaces.
"""

import logging
import sqlite3
import time
from contextlib import closing
from pathlib import Path

log = logging.getLogger(__name__)


def carry_over(present: Path, restored: Path) -> None:
    """Numbers go on from the Unix time in milliseconds, because subscribers may have seen more than any file knows."""
    with closing(sqlite3.connect(restored)) as connection:
        with connection:
            (last,) = connection.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = 'outbox'").fetchone()
            last = last or 0
            connection.execute("DELETE FROM sqlite_sequence WHERE name = 'outbox'")
            following = max(last, time.time_ns() // 1_000_000)
            connection.execute("INSERT INTO sqlite_sequence VALUES ('outbox', ?)", (following,))
        if not present.exists():
            return
        try:
            with connection:
                connection.execute("ATTACH ? AS present", (str(present),))
                _carry_events(connection, last)
                _carry_open_passages(connection)
                _carry_notifications(connection)
        except sqlite3.DatabaseError as error:
            log.warning("The events and alerts that wait in %s cannot be read (%s)", present, error)


def _carry_events(connection: sqlite3.Connection, last_in_backup: int) -> None:
    """Those that follow the backup keep their numbers. Any others are from another gallery, and get new ones."""
    connection.execute(
        """INSERT INTO main.outbox (sequence, topic, event, released)
           SELECT iif(sequence > ?, sequence, NULL), topic, event, released FROM present.outbox
           WHERE event NOT IN (SELECT event FROM main.outbox) ORDER BY sequence""",
        (last_in_backup,),
    )
    if _both_have(connection, "events"):
        query = "INSERT OR REPLACE INTO main.events SELECT sequence, event FROM present.events WHERE sequence > ?"
        connection.execute(query, (last_in_backup,))
    connection.execute(
        """UPDATE main.sqlite_sequence SET seq = max(seq, (SELECT coalesce(max(seq), 0) FROM present.sqlite_sequence
                                                           WHERE name = 'outbox')) WHERE name = 'outbox'"""
    )


def _carry_open_passages(connection: sqlite3.Connection) -> None:
    """So that each started track still gets one `track.ended`."""
    columns = "track_id, camera, run, first_s, last_s, first_at, last_at, ended, data"
    kept, replaced = (
        f"{schema}.{'sightings' if _columns(connection, schema, 'sightings') else 'passages'}"
        for schema in ("main", "present")
    )
    connection.execute(
        f"""UPDATE {kept} AS kept SET ended = 1
            WHERE NOT ended AND (SELECT ended FROM {replaced} WHERE track_id = kept.track_id)"""
    )
    connection.execute(f"INSERT OR IGNORE INTO {kept} ({columns}) SELECT {columns} FROM {replaced} WHERE NOT ended")


def _carry_notifications(connection: sqlite3.Connection) -> None:
    """Of an alert that waits in both, the replaced gallery knows better who has it already."""
    if not _both_have(connection, "notifications"):
        if _columns(connection, "present", "notifications"):  # the backup is older than notifications
            connection.execute("CREATE TABLE main.notifications AS SELECT * FROM present.notifications")
        return
    connection.execute(
        """DELETE FROM main.notifications
           WHERE (destination, track_id, kind) IN (SELECT destination, track_id, kind FROM present.notifications)"""
    )
    common = _columns(connection, "main", "notifications") & _columns(connection, "present", "notifications")
    columns = ", ".join(common - {"number"})
    connection.execute(
        f"INSERT INTO main.notifications ({columns}) SELECT {columns} FROM present.notifications ORDER BY number"
    )


def _both_have(connection: sqlite3.Connection, table: str) -> bool:
    return all(_columns(connection, schema, table) for schema in ("main", "present"))


def _columns(connection: sqlite3.Connection, schema: str, table: str) -> set[str]:
    return {name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?, ?)", (table, schema))}
