"""Finds the entries of the watchlist that mean a vessel."""

import sqlite3
from collections.abc import Iterable, Iterator

from edge.gallery.names import spellings


def entries_matching(
    connection: sqlite3.Connection, vessel_id: str | None, mmsi: int | None, names: Iterable[str | None]
) -> Iterator[sqlite3.Row]:
    """By id first, then by MMSI, then by name."""
    query = "SELECT * FROM watchlist WHERE kind = ? AND key = ?"
    if vessel_id:
        yield from connection.execute(query, ("vessel", vessel_id)).fetchall()
    if mmsi:
        yield from connection.execute(query, ("mmsi", f"{mmsi:09}")).fetchall()
    query = "SELECT watchlist.* FROM watched_spellings JOIN watchlist ON number = entry WHERE spelling = ?"
    for name in filter(None, names):
        for spelling in spellings(name):
            yield from connection.execute(query, (spelling,)).fetchall()
