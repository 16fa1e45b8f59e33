"""Which vessel was in view of which camera, and when."""

import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from uuid import uuid4

from edge.core.events import Previous, TrackData, Transmission, timestamp

# The columns that a shared gallery also has.
SHARED_COLUMNS = (
    "track_id, vessel_id, node, camera, run, first_s, last_s, first_at, last_at, verdict, confirmed, mmsi, data,"
    " readings"
)

# True if the passages `a` and `b`, of one run and one camera, come from the same snapshot.
SAME_SNAPSHOT = """a.first_s = a.last_s AND b.last_s = a.last_s AND b.first_s = a.first_s
                   AND json_extract(a.data, '$.file') IS json_extract(b.data, '$.file')"""


class Assignment(NamedTuple):
    """What has been decided about a passage."""

    vessel_id: str | None
    verdict: str | None
    confirmed: bool  # by an operator


class Passages:
    """Times in seconds are on the monotonic clock of one run of the daemon. They cannot be compared across runs."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection
        self._run = uuid4().hex

    def record(self, data: TrackData, verdict: str | None, first_s: float, last_s: float, ended: bool) -> None:
        """Insert or update a passage. The insert stores no vessel, because a new passage has none yet."""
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
        """Update where and when an open passage was last seen, without changing its assignment."""
        self._sql.execute(
            "UPDATE sightings SET last_s = ?1, last_at = ?2, data = ?3 WHERE track_id = ?4 AND last_s < ?1",
            (last_s, data.seen_at, data.model_dump_json(), data.track_id),
        )

    def count(self, data: TrackData, last_s: float) -> None:
        """Put an open passage into the register, whether or not it ever gets a verdict."""
        self.note_seen(data, last_s)
        self._sql.execute("UPDATE sightings SET counted = 1 WHERE track_id = ? AND NOT counted", (data.track_id,))

    def uncount(self, track_id: str) -> None:
        self._sql.execute("UPDATE sightings SET counted = 0 WHERE track_id = ? AND counted", (track_id,))

    def set_data(self, data: TrackData) -> None:
        self._sql.execute("UPDATE sightings SET data = ? WHERE track_id = ?", (data.model_dump_json(), data.track_id))

    def identity(self, track_id: str) -> tuple[str | None, bool]:
        """The passage's vessel id, and whether an operator has confirmed that."""
        query = "SELECT vessel_id, confirmed FROM sightings WHERE track_id = ?"
        vessel_id, confirmed = self._sql.execute(query, (track_id,)).fetchone()
        return vessel_id, bool(confirmed)

    def assignment(self, track_id: str) -> Assignment | None:
        """None if there is no such passage."""
        query = "SELECT vessel_id, verdict, confirmed FROM sightings WHERE track_id = ?"
        row = self._sql.execute(query, (track_id,)).fetchone()
        return Assignment(row["vessel_id"], row["verdict"], bool(row["confirmed"])) if row else None

    def has_ended(self, track_id: str) -> bool:
        return bool(self._sql.execute("SELECT 1 FROM sightings WHERE track_id = ? AND ended", (track_id,)).fetchall())

    def assign(self, track_id: str, assignment: Assignment) -> TrackData | None:
        """Returns the data of the passage's last event, if the passage is this node's own."""
        rows = self._sql.execute(
            "UPDATE sightings SET vessel_id = ?, verdict = ?, confirmed = ? WHERE track_id = ? RETURNING data, node",
            (*assignment, track_id),
        ).fetchall()
        return next((TrackData.model_validate_json(data) for data, node in rows if node is None), None)

    def set_verdict(self, track_id: str, verdict: str, confirmed: bool) -> None:
        query = "UPDATE sightings SET verdict = ?, confirmed = ? WHERE track_id = ?"
        self._sql.execute(query, (verdict, confirmed, track_id))

    def confirm(self, track_id: str) -> None:
        self._sql.execute("UPDATE sightings SET confirmed = 1 WHERE track_id = ?", (track_id,))

    def last_transmission(self, vessel_id: str) -> Transmission | None:
        """The AIS data of the vessel's latest passage that has an MMSI."""
        query = "SELECT data FROM sightings WHERE vessel_id = ? AND mmsi IS NOT NULL ORDER BY last_at DESC LIMIT 1"
        row = self._sql.execute(query, (vessel_id,)).fetchone()
        return TrackData.model_validate_json(row["data"]).ais if row else None

    def remove_mmsi(self, vessel_id: str, mmsi: int) -> None:
        """Delete the AIS data from those of the vessel's passages that have this MMSI."""
        query = """UPDATE sightings SET mmsi = NULL, data = json_set(data, '$.ais', NULL)
                   WHERE vessel_id = ? AND mmsi = ?"""
        self._sql.execute(query, (vessel_id, mmsi))

    def add_shared(self, vessel_id: str, rows: Iterable[Sequence[Any]]) -> None:
        """Store a vessel's passages from a shared gallery, as rows of `SHARED_COLUMNS`.

        This node's own passages stay as they are. No passage that is already stored changes its vessel.
        """
        placeholders = ", ".join("?" * len(SHARED_COLUMNS.split(",")))
        self._sql.executemany(
            f"""INSERT INTO sightings ({SHARED_COLUMNS}, ended) VALUES ({placeholders}, 1) ON CONFLICT DO UPDATE
                SET last_s = excluded.last_s, last_at = excluded.last_at, mmsi = excluded.mmsi, data = excluded.data,
                    readings = excluded.readings
                WHERE node IS NOT NULL""",
            [(track_id, vessel_id, *rest) for track_id, _, *rest in rows],
        )

    def end_abandoned(self) -> list[TrackData]:
        """End the passages that a killed daemon left open, and return them as they were last recorded."""
        query = "UPDATE sightings SET ended = 1 WHERE NOT ended RETURNING data, vessel_id, last_at"
        return [
            TrackData.model_validate_json(data).model_copy(update={"vessel_id": vessel, "seen_at": last_at})
            for data, vessel, last_at in self._sql.execute(query).fetchall()
        ]

    def vessels_between(self, camera: str, since_s: float, until_s: float, except_track: str) -> set[str]:
        """The vessels that were in view of the camera at any time in this span."""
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
        """Whether two vessels were in one snapshot, or in view of one camera together for longer than this."""
        rows = self._sql.execute(
            f"""SELECT 1 FROM sightings a JOIN sightings b USING (run, camera) WHERE a.vessel_id = ? AND b.vessel_id = ?
                AND (min(a.last_s, b.last_s) - max(a.first_s, b.first_s) > ? OR {SAME_SNAPSHOT}) LIMIT 1""",
            (first, second, longer_than_s),
        )
        return bool(rows.fetchall())

    def seen_within(self, first: str, here: str, second: str, there: str, seconds: float) -> bool:
        """Whether `first` was at the camera `here` within this many seconds of `second` being at `there`."""
        rows = self._sql.execute(
            """SELECT 1 FROM sightings a JOIN sightings b USING (run)
               WHERE a.vessel_id = ? AND a.camera = ? AND b.vessel_id = ? AND b.camera = ?
               AND max(a.first_s, b.first_s) - min(a.last_s, b.last_s) < ? LIMIT 1""",
            (first, here, second, there, seconds),
        )
        return bool(rows.fetchall())

    def previous(self, vessel_id: str, except_track: str) -> Previous | None:
        """The vessel's latest other passage. Those that began later are skipped, because a snapshot may arrive late."""
        row = self._sql.execute(
            """SELECT camera, last_at FROM sightings WHERE vessel_id = ?1 AND track_id != ?2
               AND first_at <= coalesce((SELECT last_at FROM sightings WHERE track_id = ?2), first_at)
               ORDER BY last_at DESC LIMIT 1""",
            (vessel_id, except_track),
        ).fetchone()
        return Previous(camera=row[0], time=row[1]) if row else None
