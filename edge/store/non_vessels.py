"""Each camera's scenery: what operators have marked as not a vessel, and what the camera has learned itself."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from edge.core.events import NoIdReason, timestamp
from edge.store.packing import StoredCrop
from edge.store.register_filter import IS_PASSAGE

Box = tuple[float, float, float, float]
Kind = Literal["marked", "fixture", "caption"]


@dataclass(frozen=True)
class NonVessel:
    number: int  # never used again for another
    camera: str
    at: str
    box: Box
    kind: Kind
    text: str | None  # of a caption


class View(NamedTuple):
    box: Box
    crop: StoredCrop


class PassagePlace(NamedTuple):
    track_id: str
    vessel_id: str | None
    camera: str
    box: Box  # its last


class NonVessels:
    """A thing has a row for each of its views, and is known by the number of the first. Lists give the latest first."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def add(
        self, camera: str, views: Sequence[View], kind: Kind, part_of: int | None = None, text: str | None = None
    ) -> int:
        """A new thing, or further views of one. Returns its number."""
        query = """INSERT INTO non_vessels (camera, at, box, placement, jpeg, part_of, kind, text)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?)"""
        for box, crop in views:
            row = self._sql.execute(query, (camera, timestamp(), json.dumps(box), *crop, part_of, kind, text))
            part_of = part_of or row.lastrowid
        assert part_of
        return part_of

    def remove(self, number: int) -> bool:
        """What the camera has learned stays as overruled, or it would learn it again. Returns whether there was one."""
        self._sql.execute("DELETE FROM non_vessels WHERE part_of = ?", (number,))
        deleted = self._sql.execute("DELETE FROM non_vessels WHERE number = ? AND kind = 'marked'", (number,)).rowcount
        query = "UPDATE non_vessels SET is_overruled = 1 WHERE number = ? AND NOT is_overruled"
        return bool(deleted or self._sql.execute(query, (number,)).rowcount)

    def views(self, camera: str) -> list[NonVessel]:
        return self._select("camera = ? AND NOT is_overruled", camera)

    def things(self, camera: str, overruled: bool = False) -> list[NonVessel]:
        return self._select("camera = ? AND part_of IS NULL AND is_overruled = ?", camera, overruled)

    def page(self, before: int, limit: int, camera: str | None = None) -> list[NonVessel]:
        condition = "number < ? AND camera = coalesce(?, camera) AND part_of IS NULL AND NOT is_overruled"
        return self._select(condition, before, camera, limit=limit)

    def crop(self, number: int) -> StoredCrop | None:
        query = "SELECT placement, jpeg FROM non_vessels WHERE number = ? AND NOT is_overruled"
        row = self._sql.execute(query, (number,)).fetchone()
        return StoredCrop(*row) if row else None

    def latest_crops(self, limit: int) -> list[StoredCrop]:
        """Only those that a person has marked."""
        query = "SELECT placement, jpeg FROM non_vessels WHERE kind = 'marked' ORDER BY number DESC LIMIT ?"
        return [StoredCrop(*row) for row in self._sql.execute(query, (limit,))]

    def passages_of(self, vessel_id: str, limit: int) -> list[PassagePlace]:
        """The vessel's latest passages on this node."""
        return self._places("vessel_id = ? AND node IS NULL ORDER BY last_at DESC", vessel_id, limit)

    def passages_at(self, camera: str, among: int) -> list[PassagePlace]:
        """Those of the camera's latest verdicts that no person has given, and whose passage has crossed no line."""
        return self._latest_at(camera, among, "NOT confirmed AND track_id NOT IN (SELECT track_id FROM crossings)")

    def passages_read_at(self, camera: str, among: int) -> list[PassagePlace]:
        """Those of the camera's latest passages that have painted text."""
        return self._latest_at(camera, among, "json_array_length(data, '$.texts')")

    def keep_texts(self, track_id: str, positions: Sequence[int]) -> None:
        """The passage's other lines were scenery."""
        self._sql.execute(
            """UPDATE passages SET data = json_set(data, '$.texts', json((
                   SELECT json_group_array(json(value)) FROM json_each(data, '$.texts')
                   WHERE key IN (SELECT value FROM json_each(?))))) WHERE track_id = ?""",
            (json.dumps(positions), track_id),
        )

    def set_reason(self, track_ids: Sequence[str], reason: NoIdReason | None) -> None:
        """With a reason they are scenery, and leave the register."""
        self._sql.execute(
            """UPDATE passages SET counted = ?1 IS NULL, data = json_set(data, '$.no_id_reason', ?1)
               WHERE track_id IN (SELECT value FROM json_each(?2))""",
            (reason, json.dumps(track_ids)),
        )

    def withdrawals(self, number: int) -> list[tuple[str, str]]:
        """The act and the track id of each assertion that a passage was this thing."""
        query = """SELECT act, track_id FROM assertions
                   WHERE kind = 'is' AND is_own AND json_extract(value, '$.non_vessel') = ?"""
        return [(act, track_id) for act, track_id in self._sql.execute(query, (number,))]

    def _latest_at(self, camera: str, among: int, condition: str) -> list[PassagePlace]:
        """Few may fit the condition, so a limit on those would not bound the search."""
        of_camera = "camera = ?1 AND node IS NULL"
        earliest = f"""SELECT first_at FROM passages WHERE {of_camera} AND {IS_PASSAGE}
                       ORDER BY first_at DESC LIMIT 1 OFFSET {among:d}"""
        latest = f"{of_camera} AND verdict IS NOT NULL AND first_at >= coalesce(({earliest}), '')"
        return self._places(f"{latest} AND {condition} ORDER BY first_at DESC", camera, among)

    def _places(self, condition: str, value: str, limit: int) -> list[PassagePlace]:
        columns = "track_id, vessel_id, camera, json_extract(data, '$.box')"
        rows = self._sql.execute(f"SELECT {columns} FROM passages WHERE {condition} LIMIT ?", (value, limit))
        return [PassagePlace(track, vessel, camera, tuple(json.loads(box))) for track, vessel, camera, box in rows]

    def _select(self, condition: str, *values: object, limit: int = -1) -> list[NonVessel]:
        columns = "number, camera, at, box, kind, text"
        query = f"SELECT {columns} FROM non_vessels WHERE {condition} ORDER BY number DESC LIMIT ?"
        rows = self._sql.execute(query, (*values, limit))
        return [
            NonVessel(number, camera, at, tuple(json.loads(box)), kind, text)
            for number, camera, at, box, kind, text in rows
        ]
