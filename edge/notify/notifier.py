"""Delivers the stored alerts, on a thread and a connection for each destination."""

import logging
import sqlite3
import threading
import time
from collections import defaultdict
from contextlib import closing
from typing import Any

from edge.core.settings import Site
from edge.notify.destination import Destination, Failure
from edge.notify.message import alert_message
from edge.store.database import connect
from edge.store.notifications import Notifications, WaitingAlert, queue_names

log = logging.getLogger(__name__)

POLL_S = 0.5
FIRST_RETRY_S = 2
LONGEST_RETRY_S = 300
UNANSWERED_S = 60  # the first pause before an alert that may have arrived is sent again. Each is four times the last
LAST_TRY_S = 15  # the longest that a daemon which stops waits for a destination

# A notifier waits for the one that it replaces, which may be in the middle of a message.
_turns: defaultdict[object, threading.Lock] = defaultdict(threading.Lock)


class Notifier(threading.Thread):
    """A new alert is sent at once. Those that have failed take turns, after a pause that grows while none arrives.

    An alert is deleted only after the service has taken it. So a kill at that moment sends it twice.
    """

    def __init__(self, destination: Destination, queue: str, site: Site) -> None:
        super().__init__(name=f"notify {destination.name}", daemon=True)
        self.destination = destination
        self.finishing = threading.Event()
        self.is_retired = False  # another takes its place, so it does not try once more
        self.waiting = 0
        self._queue = queue
        self._site = site
        self._failure: Failure | None = None
        self._pause_s: float = 0
        self._failed_at_s = 0.0
        self._unanswered: dict[int, tuple[float, float]] = {}  # by alert: when it was sent, and its pause

    @property
    def problem(self) -> str | None:
        failure = self._failure
        return f"Alerts do not reach '{self.destination.name}': {failure}." if failure else None

    def run(self) -> None:
        with _turns[self._site.state, self._queue], closing(connect(self._site.state)) as connection:
            notifications = Notifications(connection)
            while not self.finishing.is_set():
                self._send_due(notifications)
                self.finishing.wait(POLL_S)
            self._pause_s = 0
            self._send_due(notifications)

    def _send_due(self, notifications: Notifications) -> None:
        try:
            while not self.is_retired and (waiting := self._next_due(notifications)):
                self.waiting = notifications.count(self._queue)
                self._send(waiting, notifications)
            if self.waiting:
                self.waiting = notifications.count(self._queue)
        except (OSError, sqlite3.OperationalError) as error:
            self._note(Failure(f"this machine's disk fails ({error})"))
            self.finishing.wait(LONGEST_RETRY_S)  # the last alert may have arrived, and could not be deleted
            return
        if self._failure and not self.waiting:
            log.info("No more alerts wait for '%s'", self.destination.name)
            self._failure = None

    def _next_due(self, notifications: Notifications) -> WaitingAlert | None:
        now_s = time.monotonic()
        resting = [number for number, (sent_s, pause_s) in self._unanswered.items() if now_s < sent_s + pause_s]
        return notifications.next_for(self._queue, now_s < self._failed_at_s + self._pause_s, resting)

    def _send(self, waiting: WaitingAlert, notifications: Notifications) -> None:
        message = alert_message(self._site.node, waiting.kind, waiting.alert, self._site.time_zone)
        delivered = set(waiting.delivered)
        if not (failure := self.destination.send(message, delivered)):
            notifications.delivered(waiting.number)
            self._pause_s = 0
            self._unanswered.clear()
            return
        if notifications.failed(waiting.number, delivered):
            log.warning("'%s' has long refused an alert that is no longer open. It is given up.", self.destination.name)
        self._note(failure)
        now_s = time.monotonic()
        if failure.is_unanswered:
            _, pause_s = self._unanswered.get(waiting.number, (0, UNANSWERED_S / 4))
            self._unanswered[waiting.number] = now_s, 4 * pause_s
        if waiting.attempts or not self._pause_s:
            has_progressed = delivered != waiting.delivered
            self._pause_s = (
                FIRST_RETRY_S if has_progressed else min(2 * self._pause_s or FIRST_RETRY_S, LONGEST_RETRY_S)
            )
            self._failed_at_s = now_s

    def _note(self, failure: Failure) -> None:
        if failure != self._failure:
            log.warning("Alerts do not reach '%s': %s. They wait on disk.", self.destination.name, failure)
        self._failure = failure


class Notifiers:
    """A notifier for each destination, so that one that is down delays no other."""

    def __init__(self, site: Site) -> None:
        """Checks the URLs, and starts nothing yet."""
        self._notifiers = [
            Notifier(Destination(settings), queue, site)
            for settings, queue in zip(site.notify, queue_names(site.notify), strict=True)
        ]

    def problems(self) -> list[str]:
        return [problem for notifier in self._notifiers if (problem := notifier.problem)]

    def described(self) -> list[dict[str, Any]]:
        """Without their URLs."""
        return [
            one.destination.settings.model_dump(exclude={"url"})
            | {"service": one.destination.service_name, "problem": one.problem}
            for one in self._notifiers
        ]

    def start(self) -> None:
        for notifier in self._notifiers:
            notifier.start()

    def retire(self) -> None:
        """It does not wait."""
        for notifier in self._notifiers:
            notifier.is_retired = True
            notifier.finishing.set()

    def finish(self) -> None:
        """Each tries once more."""
        for notifier in self._notifiers:
            notifier.finishing.set()
        deadline_s = time.monotonic() + LAST_TRY_S
        for notifier in self._notifiers:
            notifier.join(max(deadline_s - time.monotonic(), 0))
            if notifier.waiting:
                log.warning("%d alerts for '%s' wait for the next run.", notifier.waiting, notifier.destination.name)
