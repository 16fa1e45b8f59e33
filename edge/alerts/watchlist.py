"""The vessels and zones that raise alerts. A vessel may be listed by name or MMSI before it has ever been seen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from edge.alerts.watchlist_file import ImportReport, vessel_rows
from edge.core.errors import HullprintError, NotFoundError
from edge.core.events import Transmission
from edge.core.mmsi import is_long_number, read_mmsi
from edge.core.names import clean_name, folded
from edge.identity.corrections import MAX_NOTES_LENGTH
from edge.store.gallery import Gallery
from edge.store.vessels import Vessel
from edge.store.watchlist import Entry, Kind, NewEntry, Row

AnyEntry = TypeVar("AnyEntry", bound=Entry)


class Watchlist:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._table = gallery.watchlist

    def entries(self, before: int, limit: int) -> list[Entry]:
        """The entries with numbers below `before`, the latest first."""
        return list(map(self._with_label, self._table.page(before, limit)))

    def rows(self, before: int, limit: int, text: str = "") -> list[Row]:
        """Like `entries`, with an MMSI and its name as one row. With `text`, only those that hold it."""
        return list(map(self._with_label, self._table.rows(before, limit, text)))

    def rows_for(self, vessel: Vessel) -> list[Row]:
        """Every row that makes this vessel raise an alert."""
        rows = (row for one in self._gallery.watch_entries(vessel) for row in self._table.rows_with(one.number))
        return list(map(self._with_label, dict.fromkeys(rows)))

    def add(self, kind: Kind, value: str, note: str = "", name: str | None = None) -> int:
        """A zone is written `CAMERA/ZONE`. An MMSI may come with a `name`. Returns the entry's number."""
        if name and kind != "mmsi":
            raise HullprintError("Only an MMSI can be given with a `name`", "Leave the name out.")
        with self._gallery.transaction():
            named = [self._validate("name", name)] if name else []
            return self._add_row([self._validate(kind, value), *named], _checked_note(note), is_imported=False)[0]

    def remove(self, number: int) -> list[Row]:
        """An MMSI and its name are removed together. Returns the rows that were removed."""
        with self._gallery.transaction():
            return list(map(self._with_label, self._table.remove(number)))

    def import_csv(self, content: bytes, origin: str) -> ImportReport:
        """Add every row of a CSV file, or none.

        A row with a vessel id adds an entry for that id only. Any other row adds its MMSI and its name, linked.
        """
        rows, report = vessel_rows(content, origin)
        checked_rows = []
        for row in rows:
            kinds: list[Kind] = (
                ["vessel"] if row["vessel"] else [one for one in ("mmsi", "name") if row[one].strip("0")]
            )
            if not kinds:
                raise row.fault("it has no name, MMSI or id", "Fill one in, or delete the row.")
            try:
                checked_rows.append(([self._validate(kind, row[kind]) for kind in kinds], _checked_note(row["note"])))
            except HullprintError as error:
                raise row.fault(*error.args) from None
        with self._gallery.transaction():  # only after all checks, because the daemon waits for the write lock
            changed = sum(self._add_row(*row, is_imported=True)[1] for row in checked_rows)
        return replace(report, changed=changed)

    def entry_for(
        self, vessel: Vessel | None, heard: Transmission | None, painted: Sequence[str | None] = ()
    ) -> Entry | None:
        """The entry for a known vessel, or else for the MMSI or name that it sends now, or for its painted text."""
        entry = next(self._gallery.watch_entries(vessel), None) if vessel else None
        if heard and not entry:
            entry = next(self._table.matching(mmsis=[heard.mmsi], names=[heard.name]), None)
        entry = entry or next(self._table.matching(names=painted), None)
        return self._with_label(entry) if entry else None

    def entry_for_zone(self, camera: str, zone: str) -> Entry | None:
        return self._table.get("zone", f"{camera}/{zone}")

    def _add_row(self, entries: list[NewEntry], note: str, is_imported: bool) -> tuple[int, bool]:
        """A name that has turned out to be an MMSI gets a row of its own."""
        if [kind for kind, *_ in entries] == ["mmsi", "name"]:
            return self._table.add_row(entries[0], entries[1], note, is_imported)
        numbers, changes = zip(*(self._table.add_row(one, None, note, is_imported) for one in entries), strict=True)
        return numbers[0], any(changes)

    def _with_label(self, entry: AnyEntry) -> AnyEntry:
        """An entry for a vessel id stores no label, because the vessel's name may change. So may its id, by a merge."""
        vessel = self._gallery.vessel(entry.key) if entry.kind == "vessel" else None
        return replace(entry, key=vessel.id, label=vessel.known_as or vessel.id[:8]) if vessel else entry

    def _validate(self, kind: Kind, value: str) -> NewEntry:
        if kind == "name" and is_long_number(value):
            kind = "mmsi"
        return kind, *self._key_and_label(kind, value)

    def _key_and_label(self, kind: Kind, value: str) -> tuple[str, str]:
        if kind == "zone":
            return value, value
        if kind == "vessel":
            if not (vessel := self._gallery.vessel(value.strip().lower())):
                raise NotFoundError(f"There is no vessel {value!r}", "Give its whole id, or its name instead.")
            watched = self._table.matching(vessel.id)
            return next((one.key for one in watched), vessel.id), ""
        if kind == "mmsi":
            digits = f"{read_mmsi(value):09}"
            return digits, f"MMSI {digits}"
        name = clean_name(value)
        if not folded(name):
            raise HullprintError(f"{value!r} is not a name", "Give one with a letter or a digit.")
        return folded(name), name


def _checked_note(note: str) -> str:
    if len(note) > MAX_NOTES_LENGTH:
        raise HullprintError("The note is too long", f"Give up to {MAX_NOTES_LENGTH:,} characters.")
    return note.strip()
