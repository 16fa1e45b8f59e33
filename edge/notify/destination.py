"""One place that notifications go to."""

import hashlib
import logging
import re
import time
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import apprise

from edge.core.errors import HullprintError
from edge.core.settings import NotifySettings
from edge.notify.markup import as_plain_text
from edge.notify.message import Message

log = logging.getLogger(__name__)

ANSWER_S = 60  # apprise's own limit is 4 s. A service that answers later has taken the message, and gets it again
TIMEOUT_S = 300  # for all of a URL's targets together
HTTP_STATUS = re.compile(r"error=([1-5]\d\d)(\d\d)?\b")  # ntfy adds two digits of its own

for _library in ("apprise", "urllib3"):  # their messages quote URLs
    logging.getLogger(_library).propagate = False
    logging.getLogger(_library).addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Failure:
    reason: str
    is_unanswered: bool = False  # so the message may have arrived

    def __str__(self) -> str:
        return self.reason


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
        url = settings.url.get_secret_value()
        if not self._apprise.add(url) or len(self._apprise) != 1:
            cause = f"The URL of the notification '{self.name}' is not one URL that apprise can use"
            raise HullprintError(cause, "See docs/console.md, and give each URL as an entry of its own.")
        self._service: Any = self._apprise[0]
        self.service_name = str(self._service.service_name)
        if not re.search("[?&]rto=", url):
            self._service.socket_read_timeout = ANSWER_S
        if self._service.service_name == "E-Mail" and not re.search("[?&]cto=", url):
            # SMTP has one limit for connecting and for answers. Just below ANSWER_S, a dead link is tried again soon.
            self._service.socket_connect_timeout = ANSWER_S - 5
        self._has_refused_picture = False

    def send(self, message: Message, delivered: set[str] | None = None) -> Failure | None:
        """Returns None if all of the URL's targets have taken the message. One that refuses the picture gets the text.

        `delivered` holds the targets that have it from an earlier attempt. Those that take it now are added.
        """
        self._track_targets(set() if delivered is None else delivered)
        message = as_plain_text(message, self._service)
        if not (message.jpeg and self.settings.picture):
            return self._notify(replace(message, jpeg=None))
        failure = self._notify(message)
        if failure and not failure.is_unanswered and not (failure := self._notify(replace(message, jpeg=None))):
            if not self._has_refused_picture:
                log.warning("'%s' has refused a picture, and was sent the text alone", self.name)
            self._has_refused_picture = True
        return failure

    def _notify(self, message: Message) -> Failure | None:
        began_s = time.monotonic()
        with TemporaryDirectory(prefix="hullprint-") as folder:  # some services' plugins take only a real file
            picture = Path(folder, "vessel.jpg")
            picture.write_bytes(message.jpeg or b"")
            result = self._apprise.notify(
                message.body,
                message.title,
                apprise.NotifyType.WARNING,
                body_format=apprise.NotifyFormat.TEXT,
                attach=str(picture) if message.jpeg else None,
                timeout=TIMEOUT_S,
            )
        if result:
            return None
        is_unanswered = time.monotonic() - began_s >= self._service.socket_read_timeout
        if status := HTTP_STATUS.search(" ".join(entry.message for entry in result.logs())):
            return Failure(f"it answers with HTTP status {status[1]}", is_unanswered)
        reason = "it does not answer" if is_unanswered else "it cannot be reached, or refuses the message"
        return Failure(reason, is_unanswered)

    def _track_targets(self, delivered: set[str]) -> None:
        """apprise's plugins ask before each target whether it has the message. apprise forgets that after one call."""

        def digest(key: Any, per_message: bool = False) -> str:
            """A target, such as a topic, may be a secret."""
            return hashlib.sha256(repr(self._service._slot(key, per_message)).encode()).hexdigest()[:12]

        self._service.is_delivered = lambda *key, **options: digest(*key, **options) in delivered
        self._service.mark_delivered = lambda *key, **options: delivered.add(digest(*key, **options))
