"""Who was in view of which camera, and when."""

import sqlite3
from uuid import uuid4

from edge.core.events import Previous, TrackData, timestamp

# Passages a and b, of one run and one camera, come from the same single picture.
SAME_SNAPSHOT = """a.first_s = a.last_s AND b.last_s = a.last_s AND b.first_s = a.first_s
                   AND json_extract(a.data, '$.file') IS json_extract(b.data, '$.file')"""


class Passages:
    """Times in seconds are on the clock of one run, which never jumps. They mean nothing in another run."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql, self._run = connection, uuid4().hex

    def record(self, data: TrackData, verdict: str | None, first_s: float, last_s: float, ended: bool) -> None:
        """A track has no vessel yet when it is first recorded."""
        self._sql.execute(
            """INSERT INTO sightings (track_id, camera, run, first_s, last_s, first_at, last_at, ended, data)
               VALUES (:track, :camera, :run, :first, :last, :seen, :seen, :ended, :data)
               ON CONFLICT DO UPDATE SET vessel_id = :vessel, last_s = :last, ended = :ended, data = :data,
                                         verdict = :verdict, mmsi = :mmsi,
                                         last_at = CASE WHEN last_s < :last THEN :seen ELSE last_at END""",
            {"track": data.track_id, "vessel": data.vessel_id, "camera": data.camera, "data": data.model_dump_json()}
            | {"run": self._run, "first": first_s, "last": last_s, "seen": data.seen_at or timestamp(), "ended": ended}
            | {"verdict": verdict, "mmsi": data.ais and data.ais.mmsi},
        )

    def note_seen(self, data: TrackData, last_s: float) -> None:
        """Where and when an open track was last seen. What has been decided about it stays."""
        self._sql.execute(
            "UPDATE sightings SET last_s = ?1, last_at = ?2, data = ?3 WHERE track_id = ?4 AND last_s < ?1",
            (last_s, data.seen_at, data.model_dump_json(), data.track_id),
        )

    def identity(self, track_id: str) -> tuple[str | None, bool]:
        """Its vessel, and whether an operator has confirmed that."""
        query = "SELECT vessel_id, confirmed FROM sightings WHERE track_id = ?"
        vessel_id, confirmed = self._sql.execute(query, (track_id,)).fetchone()
        return vessel_id, bool(confirmed)

    def end_abandoned(self) -> list[TrackData]:
        """End the tracks that a killed daemon left open, and return them as they were last recorded."""
        query = "UPDATE sightings SET ended = 1 WHERE NOT ended RETURNING data, vessel_id, last_at"
        return [
            TrackData.model_validate_json(data).model_copy(update={"vessel_id": vessel, "seen_at": last_at})
            for data, vessel, last_at in self._sql.execute(query).fetchall()
        ]

    def vessels_between(self, camera: str, since_s: float, until_s: float, except_track: str) -> set[str]:
        rows = self._sql.execute(
            """SELECT vessel_id FROM sightings
               WHERE run = ? AND camera = ? AND last_s > ? AND first_s < ? AND track_id != ?""",
            (self._run, camera, since_s, until_s, except_track),
        )
        return {vessel for (vessel,) in rows if vessel}

    def vessels_in_snapshot(self, track_id: str) -> set[str]:
        """The other vessels in the picture that this track comes from."""
        rows = self._sql.execute(
            f"""SELECT b.vessel_id FROM sightings a JOIN sightings b USING (run, camera)
                WHERE a.track_id = ? AND b.track_id != a.track_id AND {SAME_SNAPSHOT}""",
            (track_id,),
        )
        return {vessel for (vessel,) in rows if vessel}

    def seen_together(self, first: str, second: str, longer_than_s: float) -> bool:
        """If so they are two vessels, however alike they look."""
        rows = self._sql.execute(
            f"""SELECT 1 FROM sightings a JOIN sightings b USING (run, camera) WHERE a.vessel_id = ? AND b.vessel_id = ?
                AND (min(a.last_s, b.last_s) - max(a.first_s, b.first_s) > ? OR {SAME_SNAPSHOT}) LIMIT 1""",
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
        """Not one that began later, which a snapshot that arrives late would otherwise be given."""
        row = self._sql.execute(
            """SELECT camera, last_at FROM sightings WHERE vessel_id = ?1 AND track_id != ?2
               AND first_at <= coalesce((SELECT last_at FROM sightings WHERE track_id = ?2), first_at)
               ORDER BY last_at DESC LIMIT 1""",
            (vessel_id, except_track),
        ).fetchone()
        return Previous(camera=row[0], time=row[1]) if row else None
