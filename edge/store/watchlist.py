"""The watchlist's entries."""

import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from edge.core.names import folded, spellings

Kind = Literal["vessel", "name", "mmsi", "zone"]

_ROWS = """
    SELECT own.*, linked.label FROM watchlist own
    LEFT JOIN watchlist_links ON mmsi_entry = own.number LEFT JOIN watchlist linked ON linked.number = name_entry
    WHERE NOT EXISTS (SELECT 1 FROM watchlist_links WHERE name_entry = own.number)
"""


@dataclass(frozen=True)
class Entry:
    number: int
    kind: Kind
    key: str  # what is compared: a vessel id, a folded name, nine digits, or CAMERA/ZONE
    label: str  # what is shown
    note: str


@dataclass(frozen=True)
class Row(Entry):
    """An entry as people see it. An MMSI and a name that were imported together are one row, under the MMSI's entry."""

    name: str | None = None  # the label of the linked entry


class WatchlistTable:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def add(self, kind: Kind, key: str, label: str, note: str) -> int:
        """Returns the entry's number. An entry that exists already gets the new note, unless that is empty."""
        ((number,),) = self._sql.execute(
            """INSERT INTO watchlist VALUES (NULL, ?, ?, ?, ?)
               ON CONFLICT DO UPDATE SET note = iif(excluded.note = '', note, excluded.note) RETURNING number""",
            (kind, key, label, note),
        ).fetchall()
        if kind == "name":
            query = "INSERT OR IGNORE INTO watched_spellings VALUES (?, ?)"
            self._sql.executemany(query, ((one, number) for one in spellings(label)))
        return int(number)

    def link(self, mmsi_entry: int, name_entry: int) -> None:
        self._sql.execute("REPLACE INTO watchlist_links VALUES (?, ?)", (mmsi_entry, name_entry))

    def remove(self, number: int) -> list[Row]:
        """Remove the rows that hold this entry, and return them. A name stays while another row has it too."""
        rows = self.rows_with(number)
        for row in rows:
            query = "DELETE FROM watchlist_links WHERE mmsi_entry = ? RETURNING name_entry"
            for entry in (row.number, *(one for (one,) in self._sql.execute(query, (row.number,)).fetchall())):
                self._sql.execute(
                    """DELETE FROM watchlist WHERE number = ?1
                       AND NOT EXISTS (SELECT 1 FROM watchlist_links WHERE name_entry = ?1)""",
                    (entry,),
                )
        return rows

    def rows_with(self, number: int) -> list[Row]:
        """The rows that hold this entry. Several imported rows may have one name."""
        query = f"""{_ROWS} AND own.number IN
                    (SELECT ?1 UNION SELECT mmsi_entry FROM watchlist_links WHERE name_entry = ?1)"""
        return [Row(*row) for row in self._sql.execute(query, (number,))]

    def rows(self, before: int, limit: int, text: str = "") -> list[Row]:
        """Like `page`. With `text`, only those that hold it in a name, in any spelling, or in an MMSI or a note."""
        query = f"""{_ROWS} AND own.number < :before AND (
            :text = '' OR instr(lower(own.label || ' ' || own.note), lower(:text)) OR :folded != '' AND (
                own.kind IN ('mmsi', 'vessel') AND instr(own.key, :folded)
                OR EXISTS (SELECT 1 FROM watched_spellings
                           WHERE entry = coalesce(linked.number, own.number) AND instr(spelling, :folded))
                OR EXISTS (SELECT 1 FROM vessels listed
                           JOIN vessels present ON present.id = coalesce(listed.merged_into, listed.id)
                           JOIN vessel_words ON vessel_words.rowid = present.number
                           WHERE own.kind = 'vessel' AND listed.id = own.key AND instr(lower(words), :folded))
            )) ORDER BY own.number DESC LIMIT :limit"""
        values = {"before": before, "limit": limit, "text": text.strip(), "folded": folded(text)}
        return [Row(*row) for row in self._sql.execute(query, values)]

    def page(self, before: int, limit: int) -> list[Entry]:
        """The entries with numbers below `before`, the latest first."""
        query = "SELECT * FROM watchlist WHERE number < ? ORDER BY number DESC LIMIT ?"
        return [Entry(*row) for row in self._sql.execute(query, (before, limit))]

    def get(self, kind: Kind, key: str) -> Entry | None:
        row = self._sql.execute("SELECT * FROM watchlist WHERE kind = ? AND key = ?", (kind, key)).fetchone()
        return Entry(*row) if row else None

    def matching(
        self, vessel_id: str | None = None, mmsis: Iterable[int | None] = (), names: Iterable[str | None] = ()
    ) -> Iterator[Entry]:
        """First the entries for the id and its former ids, then those for the MMSIs, then those for the names."""
        query = """SELECT watchlist.* FROM vessels CROSS JOIN watchlist ON kind = 'vessel' AND key = id
                   WHERE id = ?1 OR merged_into = ?1 ORDER BY watchlist.number"""
        yield from [Entry(*row) for row in self._sql.execute(query, (vessel_id,))]
        yield from filter(None, (self.get("mmsi", f"{one:09}") for one in mmsis if one))
        query = "SELECT watchlist.* FROM watched_spellings JOIN watchlist ON number = entry WHERE spelling = ?"
        for name in filter(None, names):
            for spelling in spellings(name):
                yield from [Entry(*row) for row in self._sql.execute(query, (spelling,))]

    def labels_of(self, keys: Iterable[str]) -> dict[str, str]:
        """The watched names that may be painted as one of these keys, by key."""
        query = "SELECT label FROM watched_spellings JOIN watchlist ON number = entry WHERE spelling = ? ORDER BY entry"
        return {key: label for key in keys for (label,) in self._sql.execute(query, (key.lower(),))}

    def count(self) -> int:
        return int(self._sql.execute("SELECT count(*) FROM watchlist").fetchone()[0])

    def move_vessel(self, vessel_id: str, to_id: str) -> None:
        self._sql.execute(
            "UPDATE OR REPLACE watchlist SET key = ? WHERE kind = 'vessel' AND key = ?", (to_id, vessel_id)
        )

    def remove_vessel(self, vessel_id: str) -> None:
        self._sql.execute("DELETE FROM watchlist WHERE kind = 'vessel' AND key = ?", (vessel_id,))
