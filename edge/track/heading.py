"""Which way a track moves across the picture."""

from dataclasses import dataclass

import numpy as np

from edge.core.boxes import FRAME_MARGIN, sizes
from edge.core.events import Direction
from edge.core.pictures import Floats

LEAST_TRAVEL = 0.2  # of the box's width. A box that is only unsteady moves less
REMEMBERED_TRAVEL = 1  # likewise: a vessel that has come back by more than this has turned


@dataclass
class Travel:
    heading: Direction | None = None
    _distance: float = 0

    def add(self, shift: float, box: Floats) -> None:
        """The hull has moved to the right by this many frame widths, and now has this box."""
        width = float(sizes(box)[0])
        self._distance = min(max(self._distance + shift, -REMEMBERED_TRAVEL * width), REMEMBERED_TRAVEL * width)
        if abs(self._distance) > LEAST_TRAVEL * width:
            self.heading = "left_to_right" if self._distance > 0 else "right_to_left"


def shift_of_ends(before: Floats, after: Floats) -> float:
    """The mean shift of the hull's ends that are in view in both boxes."""
    ends = np.array([before[::2], after[::2]])
    in_view = ((ends > FRAME_MARGIN) & (ends < 1 - FRAME_MARGIN)).all(0)
    return float((ends[1] - ends[0]) @ in_view / max(in_view.sum(), 1))
