"""The queue of changes that a shared gallery has not been sent.

Triggers add a mark for each row that changes, and the row is sent as it is by then. Merges, their undoing and
forgettings are queued as operations instead. They concern rows that this node may not hold, and must keep their order.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

from edge.store.database import fact

Operation = Literal["merge", "unmerge", "forget"]
OPERATIONS = get_args(Operation)


def queue_operation(connection: sqlite3.Connection, kind: Operation, **arguments: str | list[str]) -> None:
    if fact(connection, "shared_gallery"):
        connection.execute("INSERT INTO unshared (kind, key) VALUES (?, ?)", (kind, json.dumps(arguments)))


def has_unsent_operation(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute(f"SELECT 1 FROM unshared WHERE kind IN {OPERATIONS} LIMIT 1").fetchall())


@contextmanager
def unmarked(connection: sqlite3.Connection) -> Iterator[int]:
    """What changes within is not sent. Gives the sequence number of the last change before."""
    (last,) = connection.execute("SELECT coalesce(max(sequence), 0) FROM unshared").fetchone()
    yield last
    connection.execute("DELETE FROM unshared WHERE sequence > ?", (last,))
