"""One place that notifications go to. Its URL is a secret, so nothing that apprise says is passed on."""

import logging
import re

import apprise
from apprise.attachment.memory import AttachMemory

from edge.core.errors import HullprintError
from edge.core.settings import NotifySettings
from edge.notify.message import Message

TIMEOUT_S = 60
HTTP_STATUS = re.compile(r"error=([1-5]\d\d)\b")

for _library in ("apprise", "urllib3"):  # their messages quote URLs
    logging.getLogger(_library).propagate = False
    logging.getLogger(_library).addHandler(logging.NullHandler())


class Destination:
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
