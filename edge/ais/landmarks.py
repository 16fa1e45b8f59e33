"""Collects landmarks for fitting a camera's pose: from passages with AIS, or from a file of marked points."""

import re
from pathlib import Path

from edge.core.boxes import shows_whole_waterline
from edge.core.csv_reader import CsvReader
from edge.core.errors import HullprintError
from edge.passages.passage import Passage
from edge.store.landmarks import Landmark

MIN_SPACING = 0.1  # between two landmarks of one passage, as a share of the picture's width
MAX_PER_PASSAGE = 12
COLUMNS = {"x": ("x",), "y": ("y",), "latitude": ("latitude", "lat"), "longitude": ("longitude", "lon", "long", "lng")}


def collect(collected: list[Landmark], passage: Passage, aspect: float) -> None:
    """Add the middle of the vessel's waterline, if the whole hull is in view and has moved far enough."""
    left, _, right, bottom = map(float, passage.track.box)
    is_whole = shows_whole_waterline(passage.track.box)
    middle = (left + right) / 2
    is_spaced = all(abs(one.x - middle) > MIN_SPACING for one in collected)
    if passage.ais and is_whole and is_spaced and len(collected) < MAX_PER_PASSAGE:
        collected.append(Landmark(middle, bottom, passage.ais.latitude, passage.ais.longitude, aspect))


def read_marked_points(path: Path, size: str) -> list[Landmark]:
    """Read a CSV file in which x and y are pixels from the top left of a picture of that `size`."""
    if not (sides := re.fullmatch(r"([1-9]\d{0,4}) ?[xX×] ?([1-9]\d{0,4})", size)):
        raise HullprintError("The size of the marked picture is needed", "Give it in pixels, as --size 1920x1080.")
    width, height = map(int, sides.groups())
    landmarks = []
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
