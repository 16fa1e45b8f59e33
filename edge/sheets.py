"""CSV files as spreadsheets save them and as people type them."""

import csv
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import charset_normalizer

from edge.errors import HullprintError

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # lines
SAVE_AS = "Save it as 'CSV UTF-8'."


@dataclass(frozen=True)
class Row:
    origin: str
    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str) -> float | None:
        """None for an empty cell. The decimal mark may be a comma."""
        if self[column].casefold() in ("", "-", "na", "n/a", "nan", "null", "none", "#n/a"):
            return None
        try:
            if math.isfinite(value := float(self[column].replace(",", ".").replace("−", "-").removesuffix("°"))):
                return value
        except ValueError:
            pass
        raise self.fault(f"its {column}, {self[column]!r}, is not a number", "Write digits and one decimal mark.")

    def fault(self, cause: str, remedy: str) -> HullprintError:
        return HullprintError(f"{self.origin}, line {self.line}: {cause}", remedy)


class Sheet:
    """The rows under the first line that holds one of the `wanted` sets of columns.

    `columns` gives each column's spellings, the best first, in small letters and without spaces or punctuation.
    """

    def __init__(
        self, content: bytes, origin: str, columns: Mapping[str, Sequence[str]], wanted: Sequence[set[str]]
    ) -> None:
        decoded = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
        if decoded is None or "\0" in (text := str(decoded)):
            raise HullprintError(f"{origin} is not a CSV file", SAVE_AS)
        self._origin, self._text, self._columns = origin, text, columns
        lines = enumerate(islice(io.StringIO(text, newline=None), HEADER_WITHIN), 1)
        headers = [
            (len(places), -number, separator, places)
            for number, line in lines
            for separator in SEPARATORS
            for places in [self._places(line[: csv.field_size_limit()].strip("\n"), separator)]
            if any(names <= set(places) for names in wanted)
        ]
        if not headers:
            needed = ", or ".join(" and ".join(columns[name][0] for name in sorted(names)) for names in wanted)
            raise HullprintError(f"{origin} has no header that is known", f"Head its columns: {needed}.")
        _, self._header, self._separator, self._found = max(headers, key=lambda one: one[:2])

    def __iter__(self) -> Iterator[Row]:
        lines = io.StringIO(self._text, newline=None)
        header = next(islice(lines, -self._header - 1, None))
        headings = [
            cell.strip() for cell in next(csv.reader([header], delimiter=self._separator, skipinitialspace=True))
        ]
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        try:
            for cells in reader:
                cells = [cell.strip() for cell in cells]
                named = {name: cells[place] for name, place in self._found.items() if place < len(cells)}
                row = Row(self._origin, reader.line_num - self._header, named)
                if any(cells[len(headings) :]):
                    raise row.fault("it has more cells than the header", f"Put quotes around any {self._separator!r}.")
                if any(cells) and cells != headings:
                    yield row
        except csv.Error as error:
            raise HullprintError(f"{self._origin}, line {reader.line_num - self._header}: {error}", SAVE_AS) from None

    def _places(self, line: str, separator: str) -> dict[str, int]:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        plain = [re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell[:100].casefold()) for cell in cells]
        found = {
            name: [plain.index(one) for one in spellings if one in plain] for name, spellings in self._columns.items()
        }
        return {name: places[0] for name, places in found.items() if places}
