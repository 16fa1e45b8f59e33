"""What was in view of which camera, and when."""

import json
import sqlite3
from collections.abc import Collection
from typing import Any
from uuid import uuid4

from edge.core.events import Previous, TrackData, timestamp
from edge.core.names import painted_key
from edge.text.reading import PREFIXES

MET_AMONG = 500  # of the rarer vessel's passages, the latest
MET_NEXT = 6  # of the other's, for each of those
OVERLAPPING_AMONG = 16  # of the passages of a vessel that end after one, only the next may have begun before its end
LONGEST_SEARCHED_S = 600  # a longer stay has too many snapshots to search for each vessel that passed it

# True if the passages `a` and `b`, of one run and one camera, are in one snapshot. Earlier releases stored only `file`.
SAME_SNAPSHOT = """a.first_s <= b.last_s AND b.first_s <= a.last_s AND (
                       a.first_s = a.last_s AND b.first_s = b.last_s
                       AND json_extract(a.data, '$.file') IS json_extract(b.data, '$.file')
                       OR EXISTS (SELECT 1 FROM json_each(a.data, '$.snapshots')
                                  WHERE coalesce(json_extract(value, '$.file'), '') IN (
                                      SELECT coalesce(json_extract(value, '$.file'), '')
                                      FROM json_each(b.data, '$.snapshots'))))"""
OVERLAP_S = "min(a.last_s, b.last_s) - max(a.first_s, b.first_s)"


