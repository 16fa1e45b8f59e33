"""Why each passage got its verdict: its window's crops, and the vessels that it was most like."""

import json
import sqlite3
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from edge.core.events import timestamp
from edge.store.metadata import read_metadata
from edge.store.packing import StoredCrop


@dataclass(frozen=True)
class StoredCandidate:
    """Stored as JSON, so the fields keep their names."""

    vessel_id: str
    probability: float
    track_id: str  # of the vessel's most similar view
    seen: list[float]  # how surely that view shows each part of the hull, left to right
    faces_other_way: bool = False  # than the passage, so the console mirrors the view


@dataclass(frozen=True)
class WaitingPassage:
    number: int  # of its evidence
    track_id: str
    verdict: str | None
    review_index: int
    candidates: list[StoredCandidate]


@dataclass(frozen=True)
class StoredEvidence:
    seen: list[float]  # how surely the passage's window shows each part of the hull
    candidates: list[StoredCandidate]  # the likeliest first
    review_index: int | None  # of the candidate that an operator should review, if any


class EvidenceTable:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def keep(self, track_id: str, evidence: StoredEvidence, crops: list[StoredCrop]) -> None:
        """Replaces the passage's earlier evidence."""
        self._sql.execute("DELETE FROM evidence WHERE track_id = ?", (track_id,))
        candidates = json.dumps([asdict(one) for one in evidence.candidates])
        row = track_id, timestamp(), json.dumps(evidence.seen), candidates, evidence.review_index
        self._sql.execute("INSERT INTO evidence VALUES (NULL, ?, ?, ?, ?, ?)", row)
        rows = ((track_id, position, *crop) for position, crop in enumerate(crops))
        self._sql.executemany("INSERT INTO evidence_crops VALUES (?, ?, ?, ?)", rows)

    def get(self, track_id: str) -> StoredEvidence | None:
        row = self._sql.execute("SELECT * FROM evidence WHERE track_id = ?", (track_id,)).fetchone()
        if not row:
            return None
        return StoredEvidence(json.loads(row["seen"]), parse_candidates(row["candidates"]), row["doubted"])

    def number(self, track_id: str) -> int:
        """Numbers rise in the order in which evidence is stored."""
        return int(self._sql.execute("SELECT number FROM evidence WHERE track_id = ?", (track_id,)).fetchone()[0])

    def crops(self, track_id: str) -> list[StoredCrop]:
        query = "SELECT placement, jpeg FROM evidence_crops WHERE track_id = ? ORDER BY position"
        return [StoredCrop(*row) for row in self._sql.execute(query, (track_id,))]

    def any_track_of(self, vessel_id: str) -> str | None:
        """One of the vessel's passages whose evidence is still kept."""
        query = "SELECT track_id FROM sightings JOIN evidence USING (track_id) WHERE vessel_id = ? LIMIT 1"
        row = self._sql.execute(query, (vessel_id,)).fetchone()
        return row["track_id"] if row else None

    def candidates_since(self, vessel_id: str, since: str) -> dict[str, list[StoredCandidate]]:
        """By track id, the candidates of the vessel's passages that were decided after `since`, oldest first."""
        query = """SELECT track_id, candidates FROM sightings JOIN evidence USING (track_id)
                   WHERE vessel_id = ? AND at > ? ORDER BY number"""
        rows = self._sql.execute(query, (vessel_id, since))
        return {track_id: parse_candidates(candidates) for track_id, candidates in rows}

    def review_count(self) -> int:
        """How many passages wait for review."""
        return int(read_metadata(self._sql, "doubts"))

    def review_index(self, track_id: str) -> int | None:
        row = self._sql.execute("SELECT doubted FROM evidence WHERE track_id = ?", (track_id,)).fetchone()
        return row["doubted"] if row else None

    def set_review(self, track_id: str, index: int | None) -> None:
        """Ask an operator about the candidate with this index. None takes the passage out of the review."""
        self._sql.execute("UPDATE evidence SET doubted = ? WHERE track_id = ?", (index, track_id))

    def latest_for_review(self, before: int) -> tuple[int, str] | None:
        """The evidence number and track id of the latest passage that waits for review, below the number `before`."""
        query = """SELECT number, track_id FROM evidence WHERE doubted IS NOT NULL AND number < ?
                   ORDER BY number DESC LIMIT 1"""
        row = self._sql.execute(query, (before,)).fetchone()
        return (row["number"], row["track_id"]) if row else None

    def waiting(self, before: int, limit: int) -> list[WaitingPassage]:
        """The passages that wait for review, below the number `before`, the latest first."""
        query = """SELECT number, track_id, verdict, doubted, candidates FROM evidence JOIN sightings USING (track_id)
                   WHERE doubted IS NOT NULL AND number < ? ORDER BY number DESC LIMIT ?"""
        return [
            WaitingPassage(number, track_id, verdict, index, parse_candidates(candidates))
            for number, track_id, verdict, index, candidates in self._sql.execute(query, (before, limit))
        ]

    def reviews_of(self, first_id: str, second_id: str) -> dict[str, int]:
        """By track id, the review index of each passage of these two vessels that waits for review."""
        query = """SELECT track_id, doubted FROM sightings JOIN evidence USING (track_id)
                   WHERE vessel_id IN (?, ?) AND doubted NOT NULL"""
        return dict(self._sql.execute(query, (first_id, second_id)).fetchall())

    def restore_reviews(self, reviews: Mapping[str, int]) -> None:
        """Put back what `reviews_of` returned, except for passages that an operator has confirmed since."""
        query = """UPDATE evidence SET doubted = ?2
                   WHERE track_id = ?1 AND NOT (SELECT confirmed FROM sightings WHERE track_id = ?1)
                   AND ?2 < json_array_length(candidates)"""
        self._sql.executemany(query, reviews.items())


def parse_candidates(stored: str) -> list[StoredCandidate]:
    return [StoredCandidate(**one) for one in json.loads(stored)]
