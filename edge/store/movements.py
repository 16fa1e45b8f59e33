"""Stores where passages went: their crossings of lines, their visits to zones, and where they lay still."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from edge.core.events import LineData, TrackData, seconds_between
from edge.core.local_time import Period


class Crossings:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def add(self, data: LineData) -> int:
        """Returns its number."""
        query = """INSERT INTO crossings (track_id, camera, line, direction, direction_name, at, vessel_id, is_sure)
                   SELECT ?1, ?2, ?3, ?4, ?5, ?6, vessel_id, EXISTS (SELECT 1 FROM sure_tracks WHERE track_id = ?1)
                   FROM passages WHERE track_id = ?1"""
        row = data.track_id, data.camera, data.area, data.direction, data.direction_name, data.seen_at
        return self._sql.execute(query, row).lastrowid or 0

    def like(self, data: LineData, period: Period) -> list[int]:
        """The numbers of the period's crossings of the same line in the same direction, the nearest in time first."""
        query = """SELECT number FROM crossings WHERE line = ? AND at BETWEEN ? AND ? AND camera = ? AND direction = ?
                   ORDER BY abs(julianday(at) - julianday(?))"""
        values = data.area, period.since, period.until, data.camera, data.direction, data.seen_at
        return [number for (number,) in self._sql.execute(query, values)]

    def times_of(self, vessel_id: str, period: Period) -> list[str]:
        """When the vessel crossed a line of any camera, strictly within the period."""
        query = """SELECT at FROM passages CROSS JOIN crossings USING (track_id)
                   WHERE passages.vessel_id = ?1 AND last_at >= ?2 AND at > ?2 AND at < ?3"""
        return [at for (at,) in self._sql.execute(query, (vessel_id, period.since, period.until))]


class AbandonedVisit(NamedTuple):
    zone: str
    entered_at: str
    track: TrackData  # as it was last recorded


class Visits:
    """An open visit has no time of its own for when it was last seen. That is its passage's `last_at`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def begin(self, entered: TrackData, zone: str, entry_seen: bool, resting_box: Sequence[float] | None = None) -> int:
        """A visit to a berth has a `resting_box`. Returns its number."""
        query = """INSERT INTO visits (track_id, camera, zone, entered_at, entry_seen, first_box, is_berth, resting_box)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?)"""
        row = entered.track_id, entered.camera, zone, entered.seen_at, entry_seen, json.dumps(entered.box)
        return (
            self._sql.execute(query, (*row, bool(resting_box), resting_box and json.dumps(resting_box))).lastrowid or 0
        )

    def set_resting_box(self, number: int, box: Sequence[float]) -> None:
        self._sql.execute("UPDATE visits SET resting_box = ? WHERE number = ?", (json.dumps(box), number))

    def end(self, number: int, left: TrackData, exit_seen: bool) -> str | None:
        """Returns when it began."""
        query = """UPDATE visits SET left_at = max(?, entered_at), exit_seen = ?, last_box = ? WHERE number = ?
                   RETURNING entered_at"""
        rows = self._sql.execute(query, (left.seen_at, exit_seen, json.dumps(left.box), number)).fetchall()
        return next((at for (at,) in rows), None)

    def withdraw_from_berth(self, number: int) -> None:
        """What lay there was no vessel."""
        self._sql.execute("UPDATE visits SET is_berth = 0 WHERE number = ?", (number,))

    def has_stay(self, number: int) -> bool:
        return bool(
            self._sql.execute("SELECT 1 FROM visits WHERE number = ? AND stay_id NOT NULL", (number,)).fetchall()
        )

    def track_at(self, number: int, at: str, is_entry: bool) -> TrackData:
        """The visit's track as it was last recorded, but with the place and the time of its entry or its end."""
        query = """SELECT data, iif(?, first_box, last_box) FROM visits JOIN passages USING (track_id)
                   WHERE number = ?"""
        data, box = self._sql.execute(query, (is_entry, number)).fetchone()
        track = TrackData.model_validate_json(data)
        stream_s = round(max(track.stream_s - seconds_between(at, track.seen_at or at), 0), 3)
        box = tuple(json.loads(box)) if box else track.box
        return track.model_copy(update={"box": box, "stream_s": stream_s, "seen_at": at})

    def end_abandoned(self) -> list[AbandonedVisit]:
        """End the visits that a killed daemon left open. Returns those that are not at a berth."""
        query = """SELECT number, zone, entered_at, max(entered_at, last_at), is_berth, data, vessel_id
                   FROM visits JOIN passages USING (track_id) WHERE left_at IS NULL"""
        abandoned = []
        for number, zone, entered_at, last_at, is_berth, data, vessel_id in self._sql.execute(query).fetchall():
            track = TrackData.model_validate_json(data).model_copy(update={"vessel_id": vessel_id, "seen_at": last_at})
            self.end(number, track, exit_seen=False)
            if not is_berth:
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
