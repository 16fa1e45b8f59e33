"""Passages as CSV that is safe to open in a spreadsheet."""

import csv
import json
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

HEADER = ("first_at", "last_at", "node", "camera", "vessel_id", "name", "mmsi", "verdict", "confirmed", "track_id")
FORMULA_PREFIXES = tuple("=+-@＝＋－＠")


def write_passages(rows: Iterable[Sequence[Any]], out: TextIO) -> None:
    """Each row has the columns of `HEADER`, and then the data of the passage's last event."""
    # Quote every cell. Otherwise a spreadsheet that splits at semicolons could find a formula inside a name.
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    writer.writerow((*HEADER, "zones", "crossings"))
    for *cells, stored in rows:
        data = json.loads(stored)
        crossings = (f"{one['line']} {one['direction']}" for one in data["crossings"])
        writer.writerow(map(_as_text, (*cells, " / ".join(data["zones"]), " / ".join(crossings))))


def _as_text(value: object) -> str:
    """A leading apostrophe stops a spreadsheet from reading the cell as a formula."""
    text = "" if value is None else str(value)
    return f"'{text}" if text.lstrip().startswith(FORMULA_PREFIXES) else text
