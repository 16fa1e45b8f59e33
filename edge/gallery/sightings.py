"""Who was in view of which camera, and when."""

import sqlite3
from uuid import uuid4

from edge.publish.events import Previous, TrackData, timestamp


class Sightings:
    """Times in seconds are on the clock of one run, which never jumps. They mean nothing in another run."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql, self._run = connection, uuid4().hex

    def record(self, data: TrackData, verdict: str | None, first_s: float, last_s: float, ended: bool) -> None:
        """A track has no vessel yet when it is first recorded."""
        self._sql.execute(
            """INSERT INTO sightings (track_id, camera, run, first_s, last_s, first_at, last_at, ended, data)
               VALUES (:track, :camera, :run, :first, :last, :now, :now, :ended, :data)
               ON CONFLICT DO UPDATE SET vessel_id = :vessel, last_s = :last, ended = :ended, data = :data,
                                         verdict = :verdict, mmsi = :mmsi,
                                         last_at = CASE WHEN last_s < :last THEN :now ELSE last_at END""",
            {"track": data.track_id, "vessel": data.vessel_id, "camera": data.camera, "data": data.model_dump_json()}
            | {"run": self._run, "first": first_s, "last": last_s, "now": timestamp(), "ended": ended}
            | {"verdict": verdict, "mmsi": data.ais and data.ais.mmsi},
        )

    def identity(self, track_id: str) -> tuple[str | None, bool]:
        """Its vessel, and whether an operator has confirmed that."""
        query = "SELECT vessel_id, confirmed FROM sightings WHERE track_id = ?"
        vessel_id, confirmed = self._sql.execute(query, (track_id,)).fetchone()
        return vessel_id, bool(confirmed)

    def end_abandoned(self) -> list[TrackData]:
        """End the tracks that a killed daemon left open, and return them as they were last recorded."""
        rows = self._sql.execute("UPDATE sightings SET ended = 1 WHERE NOT ended RETURNING data, vessel_id").fetchall()
        return [TrackData.model_validate_json(data).model_copy(update={"vessel_id": vessel}) for data, vessel in rows]

    def vessels_since(self, camera: str, since_s: float, except_track: str) -> set[str]:
        rows = self._sql.execute(
            "SELECT vessel_id FROM sightings WHERE run = ? AND camera = ? AND last_s > ? AND track_id != ?",
            (self._run, camera, since_s, except_track),
        )
        return {vessel for (vessel,) in rows if vessel}

    def seen_together(self, first: str, second: str, longer_than_s: float) -> bool:
        """If so they are two vessels, however alike they look."""
        rows = self._sql.execute(
            """SELECT 1 FROM sightings a JOIN sightings b USING (run, camera) WHERE a.vessel_id = ? AND b.vessel_id = ?
               AND min(a.last_s, b.last_s) - max(a.first_s, b.first_s) > ? LIMIT 1""",
            (first, second, longer_than_s),
        )
        return bool(rows.fetchall())

    def seen_within(self, first: str, here: str, second: str, there: str, seconds: float) -> bool:
        rows = self._sql.execute(
            """SELECT 1 FROM sightings a JOIN sightings b USING (run)
               WHERE a.vessel_id = ? AND a.camera = ? AND b.vessel_id = ? AND b.camera = ?
               AND max(a.first_s, b.first_s) - min(a.last_s, b.last_s) < ? LIMIT 1""",
            (first, here, second, there, seconds),
        )
        return bool(rows.fetchall())

    def previous(self, vessel_id: str, except_track: str) -> Previous | None:
        row = self._sql.execute(
            "SELECT camera, last_at FROM sightings WHERE vessel_id = ? AND track_id != ? ORDER BY last_at DESC LIMIT 1",
            (vessel_id, except_track),
        ).fetchone()
        return Previous(camera=row[0], time=row[1]) if row else None
