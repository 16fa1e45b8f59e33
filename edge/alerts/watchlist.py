"""Who and where to raise an alert for. A vessel may be listed by a name or an MMSI before it has ever been seen."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal

from edge.errors import HullprintError, NotFoundError
from edge.gallery.corrections import LONGEST_NOTES
from edge.gallery.gallery import Gallery, Vessel
from edge.gallery.names import clean_name, folded
from edge.publish.events import Transmission
from edge.sheets import Sheet

Kind = Literal["vessel", "name", "mmsi", "zone"]

MOST_ENTRIES = 100_000
COLUMNS = {
    "vessel": ("vessel id",),
    "mmsi": ("mmsi", "mmsinumber", "mmsino"),
    "name": ("name", "vesselname", "shipname", "boatname", "vessel", "ship", "boat"),
    "note": ("note", "notes", "reason", "comment", "comments", "remark", "remarks"),
}
_ADD = """INSERT INTO watchlist VALUES (NULL, ?, ?, ?, ?)
          ON CONFLICT DO UPDATE SET note = iif(excluded.note = '', note, excluded.note)"""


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
            ((number,),) = self._sql.execute(f"{_ADD} RETURNING number", self._checked(kind, value, note)).fetchall()
        return int(number)

    def remove(self, number: int) -> None:
        with self._gallery.transaction():
            self._sql.execute("DELETE FROM watchlist WHERE number = ?", (number,))

    def read(self, content: bytes, origin: str) -> int:
        """Add every row of a CSV file, or none. Returns their number.

        An id says exactly which vessel is meant. Without one, both the MMSI and the name are watched for.
        """
        sheet, count, entries = Sheet(content, origin, COLUMNS, [{"vessel"}, {"mmsi"}, {"name"}]), 0, []
        for count, row in enumerate(sheet, 1):
            kinds: list[Kind] = (
                ["vessel"] if row["vessel"] else [one for one in ("mmsi", "name") if row[one].strip("0")]
            )
            if count > MOST_ENTRIES:
                raise HullprintError(f"{origin} has over {MOST_ENTRIES:,} rows", "Give a shorter list.")
            if not kinds:
                raise row.fault("it has no name, MMSI or id", "Fill one in, or delete the row.")
            try:
                entries += [self._checked(kind, row[kind], row["note"]) for kind in kinds]
            except HullprintError as error:
                raise row.fault(*error.args) from None
        with self._gallery.transaction():  # only now, since the cameras wait meanwhile
            self._sql.executemany(_ADD, entries)
        return count

    def entry_for(self, vessel: Vessel | None, heard: Transmission | None) -> Entry | None:
        keys = vessel.watch_keys() if vessel else []
        keys += [("mmsi", f"{heard.mmsi:09}"), ("name", folded(heard.name or ""))] if heard else []
        return next(filter(None, (self._find(*key) for key in keys)), None)

    def entry_for_zone(self, camera: str, zone: str) -> Entry | None:
        return self._find("zone", f"{camera}/{zone}")

    def _find(self, kind: str, key: str) -> Entry | None:
        row = self._sql.execute("SELECT * FROM watchlist WHERE kind = ? AND key = ?", (kind, key)).fetchone()
        return self._entry(row) if row else None

    def _entry(self, row: Any) -> Entry:
        entry = Entry(*row)
        vessel = self._gallery.vessel(entry.key) if entry.kind == "vessel" else None
        return replace(entry, label=vessel.known_as or vessel.id[:8]) if vessel else entry

    def _checked(self, kind: Kind, value: str, note: str) -> tuple[str, ...]:
        if len(note) > LONGEST_NOTES:
            raise HullprintError("The note is too long", f"Give up to {LONGEST_NOTES:,} characters.")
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


def read_mmsi(text: str) -> int:
    """Spreadsheets group its digits, and add decimals. With fewer than nine it is a slip, or an IMO number."""
    digits = re.sub(r"[\s.,'’]", "", re.sub(r"[.,]00?$", "", text.strip()))
    if not (re.fullmatch(r"[0-9]{9}", digits) and int(digits)):
        raise HullprintError(f"{text!r} is not an MMSI", "Write its nine digits, in a column formatted as text.")
    return int(digits)
