"""Stores the stays at berths.

A stay has no vessel of its own. Its vessel is that of its passages, so it follows every merge, split and correction.
"""

import sqlite3
from dataclasses import dataclass
from uuid import uuid4

from edge.core.events import TrackData

# Subqueries on a row of `stays`.
_ITS_VISITS = "FROM visits JOIN passages USING (track_id) WHERE stay_id = stays.id"
_LAST_SEEN = "coalesce(visits.left_at, max(entered_at, last_at))"
STAY_LAST_SEEN_AT = f"(SELECT max({_LAST_SEEN}) {_ITS_VISITS})"
STAY_TRACK_ID = f"(SELECT track_id {_ITS_VISITS} ORDER BY {_LAST_SEEN} DESC, number DESC LIMIT 1)"
STAY_VESSEL_ID = f"(SELECT vessel_id {_ITS_VISITS} AND vessel_id IS NOT NULL ORDER BY number DESC LIMIT 1)"
STAY_IS_TRACKED = "EXISTS (SELECT 1 FROM visits WHERE stay_id = stays.id AND +visits.left_at IS NULL)"


@dataclass(frozen=True)
class Stay:
    id: str
    berth: str
    arrived_at: str
    arrival_seen: bool
    left_at: str | None
    departure_seen: bool
    last_seen_at: str
    is_tracked: bool  # one of its tracks is still in the berth
    vessel_id: str | None
    track: TrackData  # the track that was seen last, as it was last recorded


class Stays:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def begin(self, camera: str, berth: str, at: str, arrival_seen: bool) -> str:
        """Returns its id. The caller adds its first visit."""
        stay_id = str(uuid4())
        query = "INSERT INTO stays (id, camera, berth, arrived_at, arrival_seen) VALUES (?, ?, ?, ?, ?)"
        self._sql.execute(query, (stay_id, camera, berth, at, arrival_seen))
        return stay_id

    def end(self, stay_id: str, at: str, departure_seen: bool) -> None:
        query = "UPDATE stays SET left_at = max(?, arrived_at), departure_seen = ? WHERE id = ?"
        self._sql.execute(query, (at, departure_seen, stay_id))

    def reopen(self, stay_id: str) -> None:
        self._sql.execute("UPDATE stays SET left_at = NULL, departure_seen = 0 WHERE id = ?", (stay_id,))

    def get(self, stay_id: str) -> Stay | None:
        return next(iter(self._select("id = ?", stay_id)), None)

    def at_berth(self, camera: str, berth: str, left_since: str) -> list[Stay]:
        """The berth's open stays, and those that ended at or after `left_since`."""
        open_stays = self._select("stays.camera = ? AND berth = ? AND left_at IS NULL", camera, berth)
        return open_stays + self._select("stays.camera = ? AND berth = ? AND left_at >= ?", camera, berth, left_since)

    def untracked(self, camera: str) -> list[Stay]:
        """The camera's open stays whose tracks have all ended."""
        return self._select(f"+stays.camera = ? AND left_at IS NULL AND NOT {STAY_IS_TRACKED}", camera)

    def cameras_with_open_stays(self) -> set[str]:
        return {camera for (camera,) in self._sql.execute("SELECT +camera FROM stays WHERE left_at IS NULL")}

    def earlier_vessel(self, stay_id: str, track_id: str) -> str | None:
        """The vessel that the stay had before this track joined it."""
        query = """SELECT vessel_id FROM visits JOIN passages USING (track_id)
                   WHERE stay_id = ?1 AND vessel_id IS NOT NULL
                   AND number < (SELECT min(number) FROM visits WHERE stay_id = ?1 AND track_id = ?2)
                   ORDER BY number DESC LIMIT 1"""
        return next((one for (one,) in self._sql.execute(query, (stay_id, track_id)).fetchall()), None)

    def _select(self, condition: str, *values: str) -> list[Stay]:
        rows = self._sql.execute(
            f"""SELECT id, berth, arrived_at, arrival_seen, left_at, departure_seen,
                       {STAY_LAST_SEEN_AT} AS last_seen_at, {STAY_IS_TRACKED} AS is_tracked,
                       {STAY_VESSEL_ID} AS vessel_id, latest.data AS track
                FROM stays CROSS JOIN passages AS latest ON latest.track_id = {STAY_TRACK_ID} WHERE {condition}""",
            values,
        )
        return list(map(_stay, rows))


def _stay(row: sqlite3.Row) -> Stay:
    fields = dict(row)
    fields["track"] = TrackData.model_validate_json(row["track"])
    for name in ("arrival_seen", "departure_seen", "is_tracked"):
        fields[name] = bool(row[name])
    return Stay(**fields)
