"""Points on the water whose places are known both in a camera's picture and on the chart."""

import re
import sqlite3
from pathlib import Path
from typing import NamedTuple

from edge.core.boxes import FRAME_MARGIN
from edge.core.csv_reader import CsvReader
from edge.core.errors import HullprintError
from edge.register.passage import Passage

APART = 0.1  # of the picture's width, between two of one passage
MOST_OF_A_VISIT, MOST_OF_A_CAMERA = 12, 2000
COLUMNS = {"x": ("x",), "y": ("y",), "latitude": ("latitude", "lat"), "longitude": ("longitude", "lon", "long", "lng")}


class Landmark(NamedTuple):
    x: float
    y: float
    latitude: float
    longitude: float
    aspect: float  # of the picture


def note(so_far: list[Landmark], passage: Passage, aspect: float) -> None:
    left, _, right, bottom = map(float, passage.track.box)
    whole, middle = left > FRAME_MARGIN and max(right, bottom) < 1 - FRAME_MARGIN, (left + right) / 2
    if passage.ais and whole and len(so_far) < MOST_OF_A_VISIT and all(abs(one.x - middle) > APART for one in so_far):
        so_far.append(Landmark(middle, bottom, passage.ais.latitude, passage.ais.longitude, aspect))


def keep(connection: sqlite3.Connection, camera: str, landmarks: list[Landmark]) -> None:
    connection.executemany(
        "INSERT INTO landmarks VALUES (NULL, ?, ?, ?, ?, ?, ?)", ((camera, *one) for one in landmarks)
    )
    connection.execute(
        """DELETE FROM landmarks WHERE number IN
           (SELECT number FROM landmarks WHERE camera = ? ORDER BY number DESC LIMIT -1 OFFSET ?)""",
        (camera, MOST_OF_A_CAMERA),
    )


def matched(connection: sqlite3.Connection, camera: str) -> list[Landmark]:
    query = "SELECT x, y, latitude, longitude, aspect FROM landmarks WHERE camera = ?"
    return [Landmark(*row) for row in connection.execute(query, (camera,))]


def marked(path: Path, size: str) -> list[Landmark]:
    """x and y are pixels from the top left of a picture of that `size`."""
    if not (sides := re.fullmatch(r"([1-9]\d{0,4}) ?[xX×] ?([1-9]\d{0,4})", size)):
        raise HullprintError("The size of the marked picture is needed", "Give it in pixels, as --size 1920x1080.")
    (width, height), landmarks = map(int, sides.groups()), []
    for row in CsvReader(path.read_bytes(), str(path), COLUMNS, [set(COLUMNS)]):
        x, y, latitude, longitude = map(row.number, COLUMNS)
        if x is None or y is None or latitude is None or longitude is None:
            raise row.fault("a cell holds no number", "Fill it in, or delete the row.")
        if any(re.fullmatch(r"[1-9][.,]\d{3}", row[axis]) for axis in "xy"):
            raise row.fault("its pixels may be thousands or have decimals", "Write whole numbers, without a mark.")
        if not (0 <= x <= width and 0 <= y <= height and abs(latitude) <= 90 and abs(longitude) <= 180):
            raise row.fault("the point is outside the picture or the chart", "Give pixels, and decimal degrees.")
        landmarks.append(Landmark(x / width, y / height, latitude, longitude, width / height))
    if landmarks and all(max(one.x * width, one.y * height) <= 2 for one in landmarks):
        raise HullprintError(f"{path} gives x and y as shares", "Give them in pixels.")
    return landmarks
