"""The watchlist's entries."""

import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from edge.core.names import folded, spellings

Kind = Literal["vessel", "name", "mmsi", "zone"]
NewEntry = tuple[Kind, str, str]  # the kind, key and label to store

_IS_LINKED = "EXISTS (SELECT 1 FROM watchlist_links WHERE name_entry = own.number)"
_IS_A_ROW = f"(NOT {_IS_LINKED} OR own.number IN separate_names)"
# What was typed, and then what was imported, unless that says the same.
_NOTE = """coalesce((SELECT iif(instr(own.note, imported.note), own.note,
                                iif(own.note = '', '', own.note || '; ') || imported.note)
                     FROM imported_notes imported WHERE entry = own.number), own.note)"""
_ROWS = f"""
    SELECT own.number, own.kind, own.key, own.label, {_NOTE}, linked.label FROM watchlist own
    LEFT JOIN watchlist_links ON mmsi_entry = own.number LEFT JOIN watchlist linked ON linked.number = name_entry
    WHERE {_IS_A_ROW}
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

    def add_row(self, entry: NewEntry, name: NewEntry | None, note: str, is_imported: bool) -> tuple[int, bool]:
        """An MMSI may come with a `name`. Returns the entry's number, and whether anything has changed.

        A note replaces an earlier one from the same source, typed or imported, unless it is empty.
        """
        changes = self._sql.total_changes
        number = self._add(*entry)
        if entry[0] == "name" and self._is_linked(number) and self._set_apart(number):
            self._clear_notes(number)  # an earlier release kept a copy of a linked row's note here
        if name:
            self._link(number, name)
        if note and is_imported:
            query = "INSERT INTO imported_notes VALUES (?1, ?2) ON CONFLICT DO UPDATE SET note = ?2 WHERE note != ?2"
            self._sql.execute(query, (number, note))
        elif note:
            self._sql.execute("UPDATE watchlist SET note = ?2 WHERE number = ?1 AND note != ?2", (number, note))
        return number, self._sql.total_changes > changes

    def remove(self, number: int) -> list[Row]:
        """Remove this entry's row, or else the rows that hold it, and return them. A name stays while a row has it."""
        rows = self.rows_with(number)
        rows = [row for row in rows if row.number == number] or rows
        for row in rows:
            self._sql.execute("DELETE FROM separate_names WHERE entry = ?", (row.number,))
            query = "DELETE FROM watchlist_links WHERE mmsi_entry = ? RETURNING name_entry"
            for entry in (row.number, *(one for (one,) in self._sql.execute(query, (row.number,)).fetchall())):
                query = f"""DELETE FROM watchlist AS own
                            WHERE number = ? AND NOT {_IS_LINKED} AND number NOT IN separate_names"""
                self._sql.execute(query, (entry,))
        return rows

    def rows_with(self, number: int) -> list[Row]:
        """The rows that hold this entry. Several imported rows may have one name."""
        query = f"""{_ROWS} AND own.number IN
                    (SELECT ?1 UNION SELECT mmsi_entry FROM watchlist_links WHERE name_entry = ?1)"""
        return [Row(*row) for row in self._sql.execute(query, (number,))]

    def rows(self, before: int, limit: int, text: str = "") -> list[Row]:
        """Like `page`. With `text`, only those that hold it in a name, in any spelling, or in an MMSI or a note."""
        query = f"""{_ROWS} AND own.number < :before AND (
            :text = '' OR instr(lower(own.label || ' ' || {_NOTE}), lower(:text)) OR :folded != '' AND (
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
        return self._entries(query, before, limit)

    def get(self, kind: Kind, key: str) -> Entry | None:
        return next(iter(self._entries("SELECT * FROM watchlist WHERE kind = ? AND key = ?", kind, key)), None)

    def matching(
        self, vessel_id: str | None = None, mmsis: Iterable[int | None] = (), names: Iterable[str | None] = ()
    ) -> Iterator[Entry]:
        """First the entries for the id and its former ids, then those for the MMSIs, then those for the names."""
        query = """SELECT watchlist.* FROM vessels CROSS JOIN watchlist ON kind = 'vessel' AND key = id
                   WHERE id = ?1 OR merged_into = ?1 ORDER BY watchlist.number"""
        yield from self._entries(query, vessel_id)
        yield from filter(None, (self.get("mmsi", f"{one:09}") for one in mmsis if one))
        query = "SELECT watchlist.* FROM watched_spellings JOIN watchlist ON number = entry WHERE spelling = ?"
        for name in filter(None, names):
            for spelling in spellings(name):
                yield from self._entries(query, spelling)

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

    def _entries(self, query: str, *values: object) -> list[Entry]:
        """An entry's note is that of the rows that hold it now."""
        entries = []
        for number, kind, key, label, _ in self._sql.execute(query, values).fetchall():
            notes = dict.fromkeys(row.note for row in self.rows_with(number) if row.note)
            entries.append(Entry(number, kind, key, label, "; ".join(notes)))
        return entries

    def _add(self, kind: Kind, key: str, label: str) -> int:
        insert = "INSERT INTO watchlist VALUES (NULL, ?, ?, ?, '')"
        number = self._number_of(kind, key) or self._sql.execute(insert, (kind, key, label)).lastrowid or 0
        if kind == "name":
            query = "INSERT OR IGNORE INTO watched_spellings VALUES (?, ?)"
            self._sql.executemany(query, ((one, number) for one in spellings(label)))
        return number

    def _link(self, mmsi_entry: int, name: NewEntry) -> None:
        """A name that had a row keeps it. So does the MMSI's earlier name, which the hull may still bear."""
        if (listed := self._number_of(*name[:2])) and not self._is_linked(listed):
            self._set_apart(listed)
        name_entry = self._add(*name)
        query = "SELECT name_entry FROM watchlist_links WHERE mmsi_entry = ?"
        (earlier,) = self._sql.execute(query, (mmsi_entry,)).fetchone() or [None]
        if earlier == name_entry:
            return
        self._sql.execute("REPLACE INTO watchlist_links VALUES (?, ?)", (mmsi_entry, name_entry))
        if earlier and not self._is_linked(earlier) and self._set_apart(earlier):
            self._clear_notes(earlier)
            self._sql.execute(
                "UPDATE watchlist SET note = ? WHERE number = ?", (self.rows_with(mmsi_entry)[0].note, earlier)
            )

    def _number_of(self, kind: Kind, key: str) -> int | None:
        row = self._sql.execute("SELECT number FROM watchlist WHERE kind = ? AND key = ?", (kind, key)).fetchone()
        return row[0] if row else None

    def _is_linked(self, name_entry: int) -> bool:
        return bool(self._sql.execute("SELECT 1 FROM watchlist_links WHERE name_entry = ?", (name_entry,)).fetchall())

    def _set_apart(self, name_entry: int) -> bool:
        """Give the name a row of its own. Returns False if it had been given one."""
        return bool(self._sql.execute("INSERT OR IGNORE INTO separate_names VALUES (?)", (name_entry,)).rowcount)

    def _clear_notes(self, number: int) -> None:
        self._sql.execute("UPDATE watchlist SET note = '' WHERE number = ?", (number,))
        self._sql.execute("DELETE FROM imported_notes WHERE entry = ?", (number,))
