"""Decides when one track has crossed one line."""

import numpy as np

from edge.core.boxes import sizes
from edge.core.events import Direction
from edge.core.pictures import Floats
from edge.core.settings import Point
from edge.track.position import Position, at_edge

LEAST_LINE_DISTANCE = 0.01  # a vessel that is nearer to a line is on neither side of it
TRAVEL_SHARE = 0.5  # of the vessel's own size
LEAST_TRAVEL = 0.03  # this and the next are in shares of the frame
MOST_TRAVEL = 0.25


class LineSide:
    """A crossing needs a travel of half the vessel's size, from its farthest point on the side that it comes from.

    A vessel under way has travelled that far when it reaches the line, so its crossing is known at once. One that
    bobs on the line, or whose box is unsteady, does not travel that far back again.
    """

    def __init__(self, ends: tuple[Point, Point]) -> None:
        self._start, self._end = np.array(ends, float)
        along = self._end - self._start
        self._normal = np.array([-along[1], along[0]]) / (np.hypot(*along) + 1e-12)  # points to the right
        self._before: Position | None = None  # the latest position on the side that the vessel counts as being on
        self._after: Position | None = None  # the first position on the other side since then
        self._farthest = 0.0
        self._size_at_farthest = 0.0

    def follow(self, position: Position) -> tuple[Direction, Position] | None:
        """Returns the direction and the place of a crossing, if this position completes one."""
        distance = self._distance(position)
        if abs(distance) < LEAST_LINE_DISTANCE:
            return None
        size = float(sizes(position.box) @ np.abs(self._normal))
        before = self._before
        if not before or distance * self._distance(before) > 0:
            self._stay_on_side(position, size)
            return None
        after = self._after = self._after or position
        needed = min(max(TRAVEL_SHARE * max(size, self._size_at_farthest), LEAST_TRAVEL), MOST_TRAVEL)
        if self._farthest + abs(distance) < needed:
            return None
        self._farthest = 0
        self._stay_on_side(position, size)
        crossed = at_edge(before, self._distance(before), after, self._distance(after))
        if not self._is_between_ends(crossed.point):
            return None
        return "left_to_right" if distance > 0 else "right_to_left", crossed

    def _stay_on_side(self, position: Position, size: float) -> None:
        self._before = position
        self._after = None
        if (distance := abs(self._distance(position))) > self._farthest:
            self._farthest = distance
            self._size_at_farthest = size

    def _distance(self, position: Position) -> float:
        """It is positive on the right, as seen from the line's start towards its end."""
        return float((position.point - self._start) @ self._normal)

    def _is_between_ends(self, point: Floats) -> bool:
        along = self._end - self._start
        return bool(-1e-9 <= (point - self._start) @ along <= along @ along + 1e-9)
