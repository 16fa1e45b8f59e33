"""The alerts that passages have raised."""

import sqlite3
from dataclasses import dataclass

from edge.core.events import timestamp

_ALERTS = """
    SELECT alerts.number, kind, at, reason, track_id, camera, vessel_id, coalesce(name, ais_name, read_name),
           acknowledged_at, acknowledged_by, alerts.note
    FROM alerts JOIN passages USING (track_id) LEFT JOIN vessels ON id = vessel_id WHERE reason != ''
"""


@dataclass(frozen=True)
class Alert:
    number: int
    kind: str
    at: str
    reason: str
    track_id: str
    camera: str
    vessel_id: str | None
    name: str | None
    acknowledged_at: str | None
    acknowledged_by: str | None
    note: str  # given with the acknowledgement


class AlertTable:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def add(self, track_id: str, kind: str, reason: str) -> None:
        """Runs in the caller's transaction. An alert without a reason repeats another, and is not listed."""
        query = "INSERT INTO alerts (track_id, kind, at, reason) VALUES (?, ?, ?, ?)"
        self._sql.execute(query, (track_id, kind, timestamp(), reason))

    def get(self, number: int) -> Alert | None:
        row = self._sql.execute(f"{_ALERTS} AND alerts.number = ?", (number,)).fetchone()
        return Alert(*row) if row else None

    def page(self, before: int, limit: int, only_open: bool = False) -> list[Alert]:
        """The alerts with numbers below `before`, the latest first. An open alert has not been acknowledged."""
        condition = "acknowledged_at IS NULL" if only_open else "true"
        query = f"{_ALERTS} AND {condition} AND alerts.number < ? ORDER BY alerts.number DESC LIMIT ?"
        return [Alert(*row) for row in self._sql.execute(query, (before, limit))]

    def of_track(self, track_id: str) -> list[Alert]:
        return [Alert(*row) for row in self._sql.execute(f"{_ALERTS} AND track_id = ?", (track_id,))]

    def kinds_of(self, track_id: str) -> list[str]:
        """Also of those that only repeat another."""
        query = "SELECT kind FROM alerts WHERE track_id = ? ORDER BY kind"
        return [kind for (kind,) in self._sql.execute(query, (track_id,))]

    def count_of_vessel(self, vessel_id: str) -> int:
        query = "SELECT count(*) FROM passages JOIN alerts USING (track_id) WHERE vessel_id = ? AND reason != ''"
        return int(self._sql.execute(query, (vessel_id,)).fetchone()[0])

    def open_count(self) -> int:
        query = "SELECT count(*) FROM alerts WHERE reason != '' AND acknowledged_at IS NULL"
        return int(self._sql.execute(query).fetchone()[0])

    def acknowledge(self, number: int, by: str, note: str) -> None:
        query = "UPDATE alerts SET acknowledged_at = ?, acknowledged_by = ?, note = ? WHERE number = ?"
        self._sql.execute(query, (timestamp(), by, note, number))

    def was_raised(self, kind: str, track_id: str, vessel_id: str | None, mmsi: int | None, within_s: float) -> bool:
        """Whether this vessel or MMSI raised such an alert on the same camera, shortly before this track began."""
        rows = self._sql.execute(
            """SELECT 1 FROM passages own JOIN passages other USING (run, camera)
               JOIN alerts ON alerts.track_id = other.track_id
               WHERE own.track_id = ? AND kind = ? AND other.last_s > own.first_s - ?
               AND (other.vessel_id = ? OR other.mmsi = ?)""",
            (track_id, kind, within_s, vessel_id, mmsi),
        )
        return bool(rows.fetchall())
