"""The latest events, which subscribers can ask for again. Triggers fill the table, and erase what is forgotten."""

import sqlite3

from edge.store.metadata import read_metadata, write_metadata

# An event with its row's number. CloudEvents' `sequence` is a string that sorts in order.
NUMBERED_EVENT = "json_set(event, '$.sequence', printf('%016d', sequence))"


def events_after(connection: sqlite3.Connection, sequence: int, limit: int) -> list[str]:
    query = f"SELECT {NUMBERED_EVENT} FROM events WHERE sequence > ? ORDER BY sequence LIMIT ?"
    return [event for (event,) in connection.execute(query, (sequence, limit))]


def last_expired(connection: sqlite3.Connection) -> int:
    """The sequence number of the latest event that is too old to be replayed, or 0."""
    return int(read_metadata(connection, "expired_events", 0))


def expire_events(connection: sqlite3.Connection, before: str, batch_size: int) -> bool:
    """Delete a batch of those from before this time. Returns whether there were any."""
    query = """DELETE FROM events WHERE sequence IN (SELECT sequence FROM events ORDER BY sequence LIMIT ?)
               AND json_extract(event, '$.time') < ? RETURNING sequence"""
    if expired := [sequence for (sequence,) in connection.execute(query, (batch_size, before)).fetchall()]:
        write_metadata(connection, expired_events=max(last_expired(connection), *expired))
    return bool(expired)
