"""Alerts wait here for each destination, from the transaction that raised them until the service has taken them."""

import hashlib
import json
import logging
import sqlite3
from collections.abc import Collection, Sequence
from typing import NamedTuple

from edge.core.events import AlertData
from edge.core.settings import NotifySettings
from edge.store.database import transaction

log = logging.getLogger(__name__)

MOST_ATTEMPTS = 1000  # over three days, at the longest pause


class WaitingAlert(NamedTuple):
    number: int
    kind: str
    alert: AlertData
    attempts: int
    delivered: set[str]  # the URL's targets that have taken it


def queue_names(destinations: Sequence[NotifySettings]) -> list[str]:
    """What each one's alerts are stored under: its name, or else a digest of its URL, because positions change."""
    digests = _url_digests(destinations)
    return [digests[n] if one.name == str(n + 1) else one.name for n, one in enumerate(destinations)]


def _url_digests(destinations: Sequence[NotifySettings]) -> list[str]:
    """Slow and short, because a URL may hold a password. Entries with the same URL get different ones."""
    urls = [one.url.get_secret_value().encode() for one in destinations]
    salts = [f"notify {urls[:position].count(url)}".encode() for position, url in enumerate(urls)]
    return [
        "url-" + hashlib.scrypt(url, salt=salt, n=1 << 13, r=8, p=1, dklen=3).hex()
        for url, salt in zip(urls, salts, strict=True)
    ]


class Notifications:
    """URLs are secrets, and are never stored."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def set_destinations(self, destinations: Sequence[NotifySettings]) -> None:
        """What waits for a destination that is not among these stays, because the next run may have it again."""
        queues = queue_names(destinations)
        with transaction(self._sql):
            self._sql.execute("DELETE FROM destinations")
            for one, queue, digest in zip(destinations, queues, _url_digests(destinations), strict=True):
                row = queue, json.dumps(one.alerts), json.dumps(one.cameras)
                self._sql.execute("INSERT INTO destinations VALUES (?, ?, ?)", row)
                # It has been given a name since, or an earlier release has stored its alerts under its position.
                query = "UPDATE notifications SET destination = ?1 WHERE destination IN (?2, ?3) AND destination != ?1"
                self._sql.execute(query, (queue, one.name, one.name if digest in queues else digest))
        for queue, count in self._sql.execute("SELECT destination, count(*) FROM notifications GROUP BY destination"):
            if queue not in queues:
                cause = f"{count} alerts wait for a destination that is no longer under `notify`."
                log.warning("%s To send them, give an entry `name: %s`.", cause, queue)

    def drop_waiting(self, queue: str) -> None:
        with transaction(self._sql):
            self._sql.execute("DELETE FROM notifications WHERE destination = ?", (queue,))

    def add(self, kind: str, alert: AlertData) -> None:
        """Runs in the caller's transaction."""
        query = "INSERT INTO notifications (destination, track_id, kind, attempts, data) VALUES (?, ?, ?, 0, ?)"
        for queue, kinds, cameras in self._sql.execute("SELECT * FROM destinations").fetchall():
            if kind in json.loads(kinds) and alert.camera in (json.loads(cameras) or [alert.camera]):
                self._sql.execute(query, (queue, alert.track_id, kind, alert.model_dump_json()))

    def next_for(self, queue: str, only_untried: bool, skipped: Collection[int]) -> WaitingAlert | None:
        """The oldest of those that have failed least, so that one that is always refused does not block the rest."""
        row = self._sql.execute(
            """SELECT number, kind, data, attempts, delivered FROM notifications
               WHERE destination = ? AND attempts <= iif(?, 0, 1e18) AND number NOT IN (SELECT value FROM json_each(?))
               ORDER BY attempts, number LIMIT 1""",
            (queue, only_untried, json.dumps(list(skipped))),
        ).fetchone()
        if not row:
            return None
        number, kind, data, attempts, delivered = row
        return WaitingAlert(number, kind, AlertData.model_validate_json(data), attempts, set(json.loads(delivered)))

    def count(self, queue: str) -> int:
        query = "SELECT count(*) FROM notifications WHERE destination = ?"
        return int(self._sql.execute(query, (queue,)).fetchone()[0])

    def delivered(self, number: int) -> None:
        with transaction(self._sql):
            self._sql.execute("DELETE FROM notifications WHERE number = ?", (number,))

    def failed(self, number: int, delivered: set[str]) -> bool:
        """Count the attempt, and keep which targets need no further one. Returns whether the alert is given up.

        That happens only once it is no longer open. Otherwise one that is always refused would be a problem for ever.
        """
        with transaction(self._sql):
            query = "UPDATE notifications SET attempts = attempts + 1, delivered = ? WHERE number = ?"
            self._sql.execute(query, (json.dumps(sorted(delivered)), number))
            query = """DELETE FROM notifications AS own WHERE number = ? AND attempts >= ? AND NOT EXISTS (
                       SELECT 1 FROM alerts WHERE (track_id, kind) = (own.track_id, own.kind)
                       AND acknowledged_at IS NULL)"""
            return bool(self._sql.execute(query, (number, MOST_ATTEMPTS)).rowcount)
