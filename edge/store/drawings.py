"""The masks, zones and lines that operators draw in the console. They are added to those of the settings."""

import json
import sqlite3
from typing import Literal

from edge.core.errors import HullprintError, NotFoundError
from edge.core.settings import MANUAL, CameraSettings, Point
from edge.core.settings_file import validated
from edge.store.database import transaction

Kind = Literal["masks", "zones", "lines"]

MAX_DRAWINGS = 64  # on one camera


def drawings(connection: sqlite3.Connection, camera: str) -> list[tuple[Kind, str, list[Point]]]:
    rows = connection.execute("SELECT kind, name, points FROM areas WHERE camera = ? ORDER BY rowid", (camera,))
    return [(kind, name, json.loads(points)) for kind, name, points in rows]


def with_drawings(connection: sqlite3.Connection, camera: CameraSettings) -> CameraSettings:
    settings = camera.model_dump()
    for kind, name, points in drawings(connection, camera.name):
        if kind == "masks":
            settings[kind].append(points)
        else:
            settings[kind].setdefault(name, points)
    return validated(CameraSettings, settings, "The drawing", MANUAL)


def draw(connection: sqlite3.Connection, camera: CameraSettings, kind: Kind, name: str, points: list[Point]) -> None:
    if kind != "masks" and name in getattr(camera, kind):
        raise HullprintError(f"The settings file has {name!r} already", "Choose another name.")
    with transaction(connection):
        connection.execute("REPLACE INTO areas VALUES (?, ?, ?, ?)", (camera.name, kind, name, json.dumps(points)))
        if len(drawings(connection, camera.name)) > MAX_DRAWINGS:
            raise HullprintError(f"The camera has {MAX_DRAWINGS} drawings", "Delete one first.")
        with_drawings(connection, camera)  # an invalid drawing raises an error, which rolls the transaction back


def erase(connection: sqlite3.Connection, camera: str, kind: Kind, name: str) -> None:
    with transaction(connection):
        query = "DELETE FROM areas WHERE (camera, kind, name) = (?, ?, ?)"
        if not connection.execute(query, (camera, kind, name)).rowcount:
            raise NotFoundError(f"{name!r} has not been drawn", "If it is in the settings file, delete it there.")
        if kind == "zones":
            connection.execute("DELETE FROM watchlist WHERE kind = 'zone' AND key = ?", (f"{camera}/{name}",))
