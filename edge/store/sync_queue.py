"""The queue of changes that have not yet been sent to a shared gallery. It has three kinds of entries.

- A changed row. Triggers queue its key, and the row is sent as it is at the time of sending. The kind is `vessel`,
  `view`, `sighting` (a passage), or the name of one of a vessel's details.
- An operation: `merge`, `unmerge` or `forget`, with its arguments as JSON. Operations also affect rows that this node
  does not hold, and must keep their order.
- A request to fetch a vessel again. Nothing is sent for it.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple, get_args

from edge.store.metadata import delete_metadata, read_metadata
from edge.store.vessel import DETAILS

Operation = Literal["merge", "unmerge", "forget"]
OPERATIONS = get_args(Operation)

# These kinds are stored under earlier names.
PASSAGE = "sighting"
REFETCH = "borrowed"


class QueuedChange(NamedTuple):
    sequence: int
    kind: str
    key: str


class SyncQueue:
    """Changes run in the caller's transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def count(self) -> int:
        return int(self._sql.execute("SELECT count(*) FROM unshared").fetchone()[0])

    def oldest(self, limit: int) -> list[QueuedChange]:
        query = "SELECT sequence, kind, key FROM unshared ORDER BY sequence LIMIT ?"
        return [QueuedChange(*row) for row in self._sql.execute(query, (limit,))]

    def remove(self, changes: Iterable[QueuedChange]) -> None:
        self._sql.executemany("DELETE FROM unshared WHERE sequence = ?", [(one.sequence,) for one in changes])

    def add_operation(self, kind: Operation, **arguments: str | list[str]) -> None:
        """Does nothing on a node without a shared gallery."""
        if read_metadata(self._sql, "shared_gallery"):
            self._add(kind, json.dumps(arguments))

    def add_refetch(self, vessel_id: str) -> None:
        self._add(REFETCH, vessel_id)

    def add_everything(self) -> None:
        """Queue all that the node holds, for a shared gallery that has none of it."""
        for selection in (
            "'vessel', id FROM vessels ORDER BY number",
            *(f"'{name}', id FROM vessels WHERE merged_into IS NULL AND {name} NOT IN ('', '[]')" for name in DETAILS),
            "'merge', json_object('gone', id, 'kept', merged_into) FROM vessels WHERE merged_into IS NOT NULL",
            f"'{PASSAGE}', track_id FROM sightings WHERE vessel_id IS NOT NULL",
            "'view', track_id FROM views ORDER BY id",
        ):
            self._sql.execute(f"INSERT INTO unshared (kind, key) SELECT {selection}")

    def has_operation(self) -> bool:
        return bool(self._sql.execute(f"SELECT 1 FROM unshared WHERE kind IN {OPERATIONS} LIMIT 1").fetchall())

    def has_track(self, track_id: str) -> bool:
        """Whether a change of this track's passage or view is queued."""
        query = f"SELECT 1 FROM unshared WHERE key = ? AND kind IN ('{PASSAGE}', 'view')"
        return bool(self._sql.execute(query, (track_id,)).fetchall())

    def has_change(self, kind: str, key: str, up_to_sequence: int) -> bool:
        query = "SELECT 1 FROM unshared WHERE key = ? AND kind = ? AND sequence <= ? LIMIT 1"
        return bool(self._sql.execute(query, (key, kind, up_to_sequence)).fetchall())

    @contextmanager
    def suppressed(self) -> Iterator[int]:
        """Changes inside the block are removed from the queue at its end. Yields the last sequence number before it."""
        (last,) = self._sql.execute("SELECT coalesce(max(sequence), 0) FROM unshared").fetchone()
        yield last
        self._sql.execute("DELETE FROM unshared WHERE sequence > ?", (last,))

    def _add(self, kind: str, key: str) -> None:
        self._sql.execute("INSERT INTO unshared (kind, key) VALUES (?, ?)", (kind, key))


def stop_syncing(connection: sqlite3.Connection) -> None:
    """Stop queueing changes. If the node gets a shared gallery again, it sends that everything."""
    delete_metadata(connection, "shared_gallery")
