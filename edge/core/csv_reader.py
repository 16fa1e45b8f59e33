"""CSV files as spreadsheets save them and as people type them."""

import csv
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING

import charset_normalizer

from edge.core.errors import HullprintError

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = ",;\t|"
HEADER_WITHIN, HEAD = 50, 1 << 18  # rows, and characters
END = "\0"  # follows the last line, and shows a quote that is still open there
BLANKS = ("-", "?", "n/a", "#n/a")
SAVE_AS = "Save it as 'CSV UTF-8'."


@dataclass(frozen=True)
class CsvRow:
    origin: str
    line: int
    cells: dict[str, str]
    first_cell: str = ""  # that is not empty, in any column

    def __getitem__(self, column: str) -> str:
        return "" if (cell := self.cells.get(column, "")).casefold() in BLANKS else cell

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


class CsvReader:
    """The rows under the first line that holds one of the `wanted` sets of columns.

    `columns` gives each column's spellings, the best first, in small letters and without punctuation.
    """

    def __init__(
        self, content: bytes, origin: str, columns: Mapping[str, Sequence[str]], wanted: Sequence[set[str]]
    ) -> None:
        decoded = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
        if decoded is None or "\0" in (text := str(decoded)):
            raise HullprintError(f"{origin} is not a CSV file", SAVE_AS)
        self._origin, self._text, self._columns = origin, text, columns
        headers = []
        for separator in SEPARATORS:
            with suppress(csv.Error):
                for number, cells in enumerate(islice(_records(text[:HEAD], separator), HEADER_WITHIN)):
                    if (places := self._places(cells)) and any(names <= set(places) for names in wanted):
                        headers.append((len(places), -number, separator, places, [cell.strip() for cell in cells]))
        if not headers:
            needed = ", or ".join(" and ".join(columns[name][0] for name in sorted(names)) for names in wanted)
            raise HullprintError(f"{origin} has no header that is known", f"Head its columns: {needed}.")
        _, above, self._separator, self._found, self._headings = max(headers, key=lambda one: one[:2])
        self._first = 1 - above
        self._filled: set[int] = set()

    def heading(self, column: str) -> str:
        return self._headings[self._found[column]] if column in self._found else ""

    def ignored_columns(self) -> list[str]:
        """Those that are not known, and hold something in the rows that have been read."""
        places = sorted(self._filled - set(self._found.values()))
        return [self._headings[place] or f"column {place + 1}" for place in places]

    def __iter__(self) -> Iterator[CsvRow]:
        reader, line = _records(self._text, self._separator), 0
        try:
            for number, cells in enumerate(reader):
                cells = [cell.strip() for cell in cells]
                named = {name: cells[place] for name, place in self._found.items() if place < len(cells)}
                row = CsvRow(self._origin, line + 1, named, next(filter(None, cells), ""))
                line = reader.line_num
                if number < self._first or cells in (self._headings, [END]) or not any(cells):
                    continue
                if cells[-1].endswith(END):
                    raise row.fault("a quote is never closed", "Close it, or take it away.")
                if any(cells[len(self._headings) :]):
                    raise row.fault("it has more cells than the header", f"Put quotes around any {self._separator!r}.")
                self._filled.update(place for place, cell in enumerate(cells) if cell)
                yield row
        except csv.Error as error:
            raise HullprintError(
                f"{self._origin}, line {line + 1}: {error}", "Close its quote, or shorten it."
            ) from None

    def _places(self, cells: list[str]) -> dict[str, int]:
        plain = [re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell[:100].casefold()) for cell in cells]
        spelt = {name: [one.replace(" ", "") for one in spellings] for name, spellings in self._columns.items()}
        found = {name: [plain.index(one) for one in spelt[name] if one in plain] for name in spelt}
        return {name: places[0] for name, places in found.items() if places}


def _records(text: str, separator: str) -> "Reader":
    lines = chain(io.StringIO(text, newline=None), [END])
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)
