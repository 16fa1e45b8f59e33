"""Stores the crossings of lines."""

import sqlite3

from edge.core.events import LineData


class Crossings:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def add(self, data: LineData) -> None:
        self._sql.execute(
            "INSERT INTO crossings (track_id, camera, line, direction, direction_name, at) VALUES (?, ?, ?, ?, ?, ?)",
            (data.track_id, data.camera, data.area, data.direction, data.direction_name, data.seen_at),
        )

    def any_between(self, vessel_id: str, since: str, until: str) -> bool:
        """Whether the vessel crossed a line of any camera in this span."""
        query = """SELECT 1 FROM sightings CROSS JOIN crossings USING (track_id)
                   WHERE vessel_id = ?1 AND last_at >= ?2 AND at > ?2 AND at < ?3 LIMIT 1"""
        return bool(self._sql.execute(query, (vessel_id, since, until)).fetchall())
