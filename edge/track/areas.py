"""The masks, zones and lines that a site draws on a camera's picture."""

from collections import deque
from typing import NamedTuple

import numpy as np

from edge.core.boxes import Detections, waterline_middle
from edge.core.events import Direction
from edge.core.pictures import Floats
from edge.core.settings import CameraSettings, Point
from edge.track.home_view import Shift
from edge.track.lines import LineSide
from edge.track.position import Position
from edge.track.zones import ZoneVisit, contains, edge_between, is_clearly_outside

MOST_CROSSINGS = 32


def unmasked(found: Detections, camera: CameraSettings) -> Detections:
    """The detections that lie outside all of the camera's masks."""
    keep = [not any(contains(mask, point) for mask in camera.masks) for point in waterline_middle(found.boxes)]
    return found[np.array(keep, bool)]


def area_boxes(camera: CameraSettings) -> Floats:
    """[n, 4]: the box around each of its lines and zones."""
    shapes = [*camera.lines.values(), *camera.zones.values()]
    return np.reshape([[*np.min(points, 0), *np.max(points, 0)] for points in shapes], (-1, 4))


class LineCrossing(NamedTuple):
    line: str
    direction: Direction
    direction_name: str | None
    position: Position


class Route:
    """The zones that one track is in or has been in, and the lines that it has crossed."""

    def __init__(self) -> None:
        self.zones: list[str] = []
        self.entered: set[str] = set()
        self.crossings: deque[tuple[str, Direction]] = deque(maxlen=MOST_CROSSINGS)
        self.visits: dict[str, ZoneVisit] = {}  # those that have not ended, by zone
        # What the latest position has changed.
        self.just_crossed: list[LineCrossing] = []
        self.just_entered: list[ZoneVisit] = []
        self.just_left: list[ZoneVisit] = []
        self._sides: dict[tuple[Point, Point], LineSide] = {}  # by its ends, so that a line may be renamed
        self._left: set[str] = set()
        self._first: Position | None = None
        self._latest: Position | None = None
        self._camera: CameraSettings | None = None

    def follow(self, position: Position, camera: CameraSettings, view_shift: Shift | None = (0, 0)) -> None:
        """The areas belong to the scene, so they move with the picture."""
        if view_shift is None:
            return self._interrupt()
        if any(view_shift):
            position = Position(position.box - np.tile(view_shift, 2), position.time_s)
        self._first = self._first or position
        # A marina has many zones and many vessels, and most of their boxes do not change.
        if not (self._latest and camera is self._camera and np.array_equal(position.box, self._latest.box)):
            point = position.point
            self.zones = [name for name, polygon in camera.zones.items() if contains(polygon, point)]
        self.entered.update(self.zones)
        self._follow_lines(position, camera)
        self._follow_visits(position, camera)
        self.just_entered = [self._enter(name, position, camera) for name in self.zones if name not in self.visits]
        self._latest = position
        self._camera = camera

    def _interrupt(self) -> None:
        """The camera has turned away. When it is back, the route goes on as if its track had just begun."""
        self.zones = []
        self.just_crossed = []
        self.just_entered = []
        self.just_left = list(self.visits.values())
        for visit in self.just_left:
            visit.exited = None
        self.visits = {}
        self._sides = {}
        self._left = set()
        self._first = None
        self._latest = None

    def _follow_lines(self, position: Position, camera: CameraSettings) -> None:
        self.just_crossed = []
        self._sides = {ends: self._sides.get(ends) or LineSide(ends) for ends in camera.lines.values()}
        crossed = {ends: side.follow(position) for ends, side in self._sides.items()}
        for name, ends in camera.lines.items():
            if crossing := crossed[ends]:
                direction, place = crossing
                self.crossings.append((name, direction))
                self.just_crossed.append(LineCrossing(name, direction, camera.direction_name(name, direction), place))

    def _follow_visits(self, position: Position, camera: CameraSettings) -> None:
        self.just_left = []
        for name, visit in list(self.visits.items()):
            is_deleted = name not in camera.zones or visit.is_berth != (name in camera.berths)
            if is_deleted or visit.follow(position, camera.zones[name], name in self.zones):
                self.just_left.append(self.visits.pop(name))
                self._left.add(name)

    def _enter(self, name: str, position: Position, camera: CameraSettings) -> ZoneVisit:
        assert self._first
        polygon = camera.zones[name]
        entered = position
        entry_seen = False
        if self._latest and not contains(polygon, self._latest.point):
            entered = edge_between(self._latest, position, polygon)
            entry_seen = name in self._left or is_clearly_outside(self._first, polygon)
        self.visits[name] = ZoneVisit(name, name in camera.berths, entered, entry_seen, position)
        return self.visits[name]
