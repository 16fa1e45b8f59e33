"""Decides when one track has entered one zone, and when it has left it."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.core.boxes import sizes
from edge.core.pictures import Floats
from edge.core.settings import Point
from edge.track.position import Position, at_edge

CLEAR_SHARE = 0.25  # a vessel that is outside a zone by this share of its own size is clearly outside
LEAST_SIZE = 0.06  # in shares of the frame: a smaller box is as unsteady as one of this size
LONGEST_OUTSIDE_S = 30  # a vessel that lies just outside a zone for this long has left it too
LONGEST_UNSEEN_S = 30  # after a longer time out of sight, nobody knows when a vessel left


@dataclass(eq=False)
class ZoneVisit:
    """A track's time in a zone. It goes on while the vessel bobs on the zone's edge."""

    zone: str
    is_berth: bool
    entered: Position
    entry_seen: bool  # false if the track began in the zone or on its edge
    last_inside: Position
    exited: Position | None = None  # where it crossed the edge, while it is outside

    @property
    def end(self) -> Position:
        return self.exited or self.last_inside

    @property
    def dwell_s(self) -> float:
        return self.end.time_s - self.entered.time_s

    def follow(self, position: Position, polygon: list[Point], is_inside: bool) -> bool:
        """Returns whether the vessel has now left."""
        if is_inside:
            self.last_inside = position
            self.exited = None
            return False
        if not self.exited and position.time_s - self.last_inside.time_s > LONGEST_UNSEEN_S:
            return True
        self.exited = self.exited or edge_between(self.last_inside, position, polygon)
        return is_clearly_outside(position, polygon) or position.time_s - self.exited.time_s > LONGEST_OUTSIDE_S


def contains(polygon: list[Point], point: Floats) -> bool:
    return cv2.pointPolygonTest(np.array(polygon, np.float32), (float(point[0]), float(point[1])), False) >= 0


def is_clearly_outside(position: Position, polygon: list[Point]) -> bool:
    size = sizes(position.box).clip(LEAST_SIZE)
    return _depth(np.array(polygon) / size, position.point / size) < -CLEAR_SHARE


def edge_between(before: Position, after: Position, polygon: list[Point]) -> Position:
    """Where the vessel crossed the polygon's edge, found by bisection. One of the positions is inside."""
    starts_inside = contains(polygon, before.point)
    for _ in range(10):
        middle = at_edge(before, 1, after, 1)
        if contains(polygon, middle.point) == starts_inside:
            before = middle
        else:
            after = middle
    return before if starts_inside else after


def _depth(polygon: Floats, point: Floats) -> float:
    """The distance from the polygon's edge. It is negative outside."""
    return cv2.pointPolygonTest(polygon.astype(np.float32), (float(point[0]), float(point[1])), True)
