"""The fleet list: the names and registrations of the vessels that a site expects."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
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


class FleetKey(NamedTuple):
    key: str
    kind: KeyKind
    entry: FleetEntry


_COLUMNS = ", ".join(f"fleet.{field.name}" for field in fields(FleetEntry))


class FleetTable:
    """Changes run in the caller's transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def put(self, name: str | None, registrations: Sequence[str]) -> int:
        """Add an entry, or update the one with one of these registrations or else this name. Returns its number."""
        numbers = list(map(registration_key, registrations))
        names = painted_keys(name) if name else []
        same_name = self._with_keys(names, "name")
        if same_name and not numbers:
            return same_name[0].number
        # Two vessels may have one name, so an entry with another registration is not this one.
        same = self._with_keys(numbers, "registration") or [one for one in same_name if not one.registration]
        for one in same:
            self.remove(one.number)
        row = same[0].number if same else None, (numbers or names)[0], name, next(iter(registrations), None)
        query = "REPLACE INTO fleet (number, key, name, registration) VALUES (?, ?, ?, ?) RETURNING number"
        ((number,),) = self._sql.execute(query, row).fetchall()
        keys = [(key, number, "registration") for key in numbers] + [(key, number, "name") for key in names]
        self._sql.executemany("INSERT OR IGNORE INTO fleet_keys VALUES (?, ?, ?)", keys)
        return int(number)

    def describe(self, number: int, mmsi: int | None, ship_type: str | None, length_m: float | None) -> None:
        """Set those of the entry's details that are not None."""
        query = """UPDATE fleet SET mmsi = coalesce(?, mmsi), ship_type = coalesce(?, ship_type),
                                    length_m = coalesce(?, length_m) WHERE number = ?"""
        self._sql.execute(query, (mmsi, ship_type, length_m, number))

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
        rows = self._sql.execute(f"SELECT {_COLUMNS} FROM fleet WHERE mmsi = ? LIMIT 2", (mmsi,)).fetchall()
        return FleetEntry(*rows[0]) if len(rows) == 1 else None

    def _with_keys(self, keys: Iterable[str], kind: KeyKind) -> list[FleetEntry]:
        return list(dict.fromkeys(one.entry for one in self.find(keys) if one.kind == kind))
