"""Who and where to raise an alert for. A vessel may be listed by a name or an MMSI before it has ever been seen."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from edge.alerts.watchlist_file import ImportReport, vessel_rows
from edge.core.errors import HullprintError, NotFoundError
from edge.core.events import Transmission
from edge.core.mmsi import is_long_number, read_mmsi
from edge.core.names import clean_name, folded, spellings
from edge.register.corrections import LONGEST_NOTES
from edge.store.gallery import Gallery, Vessel
from edge.store.watches import entries_matching

Kind = Literal["vessel", "name", "mmsi", "zone"]

_ADD = """INSERT INTO watchlist VALUES (NULL, ?, ?, ?, ?)
          ON CONFLICT DO UPDATE SET note = iif(excluded.note = '', note, excluded.note) RETURNING number"""


@dataclass(frozen=True)
class Entry:
    number: int
    kind: Kind
    key: str
    label: str
    note: str


class Watchlist:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._sql = gallery, gallery.sql

    def entries(self, before: int, most: int) -> list[Entry]:
        query = "SELECT * FROM watchlist WHERE number < ? ORDER BY number DESC LIMIT ?"
        return [self._entry(row) for row in self._sql.execute(query, (before, most))]

    def alerts(self, before: int, most: int) -> list[dict[str, Any]]:
        rows = self._sql.execute(
            """SELECT alerts.number, kind, at, reason, track_id, camera, vessel_id, coalesce(name, ais_name) AS name
               FROM alerts JOIN sightings USING (track_id) LEFT JOIN vessels ON id = vessel_id
               WHERE reason != '' AND alerts.number < ? ORDER BY alerts.number DESC LIMIT ?""",
            (before, most),
        )
        return list(map(dict, rows))

    def add(self, kind: Kind, value: str, note: str = "") -> int:
        """A zone is written `CAMERA/ZONE`. Returns the entry's number."""
        with self._gallery.transaction():
            return self._store(*self._checked(kind, value, note))

    def remove(self, number: int) -> None:
        with self._gallery.transaction():
            self._sql.execute("DELETE FROM watchlist WHERE number = ?", (number,))

    def read(self, content: bytes, origin: str) -> ImportReport:
        """Add every row of a CSV file, or none.

        An id says exactly which vessel is meant. Without one, both the MMSI and the name are watched for.
        """
        rows, report = vessel_rows(content, origin)
        entries = []
        for row in rows:
            kinds: list[Kind] = (
                ["vessel"] if row["vessel"] else [one for one in ("mmsi", "name") if row[one].strip("0")]
            )
            if not kinds:
                raise row.fault("it has no name, MMSI or id", "Fill one in, or delete the row.")
            try:
                entries += [self._checked(kind, row[kind], row["note"]) for kind in kinds]
            except HullprintError as error:
                raise row.fault(*error.args) from None
        with self._gallery.transaction():  # only now, since the cameras wait meanwhile
            for entry in entries:
                self._store(*entry)
        return report

    def entry_for(self, vessel: Vessel | None, heard: Transmission | None) -> Entry | None:
        row = next(self._gallery.watch_entries(vessel), None) if vessel else None
        if heard and not row:
            row = next(entries_matching(self._sql, None, heard.mmsi, [heard.name]), None)
        return self._entry(row) if row else None

    def entry_for_zone(self, camera: str, zone: str) -> Entry | None:
        query = "SELECT * FROM watchlist WHERE kind = 'zone' AND key = ?"
        row = self._sql.execute(query, (f"{camera}/{zone}",)).fetchone()
        return self._entry(row) if row else None

    def _store(self, kind: str, key: str, label: str, note: str) -> int:
        ((number,),) = self._sql.execute(_ADD, (kind, key, label, note)).fetchall()
        if kind == "name":
            query = "INSERT OR IGNORE INTO watched_spellings VALUES (?, ?)"
            self._sql.executemany(query, ((one, number) for one in spellings(label)))
        return int(number)

    def _entry(self, row: Any) -> Entry:
        entry = Entry(*row)
        vessel = self._gallery.vessel(entry.key) if entry.kind == "vessel" else None
        return replace(entry, label=vessel.known_as or vessel.id[:8]) if vessel else entry

    def _checked(self, kind: Kind, value: str, note: str) -> tuple[str, ...]:
        if len(note) > LONGEST_NOTES:
            raise HullprintError("The note is too long", f"Give up to {LONGEST_NOTES:,} characters.")
        if kind == "name" and is_long_number(value):
            kind = "mmsi"
        return kind, *self._key_and_label(kind, value), note.strip()

    def _key_and_label(self, kind: Kind, value: str) -> tuple[str, str]:
        if kind == "zone":
            return value, value
        if kind == "vessel":
            if not (vessel := self._gallery.vessel(value.strip().lower())):
                raise NotFoundError(f"There is no vessel {value!r}", "Give its whole id, or its name instead.")
            return vessel.id, ""
        if kind == "mmsi":
            return (digits := f"{read_mmsi(value):09}"), f"MMSI {digits}"
        if not folded(name := clean_name(value)):
            raise HullprintError(f"{value!r} is not a name", "Give one with a letter or a digit.")
        return folded(name), name
