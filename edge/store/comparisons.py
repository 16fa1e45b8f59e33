"""The vessels that each passage was most like when it got its verdict, and which of them are still in doubt."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

# The candidates that no assertion has settled. A candidate is the vessel that has the compared track now.
# A passage that was not matched is settled as a whole, once its vessel has been joined with any of them.
_PRESENT_ID = """coalesce((SELECT vessel_id FROM tracks WHERE track_id = {0}.track_id),
                          (SELECT coalesce(merged_into, id) FROM vessels WHERE id = {0}.vessel_id))"""
_ALIKE = _PRESENT_ID.format("candidates")
_UNCONFIRMED = "tracks own ON own.track_id = comparisons.track_id AND NOT own.confirmed"
_IS_OPEN = f"""
    is_doubtful AND {_ALIKE} NOT NULL
    AND (own.verdict = 'matched' OR NOT EXISTS (
        SELECT 1 FROM candidates other
        WHERE other.comparison = comparisons.number AND other.is_doubtful
        AND {_PRESENT_ID.format("other")} = own.vessel_id
    )) AND NOT EXISTS (
        SELECT 1
        FROM json_each(coalesce((SELECT nullif(apart, '[]') FROM vessels WHERE id = own.vessel_id), own.denied))
        JOIN vessels denied ON denied.id = value
        WHERE coalesce(denied.merged_into, denied.id) = nullif({_ALIKE}, coalesce(own.vessel_id, ''))
    )
"""


@dataclass(frozen=True)
class StoredCandidate:
    vessel_id: str
    probability: float
    track_id: str  # of the vessel's most alike observation
    seen: list[float]  # how surely that shows each part of the hull, left to right
    faces_other_way: bool = False  # than the passage, so the console mirrors the picture


@dataclass(frozen=True)
class StoredComparison:
    number: int  # rises in the order in which they are stored
    track_id: str
    seen: list[float]  # how surely the passage's window shows each part of the hull
    candidates: list[StoredCandidate]  # the likeliest first


class Comparisons:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def keep(self, track_id: str, seen: list[float], candidates: Sequence[StoredCandidate], doubtful: int) -> None:
        """For the track's new observation. The first `doubtful` candidates are worth a question in the review."""
        query = "INSERT INTO comparisons (track_id, seen) VALUES (?, ?)"
        number = self._sql.execute(query, (track_id, json.dumps(seen))).lastrowid
        for rank, one in enumerate(candidates):
            described = one.vessel_id, one.probability, one.track_id, json.dumps(one.seen), one.faces_other_way
            self._sql.execute(
                "INSERT INTO candidates VALUES (?,?,?,?,?,?,?,?)", (number, rank, *described, rank < doubtful)
            )

    def get(self, track_id: str) -> StoredComparison | None:
        """With the ids that the candidates had then."""
        row = self._sql.execute("SELECT number, seen FROM comparisons WHERE track_id = ?", (track_id,)).fetchone()
        if not row:
            return None
        rows = self._sql.execute("SELECT * FROM candidates WHERE comparison = ? ORDER BY rank", (row["number"],))
        candidates = [_candidate(one, one["vessel_id"]) for one in rows]
        return StoredComparison(row["number"], track_id, json.loads(row["seen"]), candidates)

    def in_doubt(self, before: int, limit: int, track_id: str | None = None) -> list[StoredComparison]:
        """The latest first, each with only its open candidates, under their present ids."""
        which = "comparison = (SELECT number FROM comparisons WHERE track_id = ?)" if track_id else "comparison < ?"
        rows = self._sql.execute(
            f"""SELECT candidates.*, own.track_id AS own_track, comparisons.seen AS own_seen,
                       {_ALIKE} AS present_id
                FROM candidates INDEXED BY doubtful_candidates CROSS JOIN comparisons ON comparisons.number = comparison
                CROSS JOIN {_UNCONFIRMED} WHERE {_IS_OPEN} AND {which} ORDER BY comparison DESC""",
            (track_id or before,),
        )
        found: list[StoredComparison] = []
        for number, group in groupby(rows, lambda row: row["comparison"]):
            ranked = sorted(group, key=lambda row: row["rank"])
            distinct: dict[str, StoredCandidate] = {}
            for row in ranked:
                distinct.setdefault(row["present_id"], _candidate(row, row["present_id"]))
            seen = json.loads(ranked[0]["own_seen"])
            found.append(StoredComparison(number, ranked[0]["own_track"], seen, list(distinct.values())))
            if len(found) == limit:
                break
        rows.close()
        return found

    def possible_twins(self, vessel_ids: Iterable[str | None]) -> dict[str | None, list[str]]:
        """For each of them that was founded in doubt, the earlier vessels that it may be, the likeliest first."""
        query = f"""SELECT own.vessel_id, {_ALIKE} FROM tracks own CROSS JOIN comparisons USING (track_id)
                    CROSS JOIN candidates ON comparison = comparisons.number
                    WHERE own.vessel_id IN (SELECT value FROM json_each(?)) AND own.verdict = 'new'
                    AND NOT own.confirmed AND {_IS_OPEN} ORDER BY comparison, rank"""
        twins: dict[str | None, list[str]] = {}
        for vessel_id, other_id in self._sql.execute(query, (json.dumps(list(vessel_ids)),)):
            if other_id not in twins.setdefault(vessel_id, []):
                twins[vessel_id].append(other_id)
        return twins

    def count_in_doubt(self) -> int:
        """It reads every comparison."""
        query = f"""SELECT count(*) FROM comparisons CROSS JOIN {_UNCONFIRMED}
                    WHERE EXISTS (SELECT 1 FROM candidates WHERE comparison = comparisons.number AND {_IS_OPEN})"""
        return int(self._sql.execute(query).fetchone()[0])


def _candidate(row: sqlite3.Row, vessel_id: str) -> StoredCandidate:
    seen = json.loads(row["seen"])
    return StoredCandidate(vessel_id, row["probability"], row["track_id"], seen, bool(row["faces_other_way"]))
