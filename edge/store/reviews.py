"""What the review chooses its questions from, and what it remembers beside the answers, which are assertions."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import groupby

from edge.store.comparisons import StoredCandidate
from edge.store.metadata import read_metadata, write_metadata

_RECENT = """
    SELECT number, own.*, comparisons.seen AS own_seen,
           json_extract(passages.data, '$.no_id_reason') IN ('scrap', 'blurred', 'not_whole') AS is_poor,
           other.track_id AS other_track, other.vessel_id AS other_id, candidates.seen AS other_seen,
           candidates.probability AS other_probability
    FROM comparisons CROSS JOIN tracks own USING (track_id) CROSS JOIN passages USING (track_id)
    LEFT JOIN candidates ON comparison = number AND NOT own.confirmed
         AND candidates.track_id IN (SELECT track_id FROM observations)
         AND candidates.track_id NOT IN (SELECT track_id FROM undecidable)
    LEFT JOIN tracks other ON other.track_id = candidates.track_id
    WHERE number > (SELECT max(number) FROM comparisons) - ? AND own.track_id NOT IN (SELECT track_id FROM undecidable)
    ORDER BY number DESC, rank
"""


@dataclass(frozen=True)
class Decision:
    """A passage as it stands now, with the vessels that the models compared it with, under their present ids."""

    track_id: str
    clock: int
    enrolment_id: str | None
    vessel_id: str | None
    verdict: str | None
    probability: float
    confirmed: bool
    denied_ids: list[str]
    is_poor: bool  # its picture is a scrap, or blurred
    seen: list[float]
    candidates: list[StoredCandidate]


class Reviews:
    """Changes run in the caller's transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def recent_decisions(self, count: int) -> Iterator[Decision]:
        for _, group in groupby(self._sql.execute(_RECENT, (count,)).fetchall(), lambda row: row["number"]):
            rows = list(group)
            own = rows[0]
            yield Decision(
                **{name: own[name] for name in ("track_id", "clock", "enrolment_id", "vessel_id", "verdict")},
                probability=own["probability"],
                confirmed=bool(own["confirmed"]),
                denied_ids=json.loads(own["denied"] or "[]"),
                is_poor=bool(own["is_poor"]) and not own["vessel_id"],
                seen=json.loads(own["own_seen"]),
                candidates=[
                    StoredCandidate(one["other_id"], one["other_probability"], one["other_track"], seen)
                    for one in rows
                    if one["other_id"]
                    for seen in [json.loads(one["other_seen"])]
                ],
            )

    def passage_counts(self, vessel_ids: Iterable[str]) -> dict[str, int]:
        query = "SELECT * FROM passage_counts WHERE vessel_id IN (SELECT value FROM json_each(?))"
        return dict(self._sql.execute(query, (json.dumps(list(vessel_ids)),)).fetchall())

    def version(self) -> tuple[int, ...]:
        """It changes whenever the questions may have."""
        query = """SELECT (SELECT max(number) FROM assertions), (SELECT max(number) FROM comparisons),
                          (SELECT min(number) FROM comparisons), (SELECT count(*) FROM undecidable)"""
        return tuple(self._sql.execute(query).fetchone())

    def set_undecidable(self, track_ids: Iterable[str], is_undecidable: bool) -> None:
        adding = "INSERT OR IGNORE INTO undecidable SELECT track_id FROM observations WHERE track_id = ?"
        query = adding if is_undecidable else "DELETE FROM undecidable WHERE track_id = ?"
        self._sql.executemany(query, [(one,) for one in track_ids])

    def answered_on(self, day: date) -> int:
        is_that_day = read_metadata(self._sql, "review_day") == str(day)
        return int(read_metadata(self._sql, "review_answers")) if is_that_day else 0

    def count_answers(self, day: date, more: int) -> None:
        write_metadata(self._sql, review_day=str(day), review_answers=max(self.answered_on(day) + more, 0))
