"""The known vessels, each with a few diverse views."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from uuid import uuid4

import cv2
import numpy as np
import safetensors.numpy
from tqdm import tqdm

from edge.fuse.description import Descriptions
from edge.gallery.index import Index
from edge.gallery.outbox import Outbox
from edge.gallery.sightings import Sightings
from edge.publish.events import timestamp
from edge.window.crop import Crop, Placement

JPEG_QUALITY = 90


@dataclass(frozen=True)
class View:
    id: int
    vessel_id: str
    description: Descriptions


class Gallery:
    """Changes are part of the caller's transaction. If that fails the index is stale, so the daemon stops."""

    def __init__(
        self, connection: sqlite3.Connection, node: str, model_id: str, describe: Callable[[list[Crop]], Descriptions]
    ) -> None:
        self._sql, self._model_id = connection, model_id
        self.sightings, self.outbox = Sightings(connection), Outbox(connection, node)
        self._describe_again(describe)
        self._size: int = connection.execute("SELECT count(*) FROM vessels WHERE merged_into IS NULL").fetchone()[0]
        self._index = Index()
        for view, key in connection.execute("SELECT id, search_key FROM views"):
            self._index.add(view, np.frombuffer(key, "<f2"))

    def __len__(self) -> int:
        return self._size

    def enrol(self) -> str:
        vessel_id = str(uuid4())
        self._sql.execute("INSERT INTO vessels (id, enrolled_at) VALUES (?, ?)", (vessel_id, timestamp()))
        self._size += 1
        return vessel_id

    def by_age(self, vessels: Sequence[str]) -> list[str]:
        return sorted(
            vessels, key=lambda one: self._sql.execute("SELECT number FROM vessels WHERE id = ?", (one,)).fetchone()
        )

    def merge(self, absorbed: str, survivor: str, most_views: int) -> None:
        for table in ("views", "sightings"):
            self._sql.execute(f"UPDATE {table} SET vessel_id = ? WHERE vessel_id = ?", (survivor, absorbed))
        self._sql.execute("UPDATE vessels SET merged_into = ? WHERE ? IN (id, merged_into)", (survivor, absorbed))
        self._size -= 1
        self._thin(survivor, most_views)

    def nearest_views(self, query: Descriptions, count: int, excluded: set[str]) -> list[View]:
        barred = {
            view
            for one in excluded
            for (view,) in self._sql.execute("SELECT id FROM views WHERE vessel_id = ?", (one,))
        }
        nearest = [
            view for view in self._index.nearest(query.search_keys()[0], count + len(barred)) if view not in barred
        ]
        return [self._views("id", view)[0] for view in nearest[:count]]

    def views_of(self, vessel_id: str) -> list[View]:
        return self._views("vessel_id", vessel_id)

    def keep_view(self, vessel_id: str, track_id: str, description: Descriptions, crops: list[Crop], most: int) -> None:
        """A track gives at most one view: a better window replaces its earlier one."""
        self.withdraw_view(track_id)
        key, packed = _packed(description)
        row = (vessel_id, track_id, self._model_id, key, packed)
        ((view,),) = self._sql.execute("INSERT INTO views VALUES (NULL, ?, ?, ?, ?, ?) RETURNING id", row).fetchall()
        for position, crop in enumerate(crops):
            _, jpeg = cv2.imencode(".jpg", crop.picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
            self._sql.execute(
                "INSERT INTO crops VALUES (?, ?, ?, ?)",
                (view, position, json.dumps(asdict(crop.placement)), jpeg.tobytes()),
            )
        self._index.add(view, np.frombuffer(key, "<f2"))
        self._thin(vessel_id, most)

    def withdraw_view(self, track_id: str) -> None:
        for view in self._views("track_id", track_id):
            self._drop(view)

    def _thin(self, vessel_id: str, most: int) -> None:
        """Of the two most alike views the later goes, so a vessel's first view always stays."""
        views = self.views_of(vessel_id)
        while len(views) > most:
            keys = Descriptions.joined([view.description for view in views]).search_keys()
            likeness = np.where(np.tri(len(views), k=-1, dtype=bool), keys @ keys.T, -np.inf)
            self._drop(views.pop(int(likeness.max(1).argmax())))

    def _drop(self, view: View) -> None:
        self._sql.execute("DELETE FROM views WHERE id = ?", (view.id,))
        self._index.remove(view.id)

    def _views(self, column: str, value: object) -> list[View]:
        rows = self._sql.execute(
            f"SELECT id, vessel_id, description FROM views WHERE {column} = ? ORDER BY id", (value,)
        )
        return [View(view, vessel, _unpacked(packed)) for view, vessel, packed in rows]

    def _describe_again(self, describe: Callable[[list[Crop]], Descriptions]) -> None:
        """Two models' descriptions cannot be compared. Each view is committed alone, so this can be interrupted."""
        stale = self._sql.execute("SELECT id FROM views WHERE model_id != ?", (self._model_id,)).fetchall()
        for (view,) in tqdm(stale, "describing the gallery with the new model", disable=not stale):
            rows = self._sql.execute("SELECT jpeg, placement FROM crops WHERE view_id = ? ORDER BY position", (view,))
            crops = [
                Crop(
                    np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)),
                    Placement(**json.loads(placement)),
                )
                for jpeg, placement in rows
            ]
            row = (self._model_id, *_packed(describe(crops)), view)
            with self._sql:
                self._sql.execute("UPDATE views SET model_id = ?, search_key = ?, description = ? WHERE id = ?", row)


def _packed(description: Descriptions) -> tuple[bytes, bytes]:
    arrays = {name: np.ascontiguousarray(array, np.float16) for name, array in description.arrays().items()}
    return description.search_keys().astype("<f2").tobytes(), safetensors.numpy.save(arrays)


def _unpacked(packed: bytes) -> Descriptions:
    return Descriptions(**{name: array.astype(np.float32) for name, array in safetensors.numpy.load(packed).items()})
