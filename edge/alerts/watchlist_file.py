"""Reads the rows of a watchlist from a CSV file."""

import re
from dataclasses import dataclass
from pathlib import Path

from edge.core.csv_reader import CsvReader, CsvRow
from edge.core.errors import HullprintError
from edge.core.mmsi import find_mmsi

MOST_ENTRIES = 100_000
LARGEST_FILE = 64 << 20
COLUMNS = {
    "vessel": ("vessel id",),
    "mmsi": ("mmsi", "mmsi number", "mmsi no", "mmsi nr", "mmsi nummer"),
    "name": (  # beside a column for the vessel's name, a plain "name" is the owner's
        *("vessel name", "ship name", "boat name", "schiffsname", "bootsname", "scheepsnaam", "nom du navire"),
        *("nombre del buque", "name", "vessel", "ship", "boat", "schiff", "navire", "buque", "naam", "nom"),
    ),
    "note": (
        *("note", "notes", "reason", "comment", "comments", "remark", "remarks"),
        *("grund", "bemerkung", "notiz", "reden", "opmerking", "motif", "remarque", "motivo"),
    ),
}
_TOTAL = re.compile(
    r"(?i)((grand |sub-?)?total[se]?|totaal|sum|count|anzahl|(gesamt|zwischen)?summe|(ins)?gesamt)"
    r"[\W\d]*(vessels|ships|boats|schiffe)?\W*"
)


@dataclass(frozen=True)
class ImportReport:
    rows: int
    ignored_columns: list[str]
    total_lines: list[int]

    def warnings(self) -> list[str]:
        columns = [
            f"The column {one!r} was ignored. To use it, head it name, MMSI or note." for one in self.ignored_columns
        ]
        return columns + [f"Line {line} was taken for a total, and skipped." for line in self.total_lines]


def read_file(path: Path) -> bytes:
    with path.open("rb") as file:  # not by its size, which a pipe does not have
        content = file.read(LARGEST_FILE + 1)
    if len(content) > LARGEST_FILE:
        raise HullprintError(
            f"{path} is too large for a watchlist", f"Give a CSV file of up to {LARGEST_FILE >> 20} MiB."
        )
    return content


def vessel_rows(content: bytes, origin: str) -> tuple[list[CsvRow], ImportReport]:
    sheet = CsvReader(content, origin, COLUMNS, [{"vessel"}, {"mmsi"}, {"name"}])
    rows: list[CsvRow] = []
    total_lines = []
    total = 0
    subtotal = 0
    for row in sheet:
        mmsi = find_mmsi(row["mmsi"]) or 0
        if rows and _is_total(row, mmsi, {total, subtotal}, len(rows)):
            total_lines.append(row.line)
            subtotal = 0
            continue
        rows.append(row)
        total += mmsi
        subtotal += mmsi
        if len(rows) > MOST_ENTRIES:
            raise HullprintError(f"{origin} has over {MOST_ENTRIES:,} rows", "Give a shorter list.")
    return rows, ImportReport(len(rows), sheet.ignored_columns(), total_lines)


def _is_total(row: CsvRow, mmsi: int, sums: set[int], rows_above: int) -> bool:
    """The sum of a few MMSIs has nine digits too. A vessel may be named Total, if it has an MMSI of its own."""
    if _TOTAL.fullmatch(row.first_cell):
        return not row["vessel"] and (not mmsi or mmsi in sums)
    return rows_above > 1 and bool(mmsi) and mmsi in sums and not (row["name"] or row["vessel"])
