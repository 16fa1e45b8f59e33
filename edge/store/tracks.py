"""What has been derived about each passage and photograph. Changes run in the caller's transaction."""

import json
import sqlite3
from dataclasses import astuple, dataclass, fields
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # it loads SciPy, which most commands do not need
    from edge.reid.verdict import Verdict

HEARD_COUNTED = 50
READ_COUNTED = 12  # the latest, so a vessel that is repainted gets its new name in time


@dataclass(frozen=True)
class Track:
    track_id: str
    clock: int = 0  # of the first assertion about it
    enrolment_id: str | None = None  # the id that it was given, which may have been merged since
    vessel_id: str | None = None  # the present id
    verdict: "Verdict | None" = None
    probability: float = 0
    confirmed: bool = False  # an operator has placed or forgotten it, so the daemon leaves it alone
    is_view: bool = False  # it is surely its vessel, which may therefore be recognised by it
    album: str | None = None  # the name that a photograph's folder gave
    denied: str | None = None  # JSON: the ids that an operator has said it is not
    heard: str | None = None  # JSON: the value of its `sends` assertion
    is_untied: bool = False  # an operator has said that the MMSI was not this vessel's
    readings: str | None = None  # as `pack_readings` writes them
    misread: str | None = None  # JSON: the right text, by the key that was read

    @property
    def denied_ids(self) -> list[str]:
        return list(json.loads(self.denied or "[]"))


_COLUMNS = [field.name for field in fields(Track)]
_COPY_TO_PASSAGES = """UPDATE passages SET (vessel_id, verdict, confirmed) =
                       (SELECT vessel_id, verdict, confirmed FROM tracks WHERE track_id = passages.track_id)"""


class Tracks:
    """Lists give the latest first."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def get(self, track_id: str) -> Track | None:
        return next(iter(self._select("track_id = ?1", track_id)), None)

    def save(self, track: Track) -> None:
        self._sql.execute(f"REPLACE INTO tracks VALUES ({', '.join('?' * len(_COLUMNS))})", astuple(track))
        self._sql.execute(f"{_COPY_TO_PASSAGES} WHERE track_id = ?", (track.track_id,))

    def delete(self, track_id: str) -> None:
        self._sql.execute("DELETE FROM tracks WHERE track_id = ?", (track_id,))

    def regroup(self, enrolment_id: str, vessel_id: str) -> None:
        """The tracks that were given the first id now have the second."""
        self._sql.execute("UPDATE tracks SET vessel_id = ? WHERE enrolment_id = ?", (vessel_id, enrolment_id))
        query = f"{_COPY_TO_PASSAGES} WHERE track_id IN (SELECT track_id FROM tracks WHERE enrolment_id = ?)"
        self._sql.execute(query, (enrolment_id,))

    def enrolled_as(self, enrolment_id: str, limit: int = -1) -> list[str]:
        query = "SELECT track_id FROM tracks WHERE enrolment_id = ? LIMIT ?"
        return [one for (one,) in self._sql.execute(query, (enrolment_id, limit))]

    def of_vessel(self, vessel_id: str, limit: int = -1) -> list[Track]:
        return self._latest("true", vessel_id, limit)

    def shown(self, vessel_id: str) -> list[str]:
        """The ids of the vessel's tracks that still have a passage or a picture, the oldest first."""
        query = """SELECT track_id FROM tracks WHERE vessel_id = ?
                   AND (track_id IN (SELECT track_id FROM passages) OR track_id IN (SELECT track_id FROM observations))
                   ORDER BY clock, track_id"""
        return [one for (one,) in self._sql.execute(query, (vessel_id,))]

    def heard(self, vessel_id: str, limit: int = HEARD_COUNTED) -> dict[str, dict]:
        """By track id, what the vessel's latest passages have sent by AIS."""
        return {one.track_id: json.loads(str(one.heard)) for one in self._latest("heard NOT NULL", vessel_id, limit)}

    def read(self, vessel_id: str, vouched: int) -> list[Track]:
        """The latest with painted text, and the latest of those that a person has corrected or vouched for."""
        latest = self._latest("readings NOT NULL", vessel_id, READ_COUNTED)
        if len(latest) == READ_COUNTED:
            for condition in ("misread NOT NULL", f"(confirmed OR clock < {vouched:d})"):
                latest += self._latest(f"readings NOT NULL AND {condition}", vessel_id, 2 * READ_COUNTED)
        return sorted(set(latest), key=lambda one: (one.clock, one.track_id), reverse=True)

    def _latest(self, condition: str, vessel_id: str, limit: int) -> list[Track]:
        return self._select(
            f"vessel_id = ?1 AND {condition} ORDER BY clock DESC, track_id DESC LIMIT {limit}", vessel_id
        )

    def _select(self, condition: str, value: str) -> list[Track]:
        return [Track(*row) for row in self._sql.execute(f"SELECT * FROM tracks WHERE {condition}", (value,))]
