"""Delivers the stored alerts, on a thread and a connection for each destination."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from edge.core.settings import Site
from edge.notify.destination import Destination, alert_message
from edge.store.database import connect
from edge.store.notifications import Notifications

log = logging.getLogger(__name__)

POLL_S = 0.5
FIRST_RETRY_S = 2
LONGEST_RETRY_S = 300
LAST_TRY_S = 15  # the longest that a daemon which stops waits for a destination


class Notifier(threading.Thread):
    """An alert is deleted only after the service has taken it. So a kill at that moment sends it twice."""

    def __init__(self, destination: Destination, site: Site) -> None:
        super().__init__(name=f"notify {destination.name}", daemon=True)
        self.destination = destination
        self._site = site
        self.finishing = threading.Event()
        self._failure: str | None = None
        self.waiting = 0

    @property
    def problem(self) -> str | None:
        return self._failure and f"Alerts do not reach '{self.destination.name}': {self._failure}."

    def run(self) -> None:
        with closing(connect(self._site.state)) as connection:
            notifications = Notifications(connection)
            pause_s: float = FIRST_RETRY_S
            while True:
                is_last_try = self.finishing.is_set()
                is_done = self._send_all(notifications)
                if is_last_try:
                    return
                self.finishing.wait(POLL_S if is_done else pause_s)
                pause_s = FIRST_RETRY_S if is_done else min(2 * pause_s, LONGEST_RETRY_S)

    def _send_all(self, notifications: Notifications) -> bool:
        """Returns whether nothing is left. It stops at the first failure."""
        name = self.destination.name
        while waiting := notifications.next_for(name):
            self.waiting = notifications.count(name)
            message = alert_message(self._site.node, waiting.kind, waiting.alert, self._site.time_zone)
            if failure := self.destination.send(message):
                if failure != self._failure:
                    log.warning("Alerts do not reach '%s': %s. They wait on disk.", name, failure)
                self._failure = failure
                if notifications.failed(waiting.number):
                    log.warning("An alert for '%s' is given up after many failed attempts", name)
                return False
            notifications.delivered(waiting.number)
        if self._failure:
            log.info("No more alerts wait for '%s'", name)
        self._failure = None
        self.waiting = 0
        return True


class Notifiers:
    """A notifier for each destination, so that one that is down delays no other."""

    def __init__(self, site: Site) -> None:
        """Checks the URLs, and starts nothing yet."""
        self._notifiers = [Notifier(Destination(settings), site) for settings in site.notify]

    def problems(self) -> list[str]:
        return [problem for notifier in self._notifiers if (problem := notifier.problem)]

    @contextmanager
    def running(self) -> Iterator[None]:
        """At the end of the block, each tries once more."""
        for notifier in self._notifiers:
            notifier.start()
        try:
            yield
        finally:
            for notifier in self._notifiers:
                notifier.finishing.set()
            deadline_s = time.monotonic() + LAST_TRY_S
            for notifier in self._notifiers:
                notifier.join(max(deadline_s - time.monotonic(), 0))
                if notifier.waiting:
                    log.warning(
                        "%d alerts for '%s' wait for the next run.", notifier.waiting, notifier.destination.name
                    )
