"""What each passage or photograph looked like: its crops, their embeddings, and the patches of its painted text.

Changes run in the caller's transaction.
"""

import json
import sqlite3
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from edge.core.events import timestamp
from edge.core.pictures import Floats
from edge.reid.known import Observed
from edge.store.database import transaction
from edge.store.packing import StoredCrop, StoredEmbedding, pack_embedding, unpack_crops, unpack_embedding

if TYPE_CHECKING:  # it loads the back ends, which most commands do not need
    from edge.reid.embedder import Embedder

VIEWS_CHOSEN_FROM = 64  # of one vessel's observations, the latest
EMBEDDED_AT_ONCE = 16  # in one transaction


class Observations:
    """Two models' embeddings cannot be compared, so an `Observed` is returned only if `model_id` has embedded it."""

    def __init__(self, connection: sqlite3.Connection, model_id: str, most_views: int) -> None:
        self._sql = connection
        self._model_id = model_id
        self._most_views = most_views

    def keep(
        self, track_id: str, crops: Sequence[StoredCrop], embedding: StoredEmbedding | None, at: str | None = None
    ) -> None:
        """Replaces the track's earlier window."""
        self.delete(track_id)
        size = sum(len(crop.jpeg) for crop in crops) + (len(embedding.arrays) if embedding else 0)
        query = "INSERT INTO observations (track_id, at, bytes) VALUES (?, ?, ?)"
        self._sql.execute(query, (track_id, at or timestamp(), size))
        rows = ((track_id, position, *crop) for position, crop in enumerate(crops))
        self._sql.executemany("INSERT INTO crops VALUES (?, ?, ?, ?)", rows)
        if embedding:
            self._add_embedding(track_id, embedding)

    def delete(self, track_id: str) -> None:
        self._sql.execute("DELETE FROM observations WHERE track_id = ?", (track_id,))

    def crops(self, track_id: str) -> list[StoredCrop]:
        query = "SELECT placement, jpeg FROM crops WHERE track_id = ? ORDER BY position"
        return [StoredCrop(*row) for row in self._sql.execute(query, (track_id,))]

    def keep_patches(self, track_id: str, jpegs: Sequence[bytes]) -> None:
        """Replaces the earlier ones. A track without an observation keeps none."""
        self._sql.execute("DELETE FROM text_patches WHERE track_id = ?", (track_id,))
        query = "INSERT INTO text_patches SELECT track_id, ?, ? FROM observations WHERE track_id = ?"
        self._sql.executemany(query, [(position, jpeg, track_id) for position, jpeg in enumerate(jpegs)])

    def patch(self, track_id: str, position: int) -> bytes | None:
        query = "SELECT jpeg FROM text_patches WHERE track_id = ? AND position = ?"
        row = self._sql.execute(query, (track_id, position)).fetchone()
        return bytes(row[0]) if row else None

    def get(self, track_id: str) -> Observed | None:
        query = """SELECT vessel_id, enrolment_id, arrays FROM embeddings LEFT JOIN tracks USING (track_id)
                   WHERE track_id = ? AND model_id = ?"""
        if not (row := self._sql.execute(query, (track_id, self._model_id)).fetchone()):
            return None
        return Observed(track_id, row["vessel_id"], unpack_embedding(row["arrays"]), row["enrolment_id"])

    def search_keys(self, track_ids: Sequence[str]) -> dict[str, Floats]:
        query = "SELECT search_key FROM embeddings WHERE track_id = ? AND model_id = ?"
        found = ((one, key) for one in track_ids for (key,) in self._sql.execute(query, (one, self._model_id)))
        return {one: np.frombuffer(key, "<f2").astype(np.float32) for one, key in found}

    def of_vessel(self, vessel_id: str, limit: int, condition: str = "true") -> list[str]:
        """The track ids, the latest first."""
        query = f"""SELECT track_id FROM tracks CROSS JOIN observations USING (track_id)
                    WHERE vessel_id = ? AND {condition} ORDER BY clock DESC LIMIT ?"""
        return [track_id for (track_id,) in self._sql.execute(query, (vessel_id, limit))]

    def views(self, vessel_id: str) -> list[str]:
        """The few most diverse of the tracks that are surely this vessel, the oldest first."""
        track_ids = self.of_vessel(vessel_id, VIEWS_CHOSEN_FROM, "is_view") or self.of_vessel(vessel_id, 1)
        return self._most_diverse(track_ids[::-1])

    def expire(self, track_id: str) -> list[str]:
        """Delete it, unless its id needs it as a view. Returns the tracks whose observations were deleted.

        Each id keeps its own views, also a former one, since its merge may be undone.
        """
        siblings = self._sql.execute(
            """SELECT other.track_id, other.is_view, is_lasting FROM tracks own JOIN tracks other USING (enrolment_id)
               JOIN observations ON observations.track_id = other.track_id
               WHERE own.track_id = ?1 AND own.vessel_id NOT NULL AND (is_lasting OR other.track_id = ?1)
               ORDER BY other.clock""",
            (track_id,),
        ).fetchall()
        views = [one for one, is_view, _ in siblings if is_view] or [one for one, *_ in siblings[:1]]
        kept = self._most_diverse(views)
        if track_id in kept:
            self._sql.execute("UPDATE observations SET is_lasting = 1 WHERE track_id = ?", (track_id,))
            self._sql.execute("DELETE FROM comparisons WHERE track_id = ?", (track_id,))
        deleted = sorted({track_id, *(one for one, *_ in siblings)}.difference(kept))
        for one in deleted:
            self.delete(one)
        return deleted

    def to_embed(self, model_id: str, after: int = 0, limit: int = -1) -> dict[int, str]:
        """By the observation's number, the tracks that this model has not embedded."""
        query = """SELECT number, track_id FROM observations WHERE number > ? AND NOT EXISTS
                   (SELECT 1 FROM embeddings WHERE track_id = observations.track_id AND model_id = ?)
                   ORDER BY number LIMIT ?"""
        return dict(self._sql.execute(query, (after, model_id, limit)).fetchall())

    def views_to_embed(self, model_id: str) -> list[str]:
        """Those of `to_embed` without which a vessel would not be recognised."""
        query = """SELECT track_id FROM (
                       SELECT track_id, row_number() OVER (PARTITION BY vessel_id ORDER BY is_view DESC, clock) AS place
                       FROM observations JOIN tracks USING (track_id) WHERE vessel_id IN (
                           SELECT vessel_id FROM tracks WHERE track_id IN (SELECT value FROM json_each(?1)))
                   ) WHERE place <= ?2 AND track_id IN (SELECT value FROM json_each(?1))"""
        track_ids = json.dumps(list(self.to_embed(model_id).values()))
        return [one for (one,) in self._sql.execute(query, (track_ids, self._most_views))]

    def last_number(self) -> int:
        return int(self._sql.execute("SELECT coalesce(max(number), 0) FROM observations").fetchone()[0])

    def embed(self, embedder: "Embedder", track_ids: Sequence[str]) -> None:
        """From their crops. It has a transaction of its own, which it begins only after the slow part."""
        windows = {one: crops for one in track_ids if (crops := self.crops(one))}
        embedded = {one: embedder.embed(unpack_crops(crops)) for one, crops in windows.items()}
        with transaction(self._sql):
            for track_id, embedding in embedded.items():
                if self.crops(track_id) == windows[track_id]:  # it may have been replaced or deleted meanwhile
                    self._add_embedding(track_id, pack_embedding(embedder.model_id, embedding))

    def _add_embedding(self, track_id: str, embedding: StoredEmbedding) -> None:
        """One other model's embedding stays, so that switching to it is quick."""
        query = "REPLACE INTO embeddings (track_id, model_id, search_key, arrays) VALUES (?, ?, ?, ?)"
        self._sql.execute(query, (track_id, *embedding))
        self._sql.execute(
            """DELETE FROM embeddings WHERE number IN (SELECT number FROM embeddings WHERE track_id = ?
               ORDER BY model_id = ? DESC, number DESC LIMIT -1 OFFSET 2)""",
            (track_id, self._model_id),
        )

    def _most_diverse(self, track_ids: list[str]) -> list[str]:
        """While there are too many, drop the later of the two most similar. The first always stays."""
        if len(track_ids) <= self._most_views:
            return track_ids
        keys = self.search_keys(track_ids)
        compared = list(keys)
        vectors = np.array(list(keys.values()), ndmin=2)
        similarity = np.where(np.tri(len(vectors), k=-1, dtype=bool), vectors @ vectors.T, -np.inf)
        while len(compared) > self._most_views:
            later = int(similarity.max(1).argmax())
            similarity = np.delete(np.delete(similarity, later, 0), later, 1)
            del compared[later]
        without_key = [one for one in track_ids if one not in keys][: self._most_views - len(compared)]
        return [one for one in track_ids if one in compared or one in without_key]


def in_batches(track_ids: Sequence[str]) -> list[Sequence[str]]:
    return [track_ids[first : first + EMBEDDED_AT_ONCE] for first in range(0, len(track_ids), EMBEDDED_AT_ONCE)]
