"""Stores each passage's visits to zones."""

import sqlite3
from typing import NamedTuple

from edge.core.events import TrackData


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
                   FROM visits JOIN sightings USING (track_id) WHERE left_at IS NULL"""
        abandoned = []
        for track_id, zone, entered_at, last_at, stay_id, data, vessel_id in self._sql.execute(query).fetchall():
            self.end(track_id, zone, last_at)
            track = TrackData.model_validate_json(data).model_copy(update={"vessel_id": vessel_id, "seen_at": last_at})
            if not stay_id:
                abandoned.append(AbandonedVisit(zone, entered_at, track))
        return abandoned
