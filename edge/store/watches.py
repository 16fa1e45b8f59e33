"""Which entries of the watchlist mean a vessel, also through a merge and its undoing."""

import sqlite3
from collections.abc import Iterable, Iterator

from edge.core.names import spellings

_WATCH = "INSERT OR IGNORE INTO watchlist VALUES (NULL, 'vessel', ?, '', ?)"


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


def merge_watches(connection: sqlite3.Connection, kept_id: str, gone_id: str, note: str) -> None:
    """The kept vessel is watched by its id, with this note unless it has one."""
    added = connection.execute(f"{_WATCH} RETURNING number", (kept_id, note)).fetchall()
    query = "DELETE FROM watchlist WHERE kind = 'vessel' AND key = ? RETURNING note"
    removed = connection.execute(query, (gone_id,)).fetchall()
    row = gone_id, removed[0]["note"] if removed else None, added[0]["number"] if added else None, note
    connection.execute("REPLACE INTO merged_watches VALUES (?, ?, ?, ?)", row)


def unmerge_watches(connection: sqlite3.Connection, gone_id: str) -> None:
    """An entry whose note has been edited since stays."""
    query = "DELETE FROM merged_watches WHERE gone_id = ? RETURNING gone_note, added_entry, added_note"
    for gone_note, added_entry, added_note in connection.execute(query, (gone_id,)).fetchall():
        connection.execute("DELETE FROM watchlist WHERE number = ? AND note = ?", (added_entry, added_note))
        if gone_note is not None:
            connection.execute(_WATCH, (gone_id, gone_note))
