"""Single named values: the node's name, the model id, the sync position, and the counts that triggers keep."""

import sqlite3
from typing import Any

from edge.store.database import transaction


def read_metadata(connection: sqlite3.Connection, name: str, default: Any = None) -> Any:
    row = connection.execute("SELECT value FROM metadata WHERE name = ?", (name,)).fetchone()
    return row[0] if row else default


def write_metadata(connection: sqlite3.Connection, **values: str | float) -> None:
    with transaction(connection):
        connection.executemany("INSERT OR REPLACE INTO metadata VALUES (?, ?)", values.items())


def delete_metadata(connection: sqlite3.Connection, name: str) -> None:
    with transaction(connection):
        connection.execute("DELETE FROM metadata WHERE name = ?", (name,))
