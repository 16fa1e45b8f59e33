"""Reads the rows of a watchlist from a CSV file."""

from dataclasses import dataclass
from pathlib import Path

from edge.core.csv_reader import CsvReader, CsvRow
from edge.core.errors import HullprintError
from edge.core.mmsi import find_mmsi
from edge.core.names import NAME_HEADINGS

MAX_ROWS = 100_000
MAX_FILE_BYTES = 64 << 20
COLUMNS = {
    "vessel": ("vessel id",),
    "mmsi": ("mmsi", "mmsi number", "mmsi no", "mmsi nr", "mmsi nummer"),
    "name": NAME_HEADINGS,
    "note": (
        *("note", "notes", "reason", "comment", "comments", "remark", "remarks"),
        *("grund", "bemerkung", "notiz", "reden", "opmerking", "motif", "remarque", "motivo"),
    ),
}


@dataclass(frozen=True)
class ImportReport:
    rows: int
    ignored_columns: list[str]
    total_lines: list[int]
    changed: int = 0  # the rows that were new, or differed from the list

    def warnings(self) -> list[str]:
        columns = [
            f"The column {one!r} was ignored. To use it, head it name, MMSI or note." for one in self.ignored_columns
        ]
        return columns + [f"Line {line} was taken for a total, and skipped." for line in self.total_lines]


def read_file(path: Path, kind: str = "watchlist") -> bytes:
    with path.open("rb") as file:  # a pipe has no size to check first, so read one byte past the limit
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise HullprintError(
            f"{path} is too large for a {kind}", f"Give a CSV file of up to {MAX_FILE_BYTES >> 20} MiB."
        )
    return content


def vessel_rows(content: bytes, origin: str) -> tuple[list[CsvRow], ImportReport]:
    """The file's rows, without the rows of totals that spreadsheets often have."""
    reader = CsvReader(content, origin, COLUMNS, [{"vessel"}, {"mmsi"}, {"name"}])
    rows: list[CsvRow] = []
    total_lines = []
    total = 0
    subtotal = 0
    for row in reader:
        mmsi = find_mmsi(row["mmsi"]) or 0
        if rows and _is_total(row, mmsi, {total, subtotal}, len(rows)):
            total_lines.append(row.line)
            subtotal = 0
            continue
        rows.append(row)
        total += mmsi
        subtotal += mmsi
        if len(rows) > MAX_ROWS:
            raise HullprintError(f"{origin} has over {MAX_ROWS:,} rows", "Give a shorter list.")
    return rows, ImportReport(len(rows), reader.ignored_columns(), total_lines)


def _is_total(row: CsvRow, mmsi: int, sums: set[int], rows_above: int) -> bool:
    """The sum of a few MMSIs looks like an MMSI. A row named Total is a vessel if it has an id or its own MMSI."""
    if row.is_headed_total:
        return not row["vessel"] and (not mmsi or mmsi in sums)
    return rows_above > 1 and bool(mmsi) and mmsi in sums and not (row["name"] or row["vessel"])
