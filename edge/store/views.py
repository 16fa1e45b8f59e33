"""What each vessel looks like: a few diverse windows, with their descriptions."""

import sqlite3
from dataclasses import dataclass
from uuid import uuid4

import numpy as np

from edge.reid.embeddings import Embeddings
from edge.store.packing import StoredCrop, StoredDescription, unpack_description
from edge.store.saved_views import SavedViews


@dataclass(frozen=True)
class View:
    id: int
    vessel_id: str
    track_id: str
    description: Embeddings


class Views:
    """Two models' descriptions cannot be compared, so only views that `model_id` has described are given out."""

    def __init__(self, connection: sqlite3.Connection, model_id: str, most: int) -> None:
        self._sql, self._model_id, self._most = connection, model_id, most
        self.saved = SavedViews(connection)

    def of_vessel(self, vessel_id: str) -> list[View]:
        return self._where("vessel_id", vessel_id)

    def of_track(self, track_id: str) -> View | None:
        return next(iter(self._where("track_id", track_id)), None)

    def numbered(self, view: int) -> View | None:
        return next(iter(self._where("id", view)), None)

    def crops(self, track_id: str) -> list[StoredCrop]:
        query = "SELECT placement, jpeg FROM crops JOIN views ON id = view_id WHERE track_id = ? ORDER BY position"
        return [StoredCrop(*row) for row in self._sql.execute(query, (track_id,))]

    def keep(self, vessel_id: str, track_id: str, described: StoredDescription, crops: list[StoredCrop]) -> None:
        self.put(vessel_id, track_id, described, crops, uuid4().hex)
        self.thin(vessel_id)

    def put(
        self, vessel_id: str, track_id: str, described: StoredDescription, crops: list[StoredCrop], stamp: str
    ) -> None:
        """A track gives at most one view: a better window replaces its earlier one."""
        self.withdraw(track_id)
        view = self._sql.execute(
            "INSERT INTO views (vessel_id, track_id, model_id, search_key, description, stamp) VALUES (?,?,?,?,?,?)",
            (vessel_id, track_id, *described, stamp),
        ).lastrowid
        self._sql.executemany("INSERT INTO crops VALUES (?,?,?,?)", ((view, n, *crop) for n, crop in enumerate(crops)))

    def withdraw(self, track_id: str) -> None:
        self.saved.save(track_id)
        self._sql.execute("DELETE FROM views WHERE track_id = ?", (track_id,))

    def thin(self, vessel_id: str) -> None:
        """Of the two most alike views the later goes, so a vessel's first view always stays."""
        views = self.of_vessel(vessel_id)
        while len(views) > self._most:
            keys = Embeddings.joined([view.description for view in views]).search_keys()
            likeness = np.where(np.tri(len(views), k=-1, dtype=bool), keys @ keys.T, -np.inf)
            self.withdraw(views.pop(int(likeness.max(1).argmax())).track_id)

    def _where(self, column: str, value: object) -> list[View]:
        rows = self._sql.execute(  # the plus keeps SQLite off the index of models
            f"SELECT id, vessel_id, track_id, description FROM views WHERE {column} = ? AND +model_id = ? ORDER BY id",
            (value, self._model_id),
        )
        return [View(view, vessel, track, unpack_description(packed)) for view, vessel, track, packed in rows]
