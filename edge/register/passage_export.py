"""Passages as CSV that is safe to open in a spreadsheet."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TextIO

from edge.store.gallery import Gallery

HEADER = ("first_at", "last_at", "node", "camera", "vessel_id", "name", "mmsi", "verdict", "confirmed", "track_id")
FORMULA_STARTS = tuple("=+-@＝＋－＠")


def passages_between(gallery: Gallery, since: str, until: str) -> Iterator[Sequence[Any]]:
    """Rows of the HEADER's columns, and then the last event's data."""
    yield from gallery.sql.execute(
        """SELECT first_at, last_at, coalesce(node, ?), camera, vessel_id, coalesce(name, ais_name), sightings.mmsi,
                  verdict, confirmed, track_id, data
           FROM sightings LEFT JOIN vessels ON id = vessel_id
           WHERE (vessel_id IS NOT NULL OR verdict IS NOT NULL) AND first_at >= ? AND first_at < ? ORDER BY first_at""",
        (gallery.node, since, until),
    )


def write_passages(rows: Iterable[Sequence[Any]], out: TextIO) -> None:
    # With every cell in quotes, a spreadsheet that splits at semicolons finds no formula within a name either.
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    writer.writerow((*HEADER, "zones", "crossings"))
    for *cells, stored in rows:
        data = json.loads(stored)
        crossings = (f"{one['line']} {one['direction']}" for one in data["crossings"])
        writer.writerow(map(_as_text, (*cells, " / ".join(data["zones"]), " / ".join(crossings))))


def _as_text(value: object) -> str:
    text = "" if value is None else str(value)
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text
