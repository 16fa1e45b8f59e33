"""A crop of a hull and where on the hull it lies. Training prepares its crops with this code too."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from edge.core.pictures import Floats, Picture
from edge.core.scaling import no_wider_than

KEPT_WIDTH_PX = 448
LAYOUT_SIZE = 5
Item = TypeVar("Item")


@dataclass(frozen=True)
class Placement:
    """A crop's place along the hull, left to right, in any one unit of length and from any one origin."""

    start: float
    end: float
    height: float
    cut_left: bool = False  # the hull goes on beyond the frame
    cut_right: bool = False

    @property
    def whole(self) -> bool:
        return not (self.cut_left or self.cut_right)


@dataclass(frozen=True, eq=False)
class Crop:
    picture: Picture
    placement: Placement
    quality: float = 1.0

    @classmethod
    def of_photograph(cls, picture: Picture) -> "Crop":
        return cls(no_wider_than(picture, KEPT_WIDTH_PX), Placement(0, picture.shape[1], picture.shape[0]))


def filled(items: Sequence[Item], count: int) -> list[Item]:
    """Exactly `count` items, in order: repeated if there are too few, thinned if too many."""
    return [items[(2 * slot + 1) * len(items) // (2 * count)] for slot in range(count)]


def layout(window: Sequence[Placement]) -> Floats:
    """[K, 5]: what the tracker knows of a window, for the completion model.

    Each crop's start and end, as shares of the stretch that the window covers; whether the hull goes on
    to the left and to the right of that stretch; and the logarithm of its length over its height.
    """
    first, last = min(one.start for one in window), max(one.end for one in window)
    whole = [one for one in window if one.whole]
    aspect = np.mean([(one.end - one.start) / one.height for one in whole]) if whole else None
    shared = (
        all(one.cut_left for one in window),
        all(one.cut_right for one in window),
        np.log(aspect or (last - first) / max(one.height for one in window)),
    )
    spans = [(0, 1) if one.whole else (np.array([one.start, one.end]) - first) / (last - first) for one in window]
    return np.array([(*span, *shared) for span in spans], np.float32)
