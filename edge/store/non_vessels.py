"""The things that operators have marked as not vessels: each one's camera, its place there, and a crop."""

import json
import sqlite3
from dataclasses import dataclass

from edge.core.events import timestamp
from edge.store.packing import StoredCrop

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class NonVessel:
    number: int  # never used again for another
    camera: str
    at: str
    box: Box


class NonVessels:
    """Lists give the latest first."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def add(self, camera: str, box: Box, crop: StoredCrop) -> None:
        query = "INSERT INTO non_vessels (camera, at, box, placement, jpeg) VALUES (?, ?, ?, ?, ?)"
        self._sql.execute(query, (camera, timestamp(), json.dumps(box), *crop))

    def remove(self, number: int) -> bool:
        """Returns whether there was one with this number."""
        return bool(self._sql.execute("DELETE FROM non_vessels WHERE number = ?", (number,)).rowcount)

    def of_camera(self, camera: str) -> list[NonVessel]:
        return self._select("camera = ?", camera, -1)

    def page(self, before: int, limit: int) -> list[NonVessel]:
        return self._select("number < ?", before, limit)

    def crop(self, number: int) -> StoredCrop | None:
        row = self._sql.execute("SELECT placement, jpeg FROM non_vessels WHERE number = ?", (number,)).fetchone()
        return StoredCrop(*row) if row else None

    def latest_crops(self, limit: int) -> list[StoredCrop]:
        rows = self._sql.execute("SELECT placement, jpeg FROM non_vessels ORDER BY number DESC LIMIT ?", (limit,))
        return [StoredCrop(*row) for row in rows]

    def passages_of(self, vessel_id: str, limit: int) -> list[tuple[str, str, Box]]:
        """The track id, camera and last box of the vessel's latest passages on this node."""
        query = """SELECT track_id, camera, json_extract(data, '$.box') FROM passages
                   WHERE vessel_id = ? AND node IS NULL ORDER BY last_at DESC LIMIT ?"""
        rows = self._sql.execute(query, (vessel_id, limit))
        return [(track_id, camera, tuple(json.loads(box))) for track_id, camera, box in rows]

    def _select(self, condition: str, value: object, limit: int) -> list[NonVessel]:
        query = f"SELECT number, camera, at, box FROM non_vessels WHERE {condition} ORDER BY number DESC LIMIT ?"
        rows = self._sql.execute(query, (value, limit))
        return [NonVessel(number, camera, at, tuple(json.loads(box))) for number, camera, at, box in rows]
