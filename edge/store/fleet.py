"""The fleet list: the names and registrations of the vessels that a site expects."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Literal, NamedTuple

from edge.core.names import painted_key, painted_keys, registration_key

KeyKind = Literal["name", "registration"]


@dataclass(frozen=True)
class FleetEntry:
    """The fields are columns of the `fleet` table."""

    number: int
    name: str | None
    registration: str | None  # the first of its registrations
    mmsi: int | None = None
    ship_type: str | None = None
    length_m: float | None = None


class FleetRow(NamedTuple):
    """What a file says of one vessel. It has a name or a registration."""

    name: str | None
    registrations: Sequence[str]
    mmsi: int | None = None
    ship_type: str | None = None
    length_m: float | None = None


class FleetKey(NamedTuple):
    key: str
    kind: KeyKind
    entry: FleetEntry


_COLUMNS = ", ".join(f"fleet.{field.name}" for field in fields(FleetEntry))


class FleetTable:
    """Changes run in the caller's transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def put(self, row: FleetRow, replace: bool = False, claimed: Container[int] = ()) -> int:
        """Add an entry, or update the one that the row is about. Returns its number.

        An empty cell leaves the entry's value as it is, unless the row is to `replace` the entry.
        `claimed` are the entries of the same file's other rows.
        """
        numbers = list(map(registration_key, row.registrations))
        names = painted_keys(row.name) if row.name else []
        same = self._with_keys(numbers, "registration") or self._namesakes(row, names, claimed)
        kept = same[0] if same and not replace else FleetEntry(0, None, None)
        keys = [(key, "registration") for key in numbers] or self._keys_of(kept.number, "registration")
        keys += [(key, "name") for key in names] or self._keys_of(kept.number, "name")
        mmsi = row.mmsi or kept.mmsi
        own_key = keys[0][0] if keys[0][1] == "registration" else f"{keys[0][0]} {mmsi}"
        for one in same:
            self.remove(one.number)
        values = row.name or kept.name, next(iter(row.registrations), kept.registration), mmsi
        ((number,),) = self._sql.execute(
            """REPLACE INTO fleet (number, key, name, registration, mmsi, ship_type, length_m)
               VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING number""",
            (
                same[0].number if same else None,
                own_key,
                *values,
                row.ship_type or kept.ship_type,
                row.length_m or kept.length_m,
            ),
        ).fetchall()
        self._sql.executemany("INSERT OR IGNORE INTO fleet_keys VALUES (?, ?, ?)", [(k, number, v) for k, v in keys])
        return int(number)

    def surely_of(self, row: FleetRow) -> list[FleetEntry]:
        """The entries with one of the row's registrations, or else with its name and its MMSI."""
        named = self._with_keys(painted_keys(row.name), "name") if row.name and row.mmsi else []
        registered = self._with_keys(map(registration_key, row.registrations), "registration")
        return registered or [one for one in named if one.mmsi == row.mmsi]

    def remove(self, number: int) -> None:
        self._sql.execute("DELETE FROM fleet WHERE number = ?", (number,))

    def keep_only(self, numbers: Iterable[int]) -> None:
        query = "DELETE FROM fleet WHERE number NOT IN (SELECT value FROM json_each(?))"
        self._sql.execute(query, (json.dumps(list(numbers)),))

    def count(self) -> int:
        return int(self._sql.execute("SELECT count(*) FROM fleet").fetchone()[0])

    def entries(self) -> list[FleetEntry]:
        return [FleetEntry(*row) for row in self._sql.execute(f"SELECT {_COLUMNS} FROM fleet ORDER BY number")]

    def page(self, before: int, limit: int) -> list[FleetEntry]:
        """The entries with numbers below `before`, the latest first."""
        query = f"SELECT {_COLUMNS} FROM fleet WHERE number < ? ORDER BY number DESC LIMIT ?"
        return [FleetEntry(*row) for row in self._sql.execute(query, (before, limit))]

    def find(self, keys: Iterable[str]) -> list[FleetKey]:
        """The entries that may be painted as one of these keys."""
        query = f"""SELECT fleet_keys.key, kind, {_COLUMNS} FROM fleet_keys JOIN fleet ON number = entry
                    WHERE fleet_keys.key IN (SELECT value FROM json_each(?)) ORDER BY number, fleet_keys.key"""
        rows = self._sql.execute(query, (json.dumps(list(keys)),))
        return [FleetKey(key, kind, FleetEntry(*entry)) for key, kind, *entry in rows]

    def entry_for(self, registration: str | None, names: Iterable[str | None]) -> FleetEntry | None:
        """The entry with this registration, or else the only one with the first of these names that is listed."""
        if registration and (found := self._with_keys([registration_key(registration)], "registration")):
            return found[0]
        for name in filter(None, names):
            if len(found := self._with_keys([painted_key(name)], "name")) == 1:
                return found[0]
        return None

    def entry_with_mmsi(self, mmsi: int | None) -> FleetEntry | None:
        """None if several entries have it."""
        if not mmsi:
            return None
        rows = self._sql.execute(f"SELECT {_COLUMNS} FROM fleet WHERE mmsi = ? LIMIT 2", (mmsi,)).fetchall()
        return FleetEntry(*rows[0]) if len(rows) == 1 else None

    def _namesakes(self, row: FleetRow, names: list[str], claimed: Container[int]) -> list[FleetEntry]:
        """At most one. Two vessels may have one name, so an entry with another registration or MMSI is not this one.

        Within one file, nor is an entry that has a number which the row lacks, or lacks one that the row has.
        """

        def fits(one: FleetEntry) -> bool:
            if one.number in claimed:
                return row.mmsi == one.mmsi and bool(row.mmsi or not (row.registrations or one.registration))
            return not (row.mmsi and one.mmsi and row.mmsi != one.mmsi)

        named = self._with_keys(names, "name")
        fitting = [one for one in named if not (row.registrations and one.registration) and fits(one)]
        return sorted(fitting, key=lambda one: (one.mmsi != row.mmsi, bool(one.registration)))[:1]

    def _keys_of(self, number: int, kind: KeyKind) -> list[tuple[str, str]]:
        query = "SELECT key, kind FROM fleet_keys WHERE entry = ? AND kind = ?"
        return [tuple(row) for row in self._sql.execute(query, (number, kind))]

    def _with_keys(self, keys: Iterable[str], kind: KeyKind) -> list[FleetEntry]:
        return list(dict.fromkeys(one.entry for one in self.find(keys) if one.kind == kind))


class LoadedFleet(FleetTable):
    """Answers from memory, as the list was when this was made."""

    def __init__(self, fleet: FleetTable) -> None:
        super().__init__(fleet._sql)
        entries = {one.number: one for one in self.entries()}
        self._by_key: dict[str, list[FleetKey]] = defaultdict(list)
        for key, number, kind in self._sql.execute("SELECT key, entry, kind FROM fleet_keys"):
            if number in entries:
                self._by_key[key].append(FleetKey(key, kind, entries[number]))
        self._by_mmsi: dict[int | None, FleetEntry | None] = {None: None}
        for one in entries.values():
            self._by_mmsi[one.mmsi] = None if one.mmsi in self._by_mmsi else one

    def find(self, keys: Iterable[str]) -> list[FleetKey]:
        return [one for key in keys for one in self._by_key.get(key, ())]

    def entry_for(self, registration: str | None, names: Iterable[str | None]) -> FleetEntry | None:
        return super().entry_for(registration, names) if self._by_key else None

    def entry_with_mmsi(self, mmsi: int | None) -> FleetEntry | None:
        return self._by_mmsi.get(mmsi)
