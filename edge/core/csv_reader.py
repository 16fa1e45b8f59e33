"""Reads CSV files as spreadsheets save them and as people type them."""

import csv
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

import charset_normalizer

from edge.core.errors import HullprintError

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS = 50
HEADER_WITHIN_CHARACTERS = 1 << 18
END = "\0"  # added after the last line; if it ends up inside a cell, a quote was not closed
BLANKS = ("-", "?", "n/a", "#n/a")
SAVE_AS = "Save it as 'CSV UTF-8'."
_TOTAL = re.compile(
    r"(?i)((grand |sub-?)?total[se]?|totaal|sum|count|anzahl|(gesamt|zwischen)?summe|(ins)?gesamt)"
    r"[\W\d]*(vessels|ships|boats|schiffe)?\W*"
)


@dataclass(frozen=True)
class CsvRow:
    origin: str
    line: int
    cells: dict[str, str]
    first_cell: str = ""  # the first cell that is not empty, even if its column is not known

    def __getitem__(self, column: str) -> str:
        return "" if (cell := self.cells.get(column, "")).casefold() in BLANKS else cell

    @property
    def is_headed_total(self) -> bool:
        """Whether it starts with a word such as Total, as a spreadsheet's row of sums does."""
        return bool(_TOTAL.fullmatch(self.first_cell))

    def number(self, column: str) -> float | None:
        """None for an empty cell. The decimal mark may be a comma."""
        if self[column].casefold() in ("", "na", "nan", "null", "none"):
            return None
        try:
            if math.isfinite(value := float(self[column].replace(",", ".").replace("−", "-").removesuffix("°"))):
                return value
        except ValueError:
            pass
        raise self.fault(f"its {column}, {self[column]!r}, is not a number", "Write digits and one decimal mark.")

    def fault(self, cause: str, remedy: str) -> HullprintError:
        return HullprintError(f"{self.origin}, line {self.line}: {cause}", remedy)


class _Header(NamedTuple):
    row: int
    separator: str
    positions: dict[str, int]  # of the known columns
    headings: list[str]


class CsvReader:
    """Finds a file's encoding, separator and header, and yields the rows under the header.

    `columns` gives the accepted headings of each column, the preferred one first, in lower case and without
    punctuation. A header must hold all the columns of one of the `wanted` sets. Of several such lines, the one with
    the most known columns is taken, and then the first.
    """

    def __init__(
        self, content: bytes, origin: str, columns: Mapping[str, Sequence[str]], wanted: Sequence[set[str]]
    ) -> None:
        decoded = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
        if decoded is None or "\0" in (text := str(decoded)):
            raise HullprintError(f"{origin} is not a CSV file", SAVE_AS)
        self._origin = origin
        self._text = text
        self._columns = columns
        headers = []
        for separator in SEPARATORS:
            with suppress(csv.Error):
                records = _records(text[:HEADER_WITHIN_CHARACTERS], separator)
                for number, cells in enumerate(islice(records, HEADER_WITHIN_ROWS)):
                    positions = self._positions(cells)
                    if positions and any(names <= set(positions) for names in wanted):
                        headers.append(_Header(number, separator, positions, [cell.strip() for cell in cells]))
        if not headers:
            needed = ", or ".join(" and ".join(columns[name][0] for name in sorted(names)) for names in wanted)
            raise HullprintError(f"{origin} has no header that is known", f"Head its columns: {needed}.")
        self._header = max(headers, key=lambda one: (len(one.positions), -one.row))
        self._filled: set[int] = set()

    def heading(self, column: str) -> str:
        positions = self._header.positions
        return self._header.headings[positions[column]] if column in positions else ""

    def ignored_columns(self) -> list[str]:
        """The unknown columns that had a value in any row read so far."""
        positions = sorted(self._filled - set(self._header.positions.values()))
        return [self._header.headings[position] or f"column {position + 1}" for position in positions]

    def __iter__(self) -> Iterator[CsvRow]:
        reader = _records(self._text, self._header.separator)
        line = 0
        try:
            for number, cells in enumerate(reader):
                cells = [cell.strip() for cell in cells]
                named = {name: cells[at] for name, at in self._header.positions.items() if at < len(cells)}
                row = CsvRow(self._origin, line + 1, named, next(filter(None, cells), ""))
                line = reader.line_num
                if number <= self._header.row or cells in (self._header.headings, [END]) or not any(cells):
                    continue
                if cells[-1].endswith(END):
                    raise row.fault("a quote is never closed", "Close it, or take it away.")
                if any(cells[len(self._header.headings) :]):
                    remedy = f"Put quotes around any {self._header.separator!r}."
                    raise row.fault("it has more cells than the header", remedy)
                self._filled.update(position for position, cell in enumerate(cells) if cell)
                yield row
        except csv.Error as error:
            raise HullprintError(
                f"{self._origin}, line {line + 1}: {error}", "Close its quote, or shorten it."
            ) from None

    def _positions(self, cells: list[str]) -> dict[str, int]:
        """The position of each known column, if these cells are the header."""
        plain = [re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell[:100].casefold()) for cell in cells]
        accepted = {name: [one.replace(" ", "") for one in spellings] for name, spellings in self._columns.items()}
        found = {name: [plain.index(one) for one in accepted[name] if one in plain] for name in accepted}
        return {name: positions[0] for name, positions in found.items() if positions}


def _records(text: str, separator: str) -> "Reader":
    lines = chain(io.StringIO(text, newline=None), [END])
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)
