"""The register as CSV that opens right in a spreadsheet, and is safe to open. docs/register.md lists the columns."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, Literal
from zoneinfo import ZoneInfo

from edge.core.local_time import local_text
from edge.store.register import Record

Separator = Literal["comma", "semicolon"]
Row = Sequence[Any]

BYTE_ORDER_MARK = "\ufeff"  # without it, Excel does not read a file as UTF-8
FORMULA_PREFIXES = tuple("=+-@＝＋－＠")
# Text that a spreadsheet would change: it drops leading zeros, rounds long numbers, and finds dates in 12-3.
CHANGED_BY_SPREADSHEETS = re.compile(r"0\d+|\d{12,}|\d+[eE][+-]?\d+|\d{1,4}([-/.,:]\d{1,4}){1,2}", re.ASCII)
DETAILS = ("registration", "ship_type", "length_m", "measured_length_m")
GUESS = ("guessed_type", "type_probability")
VESSEL = ("vessel_id", "name", "mmsi", *DETAILS)
PASSAGE_HEADER = (
    *("first_at", "last_at", "node", "camera", "vessel_id", "name", "mmsi", "verdict", "confirmed", "track_id"),
    *("zones", "crossings", "first_local", "last_local", "line", "direction", "crossed_at", "crossed_local"),
    *("visited_zones", "dwell_s", "vessel_mmsi", *DETAILS, "no_id_reason", "name_source", "texts", "heading", *GUESS),
)
STATEMENT_HEADER = (
    *("section", "vessel_id", "name", "registration", "mmsi", "ship_type", "length_m", "item", "quantity", "camera"),
    *("area", "direction", "since_local", "until_local", "reason", "dates", "may_be", *GUESS),
)


class Tables:
    """Turns records into rows, after a header. Columns that end in `_local` are in the site's time zone."""

    def __init__(self, zone: ZoneInfo | None) -> None:
        self._zone = zone

    def passages(self, passages: Iterable[Record]) -> Iterator[Row]:
        yield PASSAGE_HEADER
        for passage in passages:
            crossings = passage["crossings"]
            cells = passage | {
                "mmsi": passage["ais"] and passage["ais"]["mmsi"],
                "vessel_mmsi": passage["mmsi"],
                "crossings": [f"{one['line']} {one['direction']}" for one in crossings],
                "first_local": local_text(passage["first_at"], self._zone),
                "last_local": local_text(passage["last_at"], self._zone),
                "line": [one["line"] for one in crossings],
                "direction": list(map(direction_word, crossings)),
                "crossed_at": [one["at"] for one in crossings if one["at"]],
                "crossed_local": [local_text(one["at"], self._zone) for one in crossings if one["at"]],
                "texts": [one["text"] for one in passage["texts"]],
                "visited_zones": [one["zone"] for one in passage["visits"]],
                "dwell_s": [one["dwell_s"] for one in passage["visits"]],
            }
            yield _row(cells, PASSAGE_HEADER)

    def crossings(self, crossings: Iterable[Record]) -> Iterator[Row]:
        header = ("crossed_local", "camera", "line", "direction", *VESSEL, "crossed_at", "track_id", "is_sure", *GUESS)
        yield header
        for one in crossings:
            cells = one | {"crossed_local": local_text(one["at"], self._zone), "crossed_at": one["at"]}
            cells["direction"] = direction_word(one)
            yield _row(cells, header)

    def stays(self, stays: Iterable[Record]) -> Iterator[Row]:
        header = (
            *("arrived_local", "left_local", "last_seen_local", "hours", "camera", "berth", *VESSEL),
            *("arrival_seen", "departure_seen", "duration_s", "arrived_at", "left_at", "stay_id"),
            *("watched_hours", "is_sure", *GUESS),
        )
        yield header
        for stay in stays:
            cells = stay | {"hours": _hours(stay["duration_s"]), "watched_hours": _hours(stay["watched_s"])}
            for moment in ("arrived", "left", "last_seen"):
                cells[f"{moment}_local"] = local_text(stay[f"{moment}_at"], self._zone)
            yield _row(cells, header)

    def counts(self, counts: Sequence[Record]) -> Iterator[Row]:
        """After the passages, there is a column for each direction of each line that was crossed."""
        totals: list[Counter[str]] = [Counter() for _ in counts]
        for total, count in zip(totals, counts, strict=True):
            for one in count["crossings"]:
                total[f"{one['camera']}/{one['line']} {direction_word(one)}"] += one["count"]
        directions = sorted(set().union(*totals))
        yield "start_local", "passages", *directions
        for total, count in zip(totals, counts, strict=True):
            start = datetime.fromisoformat(count["start"]).strftime("%Y-%m-%d %H:%M:%S")
            yield start, count["passages"], *(total[name] for name in directions)

    def statement(self, statement: Record) -> Iterator[Row]:
        """A row for each closed period that it overlaps, each of its lines, and each time that was not watched."""
        yield STATEMENT_HEADER
        empty = dict.fromkeys(STATEMENT_HEADER)
        for one in statement["already_billed"]:
            yield _row(empty | {"section": "already_billed"} | self._ends(one), STATEMENT_HEADER)
        for section, name in (("billed", "billed"), ("adjustments", "adjustment"), ("unsure", "unsure")):
            for vessel in statement["vessels"]:
                for line in vessel[section]:
                    cells = empty | vessel | line | self._ends(line if "since" in line else statement)
                    yield _row(cells | {"section": f"later_{name}" if line.get("is_later") else name}, STATEMENT_HEADER)
        for one in statement["unwatched"]:
            cells = {"section": "unwatched", "item": "hours", "quantity": _hours(one["duration_s"])}
            yield _row(empty | one | cells | self._ends(one), STATEMENT_HEADER)

    def _ends(self, period: Record) -> Record:
        return {f"{end}_local": local_text(period[end], self._zone) for end in ("since", "until")}


