"""Imports a fleet list from a CSV file."""

import re
from dataclasses import dataclass

from edge.core.csv_reader import CsvReader, CsvRow
from edge.core.errors import HullprintError
from edge.core.lengths import read_length_m, unit_in
from edge.core.mmsi import read_mmsi
from edge.core.names import NAME_HEADINGS, clean_name, painted_key, registration_key
from edge.core.registrations import is_eni_number, is_imo_number
from edge.store.fleet import FleetRow
from edge.store.gallery import Gallery

MAX_ROWS = 100_000
COLUMNS = {
    "name": NAME_HEADINGS,
    "registration": (
        *("registration", "registration number", "registration no", "reg", "reg no", "hull number", "sail number"),
        *("kennzeichen", "registratie", "registratienummer", "immatriculation", "matricula", "matrícula", "targa"),
    ),
    "imo": ("imo", "imo number", "imo no", "imo nr", "imo nummer"),
    "eni": ("eni", "eni number", "eni no", "eni nr", "eni nummer"),
    "mmsi": ("mmsi", "mmsi number", "mmsi no", "mmsi nr", "mmsi nummer"),
    "type": ("type", "ship type", "vessel type", "boat type", "typ", "schiffstyp", "bootstyp", "scheepstype", "tipo"),
    "length": tuple(
        f"{word} {unit}"
        for word in ("length", "loa", "length overall", "länge", "lengte", "longueur", "lunghezza", "eslora")
        for unit in ("", "m", "in m", "metres", "meters", "ft", "in ft", "feet", "in feet", "cm")
    ),
}
IDENTIFYING = ("name", "registration", "imo", "eni")  # a file needs one of these columns
PLACEHOLDERS = (  # as `painted_key` writes them
    *("NONE", "NO", "NA", "NAN", "NIL", "NULL", "UNKNOWN", "UNREGISTERED", "NOTREGISTERED", "NOTAPPLICABLE", "PENDING"),
    *("TBA", "TBC", "TBD", "KEIN", "KEINE", "KEINS", "OHNE", "UNBEKANNT", "KA", "GEEN", "NVT", "ONBEKEND", "AUCUN"),
    *("AUCUNE", "SANS", "INCONNU", "NESSUNO", "NESSUNA", "ND", "NINGUNO", "NINGUNA", "SN"),
)


@dataclass(frozen=True)
class FleetReport:
    rows: int
    ignored_columns: list[str]


def import_fleet(gallery: Gallery, content: bytes, origin: str, replace: bool = False) -> FleetReport:
    """Add every row, or none. With `replace`, the list is then what the file says, and nothing else."""
    reader = CsvReader(content, origin, COLUMNS, [{name} for name in IDENTIFYING])
    unit = unit_in(reader.heading("length"))
    vessels: list[tuple[CsvRow, FleetRow]] = []
    for row in reader:
        if vessels and _is_total(row):
            raise row.fault("it looks like a row of totals", "Delete it. If it is a vessel, give its type or number.")
        name, registrations = _name_and_registrations(row)
        vessels.append((row, FleetRow(name, registrations, *_details(row, unit))))
        if len(vessels) > MAX_ROWS:
            raise HullprintError(f"{origin} has over {MAX_ROWS:,} rows", "Give a shorter list.")
    if not vessels:
        raise HullprintError(
            f"{origin} has a header, but no vessel", "Give the file with the list. Nothing was changed."
        )
    with gallery.transaction():  # only after those checks, because the daemon waits for the write lock
        taken: dict[int, tuple[CsvRow, FleetRow]] = {}  # by the entry's number
        # A mere namesake must not take the entry of a later row either.
        claimed = {one.number for _, vessel in vessels for one in gallery.fleet.surely_of(vessel)}
        for row, vessel in vessels:
            number = gallery.fleet.put(vessel, replace, claimed)
            claimed.add(number)
            if number in taken:
                gallery.fleet.put(_agreeing(row, vessel, *taken[number]))
            else:
                taken[number] = row, vessel
        if replace:
            gallery.fleet.keep_only(taken)
    return FleetReport(len(vessels), reader.ignored_columns())


def _is_total(row: CsvRow) -> bool:
    """A spreadsheet may also count the filled cells of a column, so a small number is no registration and no type."""
    own_cells = (row[name] for name in ("registration", "imo", "eni", "mmsi", "type"))
    return row.is_headed_total and all(
        cell in ("", row.first_cell) or re.fullmatch(r"\d{1,5}([.,]0+)?", cell) for cell in own_cells
    )


def _agreeing(row: CsvRow, vessel: FleetRow, earlier_row: CsvRow, earlier: FleetRow) -> FleetRow:
    """Returns the earlier of two rows about one entry, unless they are two vessels, of which one would be lost."""
    names = (painted_key(one.name or "") for one in (vessel, earlier))
    for cells in (names, *zip(vessel[2:], earlier[2:], strict=True)):
        if len(set(filter(None, cells))) > 1:
            cause = f"it cannot be told from line {earlier_row.line}, but says something else"
            raise row.fault(cause, "Give each vessel a registration or an MMSI of its own, or delete one row.")
    return earlier


def _name_and_registrations(row: CsvRow) -> tuple[str | None, list[str]]:
    name = _text(row, "name")
    registrations = [] if _is_placeholder(row["registration"]) else list(filter(None, [_text(row, "registration")]))
    if not _is_placeholder(imo := registration_key(row["imo"])):
        if not is_imo_number(imo):
            raise row.fault(f"{row['imo']!r} is not an IMO number", "Give seven digits, with the right check digit.")
        registrations.append(f"IMO {imo}")
    if not _is_placeholder(eni := registration_key(row["eni"])):
        eni = eni.zfill(8) if len(eni) == 7 else eni  # a spreadsheet drops the leading zero
        if not is_eni_number(eni):
            raise row.fault(f"{row['eni']!r} is not an ENI number", "Give its eight digits.")
        registrations.append(f"ENI {eni}")
    if not (name or registrations):
        raise row.fault("it has no name and no registration", "Fill one in, or delete the row.")
    return name, registrations


def _details(row: CsvRow, unit: str) -> tuple[int | None, str | None, float | None]:
    """The MMSI, the type and the length."""
    try:
        mmsi = None if _is_placeholder(row["mmsi"]) else read_mmsi(row["mmsi"])
        length_m = None if _is_placeholder(row["length"]) else read_length_m(row["length"], unit)
    except HullprintError as error:
        raise row.fault(*error.args) from None
    return mmsi, None if _is_placeholder(row["type"]) else _text(row, "type"), length_m


def _is_placeholder(cell: str) -> bool:
    """What people write for a value that they do not have. Lists that come from AIS have 0."""
    key = painted_key(cell)
    return not key.strip("0X") or key in PLACEHOLDERS


def _text(row: CsvRow, column: str) -> str | None:
    try:
        text = clean_name(row[column])
    except HullprintError as error:
        raise row.fault(f"its {column} cannot be used", error.args[1]) from None
    if text and not painted_key(text):
        raise row.fault(f"{text!r} is not a {column}", "Give one with a letter or a digit.")
    return text or None