class Passages:
    """Times in seconds are on the monotonic clock of one run of the daemon. They cannot be compared across runs."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection
        self._run = uuid4().hex

    def record(self, data: TrackData, first_s: float, last_s: float, ended: bool = False) -> None:
        """Insert or update what was seen of a passage."""
        self._sql.execute(
            """INSERT INTO passages (track_id, camera, run, first_s, last_s, first_at, last_at, ended, mmsi, data)
               VALUES (:track, :camera, :run, :first, :last, :seen, :seen, :ended, :mmsi, :data)
               ON CONFLICT DO UPDATE SET last_s = :last, ended = :ended, data = :data, mmsi = :mmsi,
                                         last_at = CASE WHEN last_s < :last THEN :seen ELSE last_at END""",
            {"track": data.track_id, "camera": data.camera, "data": data.model_dump_json(), "run": self._run}
            | {"first": first_s, "last": last_s, "seen": data.seen_at or timestamp(), "ended": ended}
            | {"mmsi": data.ais and data.ais.mmsi},
        )

    def note_seen(self, data: TrackData, last_s: float) -> None:
        """Update where and when an open passage was last seen."""
        self._sql.execute(
            "UPDATE passages SET last_s = ?1, last_at = ?2, data = ?3 WHERE track_id = ?4 AND last_s < ?1",
            (last_s, data.seen_at, data.model_dump_json(), data.track_id),
        )

    def count(self, data: TrackData, last_s: float) -> None:
        """Put an open passage into the register, whether or not it ever gets a verdict."""
        self.note_seen(data, last_s)
        self._sql.execute("UPDATE passages SET counted = 1 WHERE track_id = ? AND NOT counted", (data.track_id,))

    def uncount(self, track_id: str) -> None:
        self._sql.execute("UPDATE passages SET counted = 0 WHERE track_id = ? AND counted", (track_id,))

    def set_repeats(self, track_id: str, earlier_id: str | None) -> None:
        self._sql.execute("UPDATE passages SET repeats = ? WHERE track_id = ?", (earlier_id, track_id))

    def standing(self, track_id: str) -> tuple[str | None, Any, bool]:
        """Its vessel, its verdict, and whether an operator has placed or forgotten it."""
        query = "SELECT vessel_id, verdict, confirmed FROM passages WHERE track_id = ?"
        vessel_id, verdict, confirmed = self._sql.execute(query, (track_id,)).fetchone()
        return vessel_id, verdict, bool(confirmed)

    def has_ended(self, track_id: str) -> bool | None:
        """None if there is no such passage."""
        row = self._sql.execute("SELECT ended FROM passages WHERE track_id = ?", (track_id,)).fetchone()
        return bool(row[0]) if row else None

    def own_data(self, track_id: str) -> TrackData | None:
        """As it was last recorded, if the passage is this node's own."""
        row = self._sql.execute("SELECT data FROM passages WHERE track_id = ? AND node IS NULL", (track_id,)).fetchone()
        return TrackData.model_validate_json(row[0]) if row else None

    def end_abandoned(self) -> list[TrackData]:
        """End the passages that a killed daemon left open, and return them as they were last recorded."""
        query = "UPDATE passages SET ended = 1 WHERE NOT ended RETURNING data, vessel_id, last_at"
        return [
            TrackData.model_validate_json(data).model_copy(update={"vessel_id": vessel, "seen_at": last_at})
            for data, vessel, last_at in self._sql.execute(query).fetchall()
        ]

    def vessels_between(self, camera: str, since_s: float, until_s: float, except_track: str) -> set[str]:
        """The vessels that were in view of the camera at any time in this span."""
        rows = self._sql.execute(
            """SELECT vessel_id FROM passages
               WHERE run = ? AND camera = ? AND last_s > ? AND first_s < ? AND track_id != ?""",
            (self._run, camera, since_s, until_s, except_track),
        )
        return {vessel for (vessel,) in rows if vessel}

    def vessels_in_snapshot(self, track_id: str) -> set[str]:
        """The other vessels in the picture that this track comes from."""
        rows = self._sql.execute(
            f"""SELECT b.vessel_id FROM passages a JOIN passages b USING (run, camera)
                WHERE a.track_id = ? AND b.track_id != a.track_id AND {SAME_SNAPSHOT}""",
            (track_id,),
        )
        return {vessel for (vessel,) in rows if vessel}

    def pairs_in_view(self, track_ids: Collection[str], longer_than_s: float) -> list[tuple[str, str]]:
        """Those of these tracks that were in one snapshot, or in view of one camera together for longer than this."""
        query = f"""
            WITH given AS (SELECT value FROM json_each(:tracks))
            SELECT b.track_id, a.track_id FROM passages a CROSS JOIN passages b INDEXED BY passages_by_run
            ON a.run = b.run AND a.camera = b.camera AND b.last_s BETWEEN a.first_s AND a.last_s
            WHERE a.track_id IN given AND b.track_id IN given AND (b.last_s, b.rowid) < (a.last_s, a.rowid)
            AND ({OVERLAP_S} > :longer_s
                 OR max(a.last_s - a.first_s, b.last_s - b.first_s) <= {LONGEST_SEARCHED_S} AND {SAME_SNAPSHOT})"""
        rows = self._sql.execute(query, {"tracks": json.dumps(list(track_ids)), "longer_s": longer_than_s})
        return [(first, second) for first, second in rows]

    def seen_together(self, first: str, second: str, longer_than_s: float) -> bool:
        """Whether two vessels were in one snapshot, or in view of one camera together for longer than this."""
        first, second = sorted((first, second), key=self._passages_searched)
        condition = f"a.camera = b.camera AND ({OVERLAP_S} > :longer_s OR {SAME_SNAPSHOT})"
        return self._have_met(first, second, 0, condition, longer_s=longer_than_s)

    def seen_within(self, first: str, here: str, second: str, there: str, seconds: float) -> bool:
        """Whether `first` was at the camera `here` within this many seconds of `second` being at `there`."""
        if self._passages_searched(second) < self._passages_searched(first):
            first, here, second, there = second, there, first, here
        condition = f"a.camera = :here AND b.camera = :there AND {OVERLAP_S} > -:seconds"
        return self._have_met(first, second, seconds, condition, here=here, there=there)

    def _passages_searched(self, vessel_id: str) -> int:
        query = f"SELECT count(*) FROM (SELECT 1 FROM passages WHERE vessel_id = ? LIMIT {MET_AMONG})"
        return int(self._sql.execute(query, (vessel_id,)).fetchone()[0])

    def _have_met(self, first: str, second: str, seconds: float, condition: str, **values: object) -> bool:
        """Each of the first's latest passages is held against the second's next few, so give the rarer vessel first.

        Every pair would be millions for two regulars after some months, at each of their decisions.
        """
        query = f"""
            SELECT 1 FROM (SELECT * FROM passages WHERE vessel_id = :first ORDER BY last_at DESC LIMIT {MET_AMONG}) a
            CROSS JOIN passages b NOT INDEXED ON b.rowid IN (
                SELECT rowid FROM passages WHERE vessel_id = :second
                AND last_at >= strftime('%Y-%m-%dT%H:%M:%f', a.first_at, -:seconds || ' seconds')
                ORDER BY last_at LIMIT {MET_NEXT})
            WHERE a.run = b.run AND {condition} LIMIT 1"""
        return bool(
            self._sql.execute(query, {"first": first, "second": second, "seconds": seconds, **values}).fetchall()
        )

    def previous(self, vessel_id: str, except_track: str) -> Previous | None:
        """The vessel's latest other passage. Those that began later are skipped, because a snapshot may arrive late."""
        own_end = "coalesce((SELECT last_at FROM passages WHERE track_id = ?2), '~')"
        row = self._sql.execute(
            f"""SELECT camera, last_at FROM passages WHERE vessel_id = ?1 AND track_id != ?2 AND first_at <= {own_end}
                AND last_at <= coalesce((SELECT last_at FROM passages WHERE vessel_id = ?1 AND last_at > {own_end}
                                         ORDER BY last_at LIMIT 1 OFFSET {OVERLAPPING_AMONG}), '~')
                ORDER BY last_at DESC LIMIT 1""",
            (vessel_id, except_track),
        ).fetchone()
        return Previous(camera=row[0], time=row[1]) if row else None


def as_corrected(data: dict[str, Any], is_untied: bool, misread: str | None) -> dict[str, Any]:
    """The fields of a `TrackData`, with what operators have said about its AIS and its painted text."""
    right_texts = json.loads(misread or "{}")
    texts = []
    for line in data.get("texts", []):
        right = right_texts.get(painted_key(line["text"].removeprefix(PREFIXES.get(line["kind"], ""))))
        texts.append(line if right is None else line | {"text": right, "score": float(bool(right))})
    return data | {"texts": texts, "ais": None if is_untied else data.get("ais")}
