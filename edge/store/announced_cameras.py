"""The cameras that a broker has been told of, so that what it retains of a removed one can be taken back."""

import json
import sqlite3

from edge.store.metadata import read_metadata, write_metadata

MOST_REMOVED = 64


def note_cameras(connection: sqlite3.Connection, cameras: list[str]) -> list[str]:
    """Returns the earlier cameras that are not among these, even if they went while the daemon was stopped."""
    earlier = json.loads(read_metadata(connection, "announced_cameras", "[]"))
    removed = [name for name in earlier if name not in cameras][-MOST_REMOVED:]
    write_metadata(connection, announced_cameras=json.dumps(removed + cameras))
    return removed
