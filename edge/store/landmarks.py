"""The landmarks that passages with AIS have given, from which `hullprint pose` fits a camera's pose."""

import sqlite3
from typing import NamedTuple

MAX_PER_CAMERA = 2000


class Landmark(NamedTuple):
    """A point on the water whose position is known both in a camera's picture and on the chart."""

    x: float  # this and `y` are shares of the picture
    y: float
    latitude: float
    longitude: float
    aspect: float  # the picture's width divided by its height


def save_landmarks(connection: sqlite3.Connection, camera: str, landmarks: list[Landmark]) -> None:
    """Runs in the caller's transaction. Only the camera's latest `MAX_PER_CAMERA` are kept."""
    rows = ((camera, *one) for one in landmarks)
    connection.executemany("INSERT INTO landmarks VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows)
    connection.execute(
        """DELETE FROM landmarks WHERE number IN
           (SELECT number FROM landmarks WHERE camera = ? ORDER BY number DESC LIMIT -1 OFFSET ?)""",
        (camera, MAX_PER_CAMERA),
    )


def load_landmarks(connection: sqlite3.Connection, camera: str) -> list[Landmark]:
    query = "SELECT x, y, latitude, longitude, aspect FROM landmarks WHERE camera = ?"
    return [Landmark(*row) for row in connection.execute(query, (camera,))]
