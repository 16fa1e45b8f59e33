"""The masks, zones and lines that a site draws on a camera's picture."""

from collections import deque

import cv2
import numpy as np

from edge.core.boxes import Detections, waterline_middle
from edge.core.events import Direction
from edge.core.pictures import Floats
from edge.core.settings import CameraSettings, Point

CLEAR_OF_LINE = 0.01  # a vessel that lies on a line has not crossed it
MOST_CROSSINGS = 32


def _holds(polygon: list[Point], point: Floats) -> bool:
    return cv2.pointPolygonTest(np.array(polygon, np.float32), (float(point[0]), float(point[1])), False) >= 0


def unmasked(found: Detections, camera: CameraSettings) -> Detections:
    keep = [not any(_holds(mask, point) for mask in camera.masks) for point in waterline_middle(found.boxes)]
    return found[np.array(keep, bool)]


class Route:
    """Where one track is, and which lines it has crossed."""

    def __init__(self) -> None:
        self._last_clear: dict[str, Floats] = {}
        self.zones: list[str] = []
        self.entered: set[str] = set()
        self.crossings: deque[tuple[str, Direction]] = deque(maxlen=MOST_CROSSINGS)

    def follow(self, box: Floats, camera: CameraSettings) -> None:
        point = waterline_middle(box)
        self.zones = [name for name, polygon in camera.zones.items() if _holds(polygon, point)]
        self.entered.update(self.zones)
        for name, ends in camera.lines.items():
            start, end = np.array(ends)
            side = _side(start, end, point)
            if abs(side) < CLEAR_OF_LINE:
                continue
            before, self._last_clear[name] = self._last_clear.get(name, point), point
            if side * _side(start, end, before) < 0 and _side(before, point, start) * _side(before, point, end) <= 0:
                self.crossings.append((name, "left_to_right" if side > 0 else "right_to_left"))


def _side(start: Floats, end: Floats, point: Floats) -> float:
    """The distance of a point to the right of someone who looks from start to end, with y running down."""
    along, out = end - start, point - start
    return float((along[0] * out[1] - along[1] * out[0]) / (np.hypot(*along) + 1e-12))
