"""A notification's text and picture, and one place that it goes to."""

import logging
import re
from base64 import b64decode
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import apprise
import cv2
import numpy as np
from apprise.attachment.memory import AttachMemory

from edge.core.errors import HullprintError
from edge.core.events import AlertData
from edge.core.pictures import as_jpeg
from edge.core.settings import NotifySettings

TITLES = {
    "watched": "{vessel} is on the watchlist",
    "unknown": "An unknown vessel",
    "silent": "{vessel} sends no AIS",
    "other_hull": "An MMSI comes from another hull",
    "other_name": "A hull has another name than it sends",
}

TIMEOUT_S = 60
HTTP_STATUS = re.compile(r"error=([1-5]\d\d)\b")

for _library in ("apprise", "urllib3"):  # their messages quote URLs
    logging.getLogger(_library).propagate = False
    logging.getLogger(_library).addHandler(logging.NullHandler())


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


class Destination:
    """Its URL is a secret, so nothing that apprise says is passed on."""

    def __init__(self, settings: NotifySettings) -> None:
        self.settings = settings
        self.name = settings.name
        # Without an image of its own, apprise would make messages link to its logo on the internet.
        asset = apprise.AppriseAsset(
            app_id="Hullprint", app_desc="Hullprint", app_url="", image_url_mask="", image_url_logo=""
        )
        self._apprise = apprise.Apprise(asset=asset)
        if not self._apprise.add(settings.url.get_secret_value()) or len(self._apprise) != 1:
            cause = f"The URL of the notification '{self.name}' is not one URL that apprise can use"
            raise HullprintError(cause, "See docs/notifications.md, and give each URL as an entry of its own.")

    def send(self, message: Message) -> str | None:
        """Returns what went wrong, or None if the service has taken the message."""
        picture = None
        if message.jpeg and self.settings.picture:
            picture = AttachMemory(message.jpeg, "vessel.jpg", "image/jpeg")
        result = self._apprise.notify(
            message.body,
            message.title,
            apprise.NotifyType.WARNING,
            body_format=apprise.NotifyFormat.TEXT,  # so that a vessel's name is never taken for markup
            attach=picture,
            timeout=TIMEOUT_S,
        )
        if result:
            return None
        status = HTTP_STATUS.search(" ".join(entry.message for entry in result.logs()))
        return f"it answers with HTTP status {status[1]}" if status else "it cannot be reached, or refuses the message"
