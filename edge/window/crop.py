"""A crop of a hull and where on the hull it lies. Training prepares its crops with this code too."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from edge.core.pictures import Floats, Picture
from edge.core.scaling import no_wider_than

KEPT_WIDTH_PX = 448
Item = TypeVar("Item")


@dataclass(frozen=True)
class Placement:
    """A crop's place along the hull, left to right, in a unit and from an origin that its window shares."""

    start: float
    end: float
    height: float
    cut_left: bool = False  # the hull continues outside the frame
    cut_right: bool = False

    @property
    def whole(self) -> bool:
        return not (self.cut_left or self.cut_right)


@dataclass(frozen=True, eq=False)
class Crop:
    picture: Picture
    placement: Placement
    quality: float = 1.0
    at_frame_edge: bool = False  # at the top or the bottom, where the frame may cut the vessel off too

    @classmethod
    def of_photograph(cls, picture: Picture) -> "Crop":
        return cls(no_wider_than(picture, KEPT_WIDTH_PX), Placement(0, picture.shape[1], picture.shape[0]))


def filled(items: Sequence[Item], count: int) -> list[Item]:
    """Exactly `count` items, in order: some are repeated if there are too few, or left out if there are too many."""
    return [items[(2 * slot + 1) * len(items) // (2 * count)] for slot in range(count)]


def layout(window: Sequence[Placement]) -> Floats:
    """[K, 5]: the geometry of a window, as input for the completion model.

    Columns 0 and 1: the crop's start and end, as shares of the part of the hull that the window covers.
    Columns 2 and 3: whether the hull continues to the left and to the right of that part.
    Column 4: the logarithm of that part's length divided by its height.
    """
    first = min(one.start for one in window)
    last = max(one.end for one in window)
    whole = [one for one in window if one.whole]
    aspect = np.mean([(one.end - one.start) / one.height for one in whole]) if whole else None
    shared = (
        all(one.cut_left for one in window),
        all(one.cut_right for one in window),
        np.log(aspect or (last - first) / max(one.height for one in window)),
    )
    spans = [(0, 1) if one.whole else (np.array([one.start, one.end]) - first) / (last - first) for one in window]
    return np.array([(*span, *shared) for span in spans], np.float32)
