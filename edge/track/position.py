"""Where a vessel was at one moment."""

from dataclasses import dataclass

from edge.core.boxes import waterline_middle
from edge.core.pictures import Floats


@dataclass(frozen=True, eq=False)
class Position:
    box: Floats
    time_s: float

    @property
    def point(self) -> Floats:
        return waterline_middle(self.box)


def at_edge(before: Position, before_distance: float, after: Position, after_distance: float) -> Position:
    """Interpolate where a vessel met an edge, from a position on each side of it and their distances from it."""
    share = abs(before_distance) / (abs(before_distance) + abs(after_distance) + 1e-12)
    return Position(
        before.box + share * (after.box - before.box), before.time_s + share * (after.time_s - before.time_s)
    )