def _row(cells: Record, header: Sequence[str]) -> Row:
    cells = cells | {name: f"{cells[name]:09}" for name in ("mmsi", "vessel_mmsi") if cells.get(name)}
    return [int(value) if value is True or value is False else value for value in map(cells.__getitem__, header)]


def _hours(seconds: float) -> float:
    return round(seconds / 3600, 2)


def direction_word(crossing: Record) -> str:
    return str(crossing["direction_name"] or crossing["direction"])


def csv_lines(rows: Iterable[Row], separator: Separator = "comma", for_spreadsheet: bool = False) -> Iterator[str]:
    """Spreadsheets that expect semicolons also expect decimal commas."""
    line = io.StringIO()
    # Quote every cell. Otherwise a spreadsheet that splits at the other separator could find a formula inside a name.
    writer = csv.writer(line, delimiter="," if separator == "comma" else ";", quoting=csv.QUOTE_ALL)
    decimal_mark = "." if separator == "comma" else ","
    for row in rows:
        writer.writerow(["" if cell is None else _as_typed(cell, decimal_mark, for_spreadsheet) for cell in row])
        yield line.getvalue()
        line.seek(0)
        line.truncate()


def cell_text(value: object, decimal_mark: str = ".") -> str:
    if isinstance(value, (list, tuple)):
        return " / ".join([cell_text(one, decimal_mark) for one in value])
    if isinstance(value, float):
        return str(value).replace(".", decimal_mark)
    return "" if value is None else str(value)


def _as_typed(value: object, decimal_mark: str, for_spreadsheet: bool) -> str:
    """A leading apostrophe stops a spreadsheet from reading a text as a formula. A negative number stays a number."""
    text = value if isinstance(value, str) else cell_text(value, decimal_mark)
    if for_spreadsheet and value in (text, [text]) and CHANGED_BY_SPREADSHEETS.fullmatch(text):
        return f'="{text}"'  # the one way in CSV to show exactly this. It holds no quote, so it can do nothing else
    is_formula = text.lstrip().startswith(FORMULA_PREFIXES) and not isinstance(value, int | float)
    return f"'{text}" if is_formula else text
