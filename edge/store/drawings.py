"""The areas that operators draw in the console. They are added to those of the settings."""

import hashlib
import json
import math
import sqlite3
from typing import Literal, NamedTuple

import cv2
import numpy as np

from edge.core.errors import ConflictError, HullprintError, NotFoundError
from edge.core.settings import MANUAL, CameraSettings, DirectionNames, Point
from edge.core.settings_file import validated
from edge.store.database import transaction
from edge.store.places import Places

Kind = Literal["masks", "privacy", "zones", "lines"]
UNNAMED = ("masks", "privacy")  # the settings have lists of these, and the register does not know them

MAX_DRAWINGS = 256  # on one camera
SHORTEST_LINE = 0.01  # this and the next are in shares of the picture
SMALLEST_AREA = 1e-4


class Area(NamedTuple):
    kind: Kind
    name: str
    points: list[Point]
    berth: bool = False
    directions: DirectionNames | None = None

    @property
    def version(self) -> str:
        """It changes with each edit."""
        return hashlib.sha256(repr(self).encode()).hexdigest()[:16]


def drawings(connection: sqlite3.Connection, camera: str) -> list[Area]:
    query = "SELECT kind, name, points, berth, directions FROM areas WHERE camera = ? ORDER BY rowid"
    return [
        Area(kind, name, json.loads(points), bool(berth), directions and DirectionNames.model_validate_json(directions))
        for kind, name, points, berth, directions in connection.execute(query, (camera,))
    ]


def with_drawings(connection: sqlite3.Connection, camera: CameraSettings) -> CameraSettings:
    settings = camera.model_dump()
    for area in drawings(connection, camera.name):
        if area.kind in UNNAMED:
            settings[area.kind].append(area.points)
        elif area.name not in settings[area.kind]:
            settings[area.kind][area.name] = area.points
            if area.berth:
                settings["berths"].append(area.name)
            if area.directions:
                settings["directions"][area.name] = area.directions
    return validated(CameraSettings, settings, "The drawing", MANUAL)


def draw(
    connection: sqlite3.Connection,
    camera: CameraSettings,
    area: Area,
    replace: bool = True,
    previous_name: str | None = None,
    previous_version: str | None = None,
) -> None:
    """With `previous_name`, that area becomes this one. Without `replace`, no other area of this name is lost.

    It is refused if that area is gone, or is no longer at `previous_version`.
    """
    if area.kind not in UNNAMED and area.name in getattr(camera, area.kind):
        raise HullprintError(f"The settings file has {area.name!r} already", "Choose another name.")
    if (area.berth and area.kind != "zones") or (area.directions and area.kind != "lines"):
        raise HullprintError("Only a zone can be a `berth`, and only a line has `directions`", "Leave that out.")
    directions = area.directions and area.directions.model_dump_json()
    row = camera.name, area.kind, area.name, json.dumps(area.points), area.berth, directions
    with transaction(connection):
        if previous_name:
            _check_unchanged(drawings(connection, camera.name), area.kind, previous_name, previous_version)
        if area.name != previous_name:
            if not replace and any(one[:2] == area[:2] for one in drawings(connection, camera.name)):
                raise ConflictError(f"There is an area {area.name!r} already", "Choose another name, or replace it.")
            if previous_name:
                _give_up_name(connection, camera.name, area, previous_name)
        connection.execute("REPLACE INTO areas VALUES (?, ?, ?, ?, ?, ?)", row)
        if len(drawings(connection, camera.name)) > MAX_DRAWINGS:
            raise HullprintError(f"The camera has {MAX_DRAWINGS} drawings", "Delete one first.")
        drawn = with_drawings(connection, camera)  # an invalid one raises an error, which rolls the transaction back
        _check_size(area)
        Places(connection).note(drawn)


def _check_unchanged(drawn: list[Area], kind: Kind, name: str, version: str | None) -> None:
    stored = next((one for one in drawn if (one.kind, one.name) == (kind, name)), None)
    if not stored:
        raise NotFoundError(f"{name!r} has been renamed or deleted, or was never drawn", "List the areas again.")
    if version not in (None, stored.version):
        raise ConflictError(f"Someone has changed {name!r} meanwhile", "Look at it again, and then save.")


def _give_up_name(connection: sqlite3.Connection, camera: str, area: Area, previous_name: str) -> None:
    """An area that is renamed keeps its counts and its stays, and a zone stays on the watchlist."""
    if area.kind not in UNNAMED:
        Places(connection).rename(camera, area.kind.removesuffix("s"), previous_name, area.name)
    if area.kind == "zones":
        query = "UPDATE OR IGNORE watchlist SET key = ?1, label = ?1 WHERE kind = 'zone' AND key = ?2"
        connection.execute(query, (f"{camera}/{area.name}", f"{camera}/{previous_name}"))
    erase(connection, camera, area.kind, previous_name)


def _check_size(area: Area) -> None:
    """Only new drawings are checked, so that those of earlier releases still load."""
    if area.kind == "lines":
        if math.dist(*area.points) < SHORTEST_LINE:
            raise HullprintError("The ends of that line are in one place", "Move them apart.")
    elif cv2.contourArea(cv2.convexHull(np.array(area.points, np.float32))) < SMALLEST_AREA:
        raise HullprintError("Those corners enclose nothing", "Move them apart, so that they are not in a row.")


def erase(connection: sqlite3.Connection, camera: str, kind: Kind, name: str) -> None:
    with transaction(connection):
        query = "DELETE FROM areas WHERE (camera, kind, name) = (?, ?, ?)"
        if not connection.execute(query, (camera, kind, name)).rowcount:
            raise NotFoundError(f"{name!r} has not been drawn", "If it is in the settings file, delete it there.")
        if kind == "zones":
            connection.execute("DELETE FROM watchlist WHERE kind = 'zone' AND key = ?", (f"{camera}/{name}",))
