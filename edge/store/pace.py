"""How fast each camera's traffic has been, so that it skips no fast boat after a restart."""

import json
import sqlite3

from edge.store.metadata import read_metadata, write_metadata


def read_pace(connection: sqlite3.Connection, camera: str) -> dict[int, float]:
    """The shortest time in view, in seconds, by Unix day."""
    return dict(json.loads(read_metadata(connection, f"pace of {camera}", "[]")))


def write_pace(connection: sqlite3.Connection, camera: str, by_day: dict[int, float]) -> None:
    write_metadata(connection, **{f"pace of {camera}": json.dumps(list(by_day.items()))})
