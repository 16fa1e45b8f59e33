"""The vessels and zones that raise alerts. A vessel may be listed by name or MMSI before it has ever been seen."""

from dataclasses import replace

from edge.alerts.watchlist_file import ImportReport, vessel_rows
from edge.core.errors import HullprintError, NotFoundError
from edge.core.events import Transmission
from edge.core.mmsi import is_long_number, read_mmsi
from edge.core.names import clean_name, folded
from edge.register.corrections import MAX_NOTES_LENGTH
from edge.store.gallery import Gallery
from edge.store.vessel import Vessel
from edge.store.watchlist import Entry, Kind


class Watchlist:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._table = gallery.watchlist

    def entries(self, before: int, limit: int) -> list[Entry]:
        """The entries with numbers below `before`, the latest first."""
        return list(map(self._with_label, self._table.page(before, limit)))

    def add(self, kind: Kind, value: str, note: str = "") -> int:
        """A zone is written `CAMERA/ZONE`. Returns the entry's number."""
        with self._gallery.transaction():
            return self._table.add(*self._validate(kind, value, note))

    def remove(self, number: int) -> None:
        with self._gallery.transaction():
            self._table.remove(number)

    def import_csv(self, content: bytes, origin: str) -> ImportReport:
        """Add every row of a CSV file, or none.

        A row with a vessel id adds an entry for that id only. Any other row adds entries for its MMSI and its name.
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
                entries += [self._validate(kind, row[kind], row["note"]) for kind in kinds]
            except HullprintError as error:
                raise row.fault(*error.args) from None
        with self._gallery.transaction():  # only after all checks, because the daemon waits for the write lock
            for entry in entries:
                self._table.add(*entry)
        return report

    def entry_for(self, vessel: Vessel | None, heard: Transmission | None) -> Entry | None:
        """The entry for a known vessel, or else for the MMSI or name that it sends now."""
        entry = next(self._gallery.watch_entries(vessel), None) if vessel else None
        if heard and not entry:
            entry = next(self._table.matching(None, heard.mmsi, [heard.name]), None)
        return self._with_label(entry) if entry else None

    def entry_for_zone(self, camera: str, zone: str) -> Entry | None:
        return self._table.get("zone", f"{camera}/{zone}")

    def _with_label(self, entry: Entry) -> Entry:
        """An entry for a vessel id stores no label, because the vessel's name may change."""
        vessel = self._gallery.vessel(entry.key) if entry.kind == "vessel" else None
        return replace(entry, label=vessel.known_as or vessel.id[:8]) if vessel else entry

    def _validate(self, kind: Kind, value: str, note: str) -> tuple[Kind, str, str, str]:
        """Returns the kind, key, label and note to store."""
        if len(note) > MAX_NOTES_LENGTH:
            raise HullprintError("The note is too long", f"Give up to {MAX_NOTES_LENGTH:,} characters.")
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
            digits = f"{read_mmsi(value):09}"
            return digits, f"MMSI {digits}"
        name = clean_name(value)
        if not folded(name):
            raise HullprintError(f"{value!r} is not a name", "Give one with a letter or a digit.")
        return folded(name), name
