"""The alerts that passages have raised."""

import sqlite3

from edge.core.events import timestamp


class AlertTable:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def add(self, track_id: str, kind: str, reason: str) -> None:
        """Runs in the caller's transaction. An alert without a reason repeats another, and is not listed."""
        self._sql.execute("INSERT INTO alerts VALUES (NULL, ?, ?, ?, ?)", (track_id, kind, timestamp(), reason))

    def was_raised(self, kind: str, track_id: str, vessel_id: str | None, mmsi: int | None, within_s: float) -> bool:
        """Whether this vessel or MMSI raised such an alert on the same camera, shortly before this track began."""
        rows = self._sql.execute(
            """SELECT 1 FROM sightings own JOIN sightings other USING (run, camera)
               JOIN alerts ON alerts.track_id = other.track_id
               WHERE own.track_id = ? AND kind = ? AND other.last_s > own.first_s - ?
               AND (other.vessel_id = ? OR other.mmsi = ?)""",
            (track_id, kind, within_s, vessel_id, mmsi),
        )
        return bool(rows.fetchall())
