"""Formats events as the rows of a table for the terminal."""

import json
import sys
from datetime import datetime
from typing import Any

from edge.core.events import TYPE_PREFIX
from edge.core.printing import encodable, printable

_ROW = "{:<8}  {:<16}  {:>8}  {:<18}  {:<8}  {:<8}  {}"
HEADER = _ROW.format("time", "camera", "stream_s", "event", "track", "vessel", "detail")


class EventPrinter:
    """Prints events as they come, under one header."""

    def __init__(self, tracks: bool = False) -> None:
        self._tracks = tracks
        self._header = HEADER + "\n"

    def __call__(self, event: str | bytes) -> None:
        if line := row(event, self._tracks):
            # A single write, so that a log line cannot come between the header and the row.
            print(encodable(f"{self._header}{line}\n", sys.stdout), end="", flush=True)
            self._header = ""


def row(payload: str | bytes, tracks: bool = False) -> str | None:
    """Returns None if the payload is not a Hullprint event, or is a track event and `tracks` is false."""
    try:
        event = json.loads(payload)
        kind = event["type"].removeprefix(TYPE_PREFIX)
        data = event["data"]
        if kind.startswith("track.") and not tracks:
            return None
        time = datetime.fromisoformat(event["time"]).astimezone().strftime("%H:%M:%S")
        stream_s = f"{data['stream_s']:.1f}" if "stream_s" in data else ""
        track, vessel = ((data.get(name) or "-")[:8] for name in ("track_id", "vessel_id"))
        text = _ROW.format(time, data.get("camera", ""), stream_s, kind, track, vessel, _detail(kind, data))
        if kind.startswith("identity.") and data.get("name"):
            text += f" ({data['name']})"
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return printable(text.rstrip())  # a message from the broker may hold terminal escape codes


def _detail(kind: str, data: dict[str, Any]) -> str:
    if kind == "identity.matched":
        return f"p={data['probability']:.3f}" + (
            f", last seen by {data['previous']['camera']}" if data["previous"] else ""
        )
    if kind == "identity.uncertain":
        return ", ".join(f"{one['vessel_id'][:8]} p={one['probability']:.2f}" for one in data["candidates"])
    if kind == "identity.new":
        return f"{data['hull_seen']:.0%} of the hull seen"
    if kind == "line.crossed":
        return f"{data['area']} {data['direction_name'] or data['direction']}"
    if kind.startswith("zone."):
        return str(data["area"]) + (f" after {data['dwell_s']:.0f} s" if kind == "zone.left" else "")
    if kind.startswith("alert."):
        return str(data["reason"])
    if kind == "acknowledgement.made":
        return f"by {data['by']} {data['note']}"
    if kind == "correction.made":
        return f"{data['action']} {data['name'] or data.get('reason') or ''}"
    if kind == "vessel.unmerged":
        return f"{data['from_vessel_id'][:8]} is a vessel again"
    return f"was {data['from_vessel_id'][:8]}" if kind == "vessel.merged" else ""
