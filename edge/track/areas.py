"""The masks, zones and lines that a site draws on a camera's picture."""

from collections import deque

import cv2
import numpy as np

from edge.core.boxes import Detections, waterline_middle
from edge.core.events import Direction
from edge.core.pictures import Floats
from edge.core.settings import CameraSettings, Point

LEAST_LINE_DISTANCE = 0.01  # a vessel that is nearer to a line is on neither side of it
MOST_CROSSINGS = 32


def _contains(polygon: list[Point], point: Floats) -> bool:
    return cv2.pointPolygonTest(np.array(polygon, np.float32), (float(point[0]), float(point[1])), False) >= 0


def unmasked(found: Detections, camera: CameraSettings) -> Detections:
    """The detections that lie outside all of the camera's masks."""
    keep = [not any(_contains(mask, point) for mask in camera.masks) for point in waterline_middle(found.boxes)]
    return found[np.array(keep, bool)]


class Route:
    """The zones that one track is in or has been in, and the lines that it has crossed."""

    def __init__(self) -> None:
        self._last_clear: dict[str, Floats] = {}  # for each line, the last position that was clearly on one side
        self.zones: list[str] = []
        self.entered: set[str] = set()
        self.crossings: deque[tuple[str, Direction]] = deque(maxlen=MOST_CROSSINGS)

    def follow(self, box: Floats, camera: CameraSettings) -> None:
        point = waterline_middle(box)
        self.zones = [name for name, polygon in camera.zones.items() if _contains(polygon, point)]
        self.entered.update(self.zones)
        for name, ends in camera.lines.items():
            start, end = np.array(ends)
            side = _side(start, end, point)
            if abs(side) < LEAST_LINE_DISTANCE:
                continue
            before = self._last_clear.get(name, point)
            self._last_clear[name] = point
            changed_side = side * _side(start, end, before) < 0
            if changed_side and _side(before, point, start) * _side(before, point, end) <= 0:  # between the line's ends
                self.crossings.append((name, "left_to_right" if side > 0 else "right_to_left"))


def _side(start: Floats, end: Floats, point: Floats) -> float:
    """The signed distance of a point from the line. It is positive on the right, as seen from start towards end."""
    along = end - start
    offset = point - start
    return float((along[0] * offset[1] - along[1] * offset[0]) / (np.hypot(*along) + 1e-12))
