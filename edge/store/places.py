"""The cameras, lines, zones and berths that the register knows, also those that no longer exist."""

import json
import sqlite3
from difflib import get_close_matches
from typing import Literal, NamedTuple, get_args

from edge.core.errors import NotFoundError
from edge.core.events import Direction
from edge.core.settings import CameraSettings
from edge.store.metadata import read_metadata, write_metadata

PlaceKind = Literal["camera", "line", "direction", "zone", "berth"]

MOST_NAMED = 12  # in an error

_RENAMING = {
    "line": [
        "UPDATE crossings SET line = :new WHERE line = :old AND camera = :camera",
        "UPDATE billed SET area = :new WHERE area = :old AND camera = :camera AND item = 'crossings'",
    ],
    "zone": [
        "UPDATE visits SET zone = :new WHERE zone = :old AND camera = :camera",
        "UPDATE stays SET berth = :new WHERE camera = :camera AND berth = :old",
        "UPDATE billed SET area = :new WHERE area = :old AND camera = :camera AND item != 'crossings'",
        "UPDATE OR REPLACE places SET name = :new WHERE (camera, kind, name) = (:camera, 'berth', :old)",
    ],
}
_OF_CAMERA = (
    *("places", "watched", "crossings", "visits", "stays", "billed", "moorings"),
    *("areas", "non_vessels", "landmarks", "snapshots", "footage_read", "undated_videos"),
)
_RENAMING_CAMERA = [
    *(f"UPDATE OR REPLACE {table} SET camera = :new WHERE camera = :old" for table in _OF_CAMERA),
    "UPDATE places SET name = :new WHERE camera = :new AND kind = 'camera'",
    "UPDATE OR REPLACE metadata SET name = 'pace of ' || :new WHERE name = 'pace of ' || :old",
    "UPDATE passages SET camera = :new, data = json_set(data, '$.camera', :new) WHERE camera = :old AND node IS NULL",
    """UPDATE OR IGNORE watchlist
       SET key = :new || substr(key, length(:old) + 1), label = :new || substr(key, length(:old) + 1)
       WHERE kind = 'zone' AND substr(key, 1, length(:old) + 1) = :old || '/'""",
]


class Place(NamedTuple):
    camera: str
    kind: PlaceKind
    name: str


class Places:
    """Changes run in the caller's transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def all(self) -> list[Place]:
        return [Place(*row) for row in self._sql.execute("SELECT camera, kind, name FROM places")]

    def note(self, camera: CameraSettings) -> None:
        """An area that has the very points of one that has gone is that one, under a new name."""
        for kind, areas in (("line", camera.lines), ("zone", camera.zones)):
            query = "SELECT name, points FROM places WHERE camera = ? AND kind = ?"
            known = dict(self._sql.execute(query, (camera.name, kind)).fetchall())
            gone = {points: name for name, points in known.items() if name not in areas}
            for name, points in areas.items():
                if name not in known and (old_name := gone.pop(json.dumps(points), None)):
                    self.rename(camera.name, kind, old_name, name)
                self._sql.execute(
                    "REPLACE INTO places VALUES (?, ?, ?, ?)", (camera.name, kind, name, json.dumps(points))
                )
        words = {word for names in camera.directions.values() for word in names.model_dump().values() if word}
        others = [("camera", camera.name), *(("berth", one) for one in camera.berths)]
        others += [("direction", one) for one in words]
        query = "INSERT OR IGNORE INTO places VALUES (?, ?, ?, NULL)"
        self._sql.executemany(query, [(camera.name, *one) for one in others])

    def rename(self, camera: str, kind: str, old: str, new: str) -> None:
        """What was counted under the old name of a line or a zone counts under the new one."""
        itself = "UPDATE OR REPLACE places SET name = :new WHERE (camera, kind, name) = (:camera, :kind, :old)"
        for statement in (*_RENAMING[kind], itself):
            self._sql.execute(statement, {"camera": camera, "kind": kind, "old": old, "new": new})

    def rename_camera(self, old: str, new: str) -> None:
        """All that is stored under the old name, apart from the events that have been made."""
        for statement in _RENAMING_CAMERA:
            self._sql.execute(statement, {"old": old, "new": new})
        if old in (watched := json.loads(read_metadata(self._sql, "cameras", "[]"))):
            write_metadata(self._sql, cameras=json.dumps(sorted({*watched, new} - {old})))

    def check(self, kind: PlaceKind, name: str | None) -> None:
        """A misspelt filter must not pass for a quiet day."""
        if not name or (kind == "direction" and name in get_args(Direction)):
            return
        known = sorted({one for (one,) in self._sql.execute("SELECT name FROM places WHERE kind = ?", (kind,))})
        if name in known:
            return
        known += get_args(Direction) * (kind == "direction")
        by_folded = {one.casefold(): one for one in known}
        if close := get_close_matches(name.casefold(), by_folded, n=1):
            remedy = f"Did you mean {by_folded[close[0]]!r}?"
        else:
            remedy = (
                f"It knows {', '.join(map(repr, known[:MOST_NAMED])) or 'none'}{', …' * (len(known) > MOST_NAMED)}."
            )
        raise NotFoundError(f"The register has no {kind} {name!r}", remedy)
