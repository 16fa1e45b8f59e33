"""Imports a fleet list from a CSV file."""

from dataclasses import dataclass

from edge.core.csv_reader import CsvReader, CsvRow
from edge.core.errors import HullprintError
from edge.core.lengths import read_length_m, unit_in
from edge.core.mmsi import read_mmsi
from edge.core.names import NAME_HEADINGS, clean_name, painted_key, registration_key
from edge.core.registrations import is_eni_number, is_imo_number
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


@dataclass(frozen=True)
class FleetReport:
    rows: int
    ignored_columns: list[str]


def import_fleet(gallery: Gallery, content: bytes, origin: str, replace: bool = False) -> FleetReport:
    """Add every row, or none. With `replace`, the entries that the file lacks are removed."""
    reader = CsvReader(content, origin, COLUMNS, [{name} for name in IDENTIFYING])
    unit = unit_in(reader.heading("length"))
    vessels: list[tuple[tuple[str | None, list[str]], tuple[int | None, str | None, float | None]]] = []
    for row in reader:
        if vessels and row.is_headed_total and not any(row[name] for name in ("registration", "imo", "eni", "type")):
            raise row.fault("it looks like a row of totals", "Delete it. If it is a vessel, give its type or number.")
        vessels.append((_name_and_registrations(row), _details(row, unit)))
        if len(vessels) > MAX_ROWS:
            raise HullprintError(f"{origin} has over {MAX_ROWS:,} rows", "Give a shorter list.")
    with gallery.transaction():  # only after all checks, because the daemon waits for the write lock
        numbers = []
        for names, details in vessels:
            numbers.append(gallery.fleet.put(*names))
            gallery.fleet.describe(numbers[-1], *details)
        if replace:
            gallery.fleet.keep_only(numbers)
    return FleetReport(len(vessels), reader.ignored_columns())


def _name_and_registrations(row: CsvRow) -> tuple[str | None, list[str]]:
    name = _text(row, "name")
    registrations = list(filter(None, [_text(row, "registration")]))
    # Lists that come from AIS have 0 for a vessel without a number.
    if (imo := registration_key(row["imo"])).strip("0"):
        if not is_imo_number(imo):
            raise row.fault(f"{row['imo']!r} is not an IMO number", "Give seven digits, with the right check digit.")
        registrations.append(f"IMO {imo}")
    if (eni := registration_key(row["eni"])).strip("0"):
        eni = eni.zfill(8) if len(eni) == 7 else eni  # a spreadsheet drops the leading zero
        if not is_eni_number(eni):
            raise row.fault(f"{row['eni']!r} is not an ENI number", "Give its eight digits.")
        registrations.append(f"ENI {eni}")
    if not (name or registrations):
        raise row.fault("it has no name and no registration", "Fill one in, or delete the row.")
    return name, registrations


def _details(row: CsvRow, unit: str) -> tuple[int | None, str | None, float | None]:
    """The MMSI, the type and the length. As with the numbers above, 0 means that it is not known."""
    try:
        mmsi = read_mmsi(row["mmsi"]) if row["mmsi"].strip("0.,") else None
        length_m = read_length_m(row["length"], unit) if row["length"].strip("0.,") else None
    except HullprintError as error:
        raise row.fault(*error.args) from None
    return mmsi, _text(row, "type"), length_m


def _text(row: CsvRow, column: str) -> str | None:
    try:
        text = clean_name(row[column])
    except HullprintError as error:
        raise row.fault(f"its {column} cannot be used", error.args[1]) from None
    if text and not painted_key(text):
        raise row.fault(f"{text!r} is not a {column}", "Give one with a letter or a digit.")
    return text or None
