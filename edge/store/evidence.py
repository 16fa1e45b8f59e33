"""Why each track got its verdict: its window, and the vessels that it was most like."""

import json
import sqlite3
from dataclasses import asdict, dataclass

from edge.core.events import timestamp
from edge.store.packing import StoredCrop


@dataclass(frozen=True)
class Likeness:
    vessel_id: str
    probability: float
    track_id: str  # of the vessel's view that was most alike
    seen: list[float]  # how surely that view shows each part of the hull, left to right


@dataclass(frozen=True)
class Case:
    seen: list[float]
    candidates: list[Likeness]  # likeliest first
    doubted: int | None  # the place of the candidate that an operator should look at


class Evidence:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def keep(self, track_id: str, case: Case, crops: list[StoredCrop]) -> None:
        self._sql.execute("DELETE FROM evidence WHERE track_id = ?", (track_id,))
        candidates = json.dumps([asdict(one) for one in case.candidates])
        row = track_id, timestamp(), json.dumps(case.seen), candidates, case.doubted
        self._sql.execute("INSERT INTO evidence VALUES (NULL, ?, ?, ?, ?, ?)", row)
        rows = ((track_id, position, *crop) for position, crop in enumerate(crops))
        self._sql.executemany("INSERT INTO evidence_crops VALUES (?, ?, ?, ?)", rows)

    def case(self, track_id: str) -> Case | None:
        row = self._sql.execute("SELECT * FROM evidence WHERE track_id = ?", (track_id,)).fetchone()
        if not row:
            return None
        return Case(json.loads(row["seen"]), [Likeness(**one) for one in json.loads(row["candidates"])], row["doubted"])

    def crops(self, track_id: str) -> list[StoredCrop]:
        query = "SELECT placement, jpeg FROM evidence_crops WHERE track_id = ? ORDER BY position"
        return [StoredCrop(*row) for row in self._sql.execute(query, (track_id,))]

    def doubt(self, track_id: str, place: int | None) -> None:
        self._sql.execute("UPDATE evidence SET doubted = ? WHERE track_id = ?", (place, track_id))
