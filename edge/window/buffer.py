"""Keeps a track's K best crops.

Consecutive frames are one picture. Crops of the whole hull are taken some way apart and kept by
quality; while the hull has never been whole, they are kept by how much of it they cover.
"""

from dataclasses import dataclass

import numpy as np

from edge.core.boxes import inside
from edge.core.pictures import Floats, Picture
from edge.core.scaling import no_wider_than
from edge.window.crop import KEPT_WIDTH_PX, Crop, Placement
from edge.window.odometer import Odometer

APART = 0.15  # hull lengths between two whole crops,
APART_S = 1.0  # or this long
CLEAR = 0.12  # of a crop that may lie in another vessel's box
FIRST_LOOK = 3  # crops
FILLS_FRAME = 0.85
SHRUNKEN = 0.6  # a box that is shorter than this share of what has been seen of the hull is not the whole of it
WIDER = 1.1
STALLED_S = 3.0
SHARP_PX = 200


@dataclass(frozen=True)
class Observation:
    """One track in one frame."""

    picture: Picture
    box: Floats
    score: float
    others: Floats  # the boxes of the other vessels
    time_s: float


class WindowBuffer:
    def __init__(self, size: int, smallest_px: int) -> None:
        self._size, self._smallest_px = size, smallest_px
        self._odometer = Odometer()
        self._whole: list[Crop] = []
        self._stretches: list[Crop] = []
        self._crowded: Crop | None = None  # the best of the overlapped crops, for when no clear one comes
        self._taken: tuple[float, float] | None = None  # the place and time of the last whole crop
        self._gained_s = self._now_s = 0.0

    @property
    def crops(self) -> list[Crop]:
        return self._whole if self._seen_whole else self._stretches or ([self._crowded] if self._crowded else [])

    @property
    def complete(self) -> bool:
        """There is enough to call a vessel new: waiting would not show more of it."""
        if self._seen_whole:
            return len(self._whole) >= min(FIRST_LOOK, self._size) or self._stalled
        places = [crop.placement for crop in self._stretches]
        both_ends = not all(one.cut_left for one in places) and not all(one.cut_right for one in places)
        return both_ends or (bool(self.crops) and self._stalled)

    @property
    def ready(self) -> bool:
        """There is enough to look for a match. A hull that is still coming into view is waited for."""
        if self._seen_whole or not self._stretches:
            return self.complete
        return self.complete or _extent(self._stretches) > FILLS_FRAME

    @property
    def _seen_whole(self) -> bool:
        """One box that is clear of the frame's sides may be a piece of the hull, if a wider one was cut by them."""
        if len(self._whole) != 1:
            return bool(self._whole)
        return all(_extent([one]) <= WIDER * _extent(self._whole) for one in self._stretches)

    @property
    def _stalled(self) -> bool:
        return self._now_s - self._gained_s > STALLED_S * (1 if self._whole or self._stretches else 3)

    def offer(self, sight: Observation) -> None:
        rows, columns = sight.picture.shape[:2]
        left, top, right, bottom = (sight.box * [columns, rows, columns, rows]).round().astype(int)
        cut_out = sight.picture[top:bottom, left:right]
        self._now_s = sight.time_s
        if not self.crops:
            self._gained_s = sight.time_s
        if not cut_out.size:
            return
        placement = self._odometer.place(sight.box, cut_out, columns / rows, sight.time_s)
        if right - left < self._smallest_px:
            return
        hidden = float(inside(sight.box[None], sight.others).max(initial=0))
        quality = sight.score * min((right - left) / SHARP_PX, 1) ** 0.5 * (1 - hidden)
        crop = Crop(np.array(no_wider_than(cut_out, KEPT_WIDTH_PX)), placement, quality)
        if hidden > CLEAR:
            self._crowded = max(self._crowded or crop, crop, key=lambda one: (one.placement.whole, one.quality))
        elif placement.whole and _extent([crop]) >= SHRUNKEN * min(_extent(self._stretches), 1):
            self._add_whole(crop, float(sight.box[0]))
        elif not (self._whole[1:] or placement.whole):
            self._add_stretch(crop)

    def _add_whole(self, crop: Crop, place: float) -> None:
        if (
            self._taken
            and abs(place - self._taken[0]) < APART * _extent([crop])
            and self._now_s - self._taken[1] < APART_S
        ):
            return
        if len(self._whole) == self._size:
            worst = min(self._whole, key=lambda one: one.quality)
            if crop.quality < 1.1 * worst.quality:  # each new crop costs a run of the trunk
                return
            self._whole.remove(worst)
        self._whole.append(crop)
        self._taken, self._gained_s = (place, self._now_s), self._now_s
        if self._whole[1:]:
            self._stretches = []

    def _add_stretch(self, crop: Crop) -> None:
        if any(_covers(kept.placement, crop.placement) for kept in self._stretches):
            return
        extent = _extent(self._stretches)
        kept = [*(one for one in self._stretches if not _covers(crop.placement, one.placement)), crop]
        while len(kept) > self._size:  # drop the crop whose neighbours lie closest; the ends stay
            along = sorted(kept, key=_order_along_hull)
            gaps = [
                after.placement.start - before.placement.end for before, after in zip(along, along[2:], strict=False)
            ]
            kept.remove(along[1 + int(np.argmin(gaps))] if gaps else min(kept, key=lambda one: _extent([one])))
        self._stretches = kept
        if _extent(kept) > extent:
            self._gained_s = self._now_s


class SnapshotWindow(WindowBuffer):
    """One picture is all that will be seen, even if the frame or another vessel hides some of the hull."""

    @property
    def complete(self) -> bool:
        return bool(self.crops)


def _extent(crops: list[Crop]) -> float:
    return max(one.placement.end for one in crops) - min(one.placement.start for one in crops) if crops else 0


def _order_along_hull(crop: Crop) -> tuple[bool, bool, float]:
    """A crop that shows an end is at that end, whatever the odometer has made of it."""
    return crop.placement.cut_left, not crop.placement.cut_right, crop.placement.start


def _covers(one: Placement, other: Placement) -> bool:
    """`other` shows no stretch of the hull, and no end of it, that `one` does not."""
    slack = 0.08 * (one.end - one.start)
    left = not one.cut_left or (other.cut_left and other.start > one.start - slack)
    return left and (not one.cut_right or (other.cut_right and other.end < one.end + slack))
