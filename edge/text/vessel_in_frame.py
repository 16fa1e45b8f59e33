"""One vessel in one frame: how well it shows, where to search it for text, and which text is its own."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from edge.core.boxes import FRAME_MARGIN, inside, sizes
from edge.core.frame import Frame
from edge.core.pictures import Floats
from edge.text.finder import TextBox
from edge.text.reader import Region, ends_of, with_margin

Part = Literal["whole", "left", "right"]

SEARCH_PIXELS = 64_000  # what the text detector is given for a hull or for one of its ends, unless that is too coarse
MOST_SEARCH_PIXELS = 400_000
LEAST_SCALE = 0.7  # at which the detector still finds letters of 10 px
END_HEIGHTS = 1.5  # how much of a hull that is cut by the frame counts as its end, in its own heights
SIDE_FROM = 0.4  # from this far down its box, a vessel is mostly its side
OWN_FROM = 0.55  # from this far down its box, a vessel hides whatever is behind it


@dataclass(frozen=True, eq=False)
class VesselInFrame:
    """Boxes are in shares of the frame. Only what needs pixels converts the frame."""

    frame: Frame
    box: Floats
    others: Floats  # the boxes of the other vessels in the frame
    last_whole: Floats | None = None  # its box when it last showed both ends

    def shows(self, end: Part) -> bool:
        return bool(self.box[0] > FRAME_MARGIN if end == "left" else self.box[2] < 1 - FRAME_MARGIN)

    @property
    def part(self) -> Part | None:
        """None if it shows neither end, or too little of one."""
        if self.shows("left") and self.shows("right"):
            return "whole"
        if (self.box[2] - self.box[0]) * self.frame.aspect < min(END_HEIGHTS * self.size, 0.5 * self.frame.aspect):
            return None
        return "left" if self.shows("left") else "right" if self.shows("right") else None

    @property
    def size(self) -> float:
        return float(self.box[3] - self.box[1])

    @cached_property
    def quality(self) -> float:
        """Higher for a hull that is larger, sharper and less hidden."""
        thumbnail = self.frame.thumbnail
        left, top, right, bottom = (self.box * np.tile(thumbnail.shape[::-1], 2)).round().astype(int)
        pixels = thumbnail[top:bottom, left:right]
        sharpness = cv2.norm(cv2.Laplacian(pixels, cv2.CV_16S), cv2.NORM_L1) / pixels.size if pixels.size else 0
        return float(self.size * sharpness**0.5 * (1 - 0.9 * inside(self.box[None], self.others).max(initial=0)))

    @cached_property
    def hull(self) -> Floats:
        """Its box in pixels."""
        return np.asarray(self.box * self._frame_size)

    @property
    def uncut_hull(self) -> Floats:
        """`hull` with the part that has left the frame, or a name would seem to be amidships on what remains."""
        if self.last_whole is None or self.part not in ("left", "right"):
            return self.hull
        left, _, right, bottom = self.box
        length, height = np.maximum(sizes(self.box), sizes(self.last_whole))
        start = left if self.part == "left" else right - length
        return np.asarray(self._frame_size * [start, bottom - height, start + length, bottom])

    def regions(self) -> list[Region]:
        """Where to search for text."""
        return self._regions(with_margin(self.hull))

    def other_regions(self) -> list[Region]:
        """For a second search: in the negative, and without the masts and cranes that distract the detector."""
        left, top, right, bottom = with_margin(self.hull)
        side = [left, top + SIDE_FROM * (bottom - top), right, bottom]
        return [replace(one, negative=True) for one in self._regions(side)]

    def owns(self, text: TextBox) -> bool:
        """False for text that may be on another vessel, and for text that the frame's edge may have cut."""
        bounds = text.bounds() / self._frame_size
        if bounds[0] <= 0 or bounds[2] >= 1:
            return False
        is_low = (bounds[1] + bounds[3]) / 2 > self.box[1] + OWN_FROM * self.size
        rivals = self.others[self.others[:, 3] > self.box[3] - 0.1 * self.size] if is_low else self.others
        return bool(inside(bounds[None], rivals).max(initial=0) < 0.5)

    def _regions(self, bounds: list[float]) -> list[Region]:
        """A large hull is searched coarsely as a whole, and finely at its ends."""
        if self.part == "whole":
            whole = Region.within(bounds, SEARCH_PIXELS)
            return [whole] if whole.scale >= LEAST_SCALE else [whole, *map(_end_region, ends_of(bounds))]
        left, top, right, bottom = bounds
        length = min(END_HEIGHTS * (bottom - with_margin(self.hull)[1]), right - left)
        start = left if self.part == "left" else right - length
        return [_end_region([start, top, start + length, bottom])]

    @property
    def _frame_size(self) -> Floats:
        return np.tile(self.frame.picture.shape[1::-1], 2).astype(float)


def _end_region(bounds: list[float]) -> Region:
    scale = max(Region.within(bounds, SEARCH_PIXELS).scale, LEAST_SCALE)
    return Region.within(bounds, MOST_SEARCH_PIXELS, scale)
