"""A notification's text and picture."""

from base64 import b64decode
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import cv2
import numpy as np

from edge.core.events import AlertData
from edge.core.pictures import as_jpeg

TITLES = {
    "watched": "{vessel} is on the watchlist",
    "unknown": "An unknown vessel",
    "silent": "{vessel} sends no AIS",
    "other_hull": "An MMSI comes from another hull",
    "other_name": "A hull has another name than it sends",
}


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    jpeg: bytes | None


def alert_message(node: str, kind: str, alert: AlertData, zone: ZoneInfo | None) -> Message:
    name = alert.name or (alert.ais and alert.ais.name)
    mmsi = alert.mmsi or (alert.ais and alert.ais.mmsi)
    seen_at = datetime.fromisoformat(alert.seen_at).astimezone(zone) if alert.seen_at else None
    details = {
        "Camera": f"{alert.camera} ({node})",
        "Time": seen_at and f"{seen_at:%Y-%m-%d %H:%M:%S %Z}",  # it may be delivered much later
        "Name": name,
        "MMSI": mmsi and f"{mmsi:09}",
        "Vessel": alert.vessel_id,
        "Passage": alert.track_id,
    }
    title = TITLES.get(kind, kind).format(vessel=name or "A vessel")
    lines = [alert.reason, *(f"{label}: {value}" for label, value in details.items() if value)]
    jpeg = b64decode(alert.picture) if alert.picture else None
    return Message(" ".join(f"{alert.camera}: {title}".split()), "\n".join(lines), jpeg)


def trial_message(node: str) -> Message:
    """It has a picture, so that the test shows whether pictures arrive."""
    picture = np.full((120, 360, 3), (16, 58, 92), np.uint8)
    cv2.putText(picture, "Hullprint test", (36, 72), cv2.FONT_HERSHEY_SIMPLEX, 1.2, (255, 255, 255), 2, cv2.LINE_AA)
    return Message("Hullprint test", f"Alerts from {node} will arrive like this.", as_jpeg(picture))
