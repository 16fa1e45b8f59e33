"""Alerts wait here for each destination, from the transaction that raised them until the service has taken them."""

import json
import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from edge.core.events import AlertData
from edge.core.settings import NotifySettings
from edge.store.database import transaction

MOST_WAITING = 1000  # for each destination; beyond that, the oldest are dropped
MOST_ATTEMPTS = 1000  # over three days, at the longest pause


class WaitingAlert(NamedTuple):
    number: int
    kind: str
    alert: AlertData


class Notifications:
    """Destinations are stored by name. Their URLs are secrets, and are never stored."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def set_destinations(self, destinations: Sequence[NotifySettings]) -> None:
        """What waits for a destination that is not among these stays, because the next run may have it again."""
        rows = [(one.name, json.dumps(one.alerts), json.dumps(one.cameras)) for one in destinations]
        with transaction(self._sql):
            self._sql.execute("DELETE FROM destinations")
            self._sql.executemany("INSERT INTO destinations VALUES (?, ?, ?)", rows)

    def add(self, kind: str, alert: AlertData) -> None:
        """Runs in the caller's transaction."""
        for name, kinds, cameras in self._sql.execute("SELECT * FROM destinations").fetchall():
            if kind in json.loads(kinds) and alert.camera in (json.loads(cameras) or [alert.camera]):
                row = name, alert.track_id, kind, alert.model_dump_json()
                query = "INSERT INTO notifications (destination, track_id, kind, attempts, data) VALUES (?, ?, ?, 0, ?)"
                self._sql.execute(query, row)
                self._sql.execute(
                    """DELETE FROM notifications WHERE number IN
                       (SELECT number FROM notifications WHERE destination = ?
                        ORDER BY number DESC LIMIT -1 OFFSET ?)""",
                    (name, MOST_WAITING),
                )

    def next_for(self, destination: str) -> WaitingAlert | None:
        """The oldest of those that have failed least, so that one that is always refused does not block the rest."""
        query = "SELECT number, kind, data FROM notifications WHERE destination = ? ORDER BY attempts, number LIMIT 1"
        row = self._sql.execute(query, (destination,)).fetchone()
        return WaitingAlert(row["number"], row["kind"], AlertData.model_validate_json(row["data"])) if row else None

    def count(self, destination: str) -> int:
        query = "SELECT count(*) FROM notifications WHERE destination = ?"
        return int(self._sql.execute(query, (destination,)).fetchone()[0])

    def delivered(self, number: int) -> None:
        with transaction(self._sql):
            self._sql.execute("DELETE FROM notifications WHERE number = ?", (number,))

    def failed(self, number: int) -> bool:
        """Count the attempt. Returns whether the alert has now been given up."""
        with transaction(self._sql):
            self._sql.execute("UPDATE notifications SET attempts = attempts + 1 WHERE number = ?", (number,))
            query = "DELETE FROM notifications WHERE number = ? AND attempts >= ?"
            return bool(self._sql.execute(query, (number, MOST_ATTEMPTS)).rowcount)
