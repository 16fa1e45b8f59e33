"""Stores where passages went: their crossings of lines, their visits to zones, and where they lay still."""

import json
import sqlite3
from dataclasses import dataclass
from typing import NamedTuple

from edge.core.events import LineData, TrackData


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
        query = """SELECT 1 FROM passages CROSS JOIN crossings USING (track_id)
                   WHERE vessel_id = ?1 AND last_at >= ?2 AND at > ?2 AND at < ?3 LIMIT 1"""
        return bool(self._sql.execute(query, (vessel_id, since, until)).fetchall())


class AbandonedVisit(NamedTuple):
    zone: str
    entered_at: str
    track: TrackData  # as it was last recorded


class Visits:
    """An open visit has no time of its own for when it was last seen. That is its passage's `last_at`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def begin(self, track_id: str, camera: str, zone: str, at: str, stay_id: str | None = None) -> None:
        query = "INSERT INTO visits (track_id, camera, zone, entered_at, stay_id) VALUES (?, ?, ?, ?, ?)"
        self._sql.execute(query, (track_id, camera, zone, at, stay_id))

    def entered_at(self, track_id: str, zone: str) -> str | None:
        """When the passage's open visit to this zone began."""
        query = "SELECT entered_at FROM visits WHERE track_id = ? AND zone = ? AND +left_at IS NULL"
        return next((at for (at,) in self._sql.execute(query, (track_id, zone)).fetchall()), None)

    def end(self, track_id: str, zone: str, at: str) -> None:
        query = "UPDATE visits SET left_at = max(?, entered_at) WHERE track_id = ? AND zone = ? AND +left_at IS NULL"
        self._sql.execute(query, (at, track_id, zone))

    def withdraw(self, track_id: str, zone: str) -> None:
        """Delete the passage's open visit to this zone."""
        self._sql.execute("DELETE FROM visits WHERE track_id = ? AND zone = ? AND +left_at IS NULL", (track_id, zone))

    def end_abandoned(self) -> list[AbandonedVisit]:
        """End the visits that a killed daemon left open. Returns those that are not part of a stay, which goes on."""
        query = """SELECT track_id, zone, entered_at, max(entered_at, last_at), stay_id, data, vessel_id
                   FROM visits JOIN passages USING (track_id) WHERE left_at IS NULL"""
        abandoned = []
        for track_id, zone, entered_at, last_at, stay_id, data, vessel_id in self._sql.execute(query).fetchall():
            self.end(track_id, zone, last_at)
            track = TrackData.model_validate_json(data).model_copy(update={"vessel_id": vessel_id, "seen_at": last_at})
            if not stay_id:
                abandoned.append(AbandonedVisit(zone, entered_at, track))
        return abandoned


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
                   FROM moorings CROSS JOIN passages USING (track_id) WHERE moorings.camera = ? AND ended"""
        rows = self._sql.execute(query, (camera,))
        return [Mooring(track, vessel, json.loads(box), at, watched_s) for track, vessel, box, at, watched_s in rows]
