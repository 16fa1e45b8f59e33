"""The text that was read on passages, its patches, and the index that finds vessels by their texts."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import lru_cache

from edge.text.reading import Place, Reading

VESSELS_FOR_A_KEY = 6  # a key that more vessels have says nothing anyway


class Staleness(IntEnum):
    """What has to be done again for a vessel. Each step includes those with lower numbers. The numbers are stored."""

    INDEX = 0
    NAME = 1
    COMBINE = 2


def pack_readings(readings: Sequence[Reading]) -> str | None:
    """`key` is there for the shared gallery's index."""
    records = [
        {"key": one.key, "text": one.text, "slots": one.slots, "kind": one.kind, "place": one.place, "count": one.count}
        for one in readings
    ]
    return json.dumps(records, separators=(",", ":")) if records else None


@lru_cache(maxsize=1024)
def unpack_readings(packed: str | None) -> tuple[Reading, ...]:
    return tuple(
        Reading(one["text"], tuple(one["slots"]), one["kind"], one["place"] and Place(*one["place"]), one["count"])
        for one in json.loads(packed or "[]")
    )


class Texts:
    """Changes run in the caller's transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def keep(self, track_id: str, readings: Sequence[Reading], jpegs: Sequence[bytes]) -> None:
        """Replaces what was read on the passage before."""
        self._sql.execute("UPDATE sightings SET readings = ? WHERE track_id = ?", (pack_readings(readings), track_id))
        self._sql.execute("DELETE FROM text_patches WHERE track_id = ?", (track_id,))
        rows = [(track_id, position, jpeg) for position, jpeg in enumerate(jpegs)]
        self._sql.executemany("INSERT INTO text_patches VALUES (NULL, ?, ?, ?)", rows)

    def patch(self, track_id: str, position: int) -> bytes | None:
        query = "SELECT jpeg FROM text_patches WHERE track_id = ? AND position = ?"
        row = self._sql.execute(query, (track_id, position)).fetchone()
        return bytes(row[0]) if row else None

    def has_patches(self, track_id: str) -> bool:
        return bool(self._sql.execute("SELECT 1 FROM text_patches WHERE track_id = ?", (track_id,)).fetchall())

    def delete_patches_without_evidence(self, limit: int) -> None:
        """Patches expire with their passage's other pictures. Only the oldest `limit` are looked at."""
        self._sql.execute(
            """DELETE FROM text_patches WHERE number IN (SELECT number FROM text_patches ORDER BY number LIMIT ?)
               AND NOT EXISTS (SELECT 1 FROM evidence WHERE track_id = text_patches.track_id)
               AND (SELECT ended FROM sightings WHERE track_id = text_patches.track_id)""",
            (limit,),
        )

    def of_passages(self, vessel_id: str, limit: int) -> dict[str, tuple[Reading, ...]]:
        """By track id, for those of the vessel's passages that have text. The latest come first."""
        query = """SELECT track_id, readings FROM sightings INDEXED BY read_passages
                   WHERE vessel_id = ? AND readings IS NOT NULL ORDER BY last_at DESC, rowid DESC LIMIT ?"""
        return {track_id: unpack_readings(packed) for track_id, packed in self._sql.execute(query, (vessel_id, limit))}

    def index(self, vessel_id: str, keys: Iterable[str]) -> None:
        self._sql.execute("DELETE FROM text_keys WHERE vessel_id = ?", (vessel_id,))
        self._sql.executemany("INSERT OR IGNORE INTO text_keys VALUES (?, ?)", [(key, vessel_id) for key in keys])

    def vessels_with(self, keys: Iterable[str]) -> list[str]:
        """For each key, the vessels that were enrolled first. Ids are random, and so must not decide the order."""
        query = """SELECT id FROM text_keys JOIN vessels ON id = vessel_id WHERE key = ? AND merged_into IS NULL
                   ORDER BY number LIMIT ?"""
        rows = (row for key in keys for row in self._sql.execute(query, (key, VESSELS_FOR_A_KEY)))
        return list(dict.fromkeys(vessel_id for (vessel_id,) in rows))

    def mark_stale(self, vessel_id: str, step: Staleness) -> None:
        self._sql.execute("INSERT INTO stale_texts VALUES (NULL, ?, ?)", (vessel_id, int(step)))

    def next_stale(self) -> tuple[str, Staleness] | None:
        """The latest comes first, so that a long backlog does not delay a vessel that is in view."""
        query = """SELECT vessel_id, max(step) FROM stale_texts
                   WHERE vessel_id = (SELECT vessel_id FROM stale_texts ORDER BY number DESC LIMIT 1)"""
        vessel_id, step = self._sql.execute(query).fetchone()
        return (vessel_id, Staleness(step)) if vessel_id else None

    def mark_fresh(self, vessel_id: str) -> None:
        self._sql.execute("DELETE FROM stale_texts WHERE vessel_id = ?", (vessel_id,))
