"""The identified passages whose vessel lay still when it was last seen."""

import json
import sqlite3
from dataclasses import dataclass


@dataclass(frozen=True)
class Mooring:
    track_id: str
    vessel_id: str | None
    box: list[float]
    last_at: str
    watched_s: float  # the length of its passage


class Moorings:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def add(self, track_id: str, camera: str) -> None:
        self._sql.execute("INSERT OR IGNORE INTO moorings VALUES (?, ?)", (track_id, camera))

    def remove(self, track_id: str) -> None:
        self._sql.execute("DELETE FROM moorings WHERE track_id = ?", (track_id,))

    def ended(self, camera: str) -> list[Mooring]:
        """Those whose track has ended, although nobody saw the vessel leave."""
        query = """SELECT track_id, vessel_id, json_extract(data, '$.box'), last_at, last_s - first_s
                   FROM moorings CROSS JOIN sightings USING (track_id) WHERE moorings.camera = ? AND ended"""
        rows = self._sql.execute(query, (camera,))
        return [Mooring(track, vessel, json.loads(box), at, watched_s) for track, vessel, box, at, watched_s in rows]
