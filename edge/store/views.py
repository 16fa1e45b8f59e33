"""What each vessel looks like: a few diverse views. A view is one track's window of crops, with its embedding."""

import sqlite3
from collections.abc import Iterable
from uuid import uuid4

import numpy as np

from edge.reid.embeddings import Embeddings
from edge.reid.matcher import View
from edge.store.packing import StoredCrop, StoredEmbedding, unpack_embedding
from edge.store.saved_views import SavedViews


class Views:
    """Two models' embeddings cannot be compared, so a `View` is returned only if `model_id` has embedded it.

    A view's stamp is a random id that tells it from earlier and later views of the same track.
    """

    def __init__(self, connection: sqlite3.Connection, model_id: str, most_views: int) -> None:
        self._sql = connection
        self._model_id = model_id
        self._most_views = most_views
        self.saved = SavedViews(connection)

    def get(self, view_id: int) -> View | None:
        return next(iter(self._where("id", view_id)), None)

    def of_vessel(self, vessel_id: str) -> list[View]:
        return self._where("vessel_id", vessel_id)

    def of_track(self, track_id: str) -> View | None:
        return next(iter(self._where("track_id", track_id)), None)

    def stamps(self, vessel_id: str) -> dict[str, str]:
        """By track id, the stamp of each of the vessel's views, whichever model has embedded it."""
        query = "SELECT track_id, stamp FROM views WHERE vessel_id = ?"
        return dict(self._sql.execute(query, (vessel_id,)).fetchall())

    def crops(self, track_id: str) -> list[StoredCrop]:
        query = "SELECT placement, jpeg FROM crops JOIN views ON id = view_id WHERE track_id = ? ORDER BY position"
        return [StoredCrop(*row) for row in self._sql.execute(query, (track_id,))]

    def keep(self, vessel_id: str, track_id: str, embedding: StoredEmbedding, crops: list[StoredCrop]) -> None:
        """Store a new view, and then prune the vessel's views."""
        self.put(vessel_id, track_id, embedding, crops, uuid4().hex)
        self.prune(vessel_id)

    def put(
        self, vessel_id: str, track_id: str, embedding: StoredEmbedding, crops: list[StoredCrop], stamp: str
    ) -> None:
        """Store a view without pruning. A track has at most one view, so this replaces its earlier one."""
        self.withdraw(track_id)
        view_id = self._sql.execute(
            "INSERT INTO views (vessel_id, track_id, model_id, search_key, description, stamp) VALUES (?,?,?,?,?,?)",
            (vessel_id, track_id, *embedding, stamp),
        ).lastrowid
        rows = ((view_id, position, *crop) for position, crop in enumerate(crops))
        self._sql.executemany("INSERT INTO crops VALUES (?,?,?,?)", rows)

    def move(self, track_id: str, vessel_id: str) -> None:
        """Give a track's view to a vessel. This queues the view for syncing, even if the vessel has it already."""
        self._sql.execute("UPDATE views SET vessel_id = ? WHERE track_id = ?", (vessel_id, track_id))

    def claim(self, track_ids: Iterable[str], vessel_id: str) -> None:
        """Give a vessel those of these tracks' views that other vessels have."""
        query = "UPDATE views SET vessel_id = ?1 WHERE track_id = ?2 AND vessel_id != ?1"
        self._sql.executemany(query, [(vessel_id, one) for one in track_ids])

    def withdraw(self, track_id: str) -> None:
        """Delete a track's view. A copy is saved if an undo may need it."""
        self.saved.save_if_reserved(track_id)
        self._sql.execute("DELETE FROM views WHERE track_id = ?", (track_id,))

    def prune(self, vessel_id: str) -> None:
        """While there are too many views, delete the later of the two most similar. The first view always stays."""
        views = self.of_vessel(vessel_id)
        while len(views) > self._most_views:
            keys = Embeddings.joined([view.embedding for view in views]).search_keys()
            similarity = np.where(np.tri(len(views), k=-1, dtype=bool), keys @ keys.T, -np.inf)
            self.withdraw(views.pop(int(similarity.max(1).argmax())).track_id)

    def _where(self, column: str, value: object) -> list[View]:
        rows = self._sql.execute(  # the unary plus stops SQLite from using the index on model_id
            f"SELECT id, vessel_id, track_id, description FROM views WHERE {column} = ? AND +model_id = ? ORDER BY id",
            (value, self._model_id),
        )
        return [View(view, vessel, track, unpack_embedding(packed)) for view, vessel, track, packed in rows]
