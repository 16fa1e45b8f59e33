"""Keeps the K best crops of a track.

Consecutive frames show nearly the same thing, so crops of the whole hull are taken some distance apart, and those of
the best quality are kept. Until the whole hull has been in view, partial crops are kept that cover as much of it as
possible.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from edge.core.boxes import FRAME_MARGIN, inside
from edge.core.pictures import Floats, Picture
from edge.core.scaling import no_wider_than
from edge.window.crop import KEPT_WIDTH_PX, Crop, Placement
from edge.window.odometer import Odometer

# Two whole crops are at least this far apart, in hull lengths or in seconds.
LEAST_SPACING = 0.15
LEAST_SPACING_S = 1.0

MOST_OCCLUSION = 0.12  # the share of a crop that may lie in another vessel's box
ENOUGH_WHOLE_CROPS = 3
ENOUGH_EXTENT = 0.85  # frame widths of hull; with more, a partly seen hull is worth matching
LEAST_WHOLE_SHARE = 0.6  # a box that is shorter than this share of the hull seen so far is not the whole hull
WIDTH_TOLERANCE = 1.1
FALSE_END = 0.15  # frame widths; if more hull than this is seen beyond a box's end, that box stopped short
LEAST_QUALITY_GAIN = 1.1  # to replace a crop, because each new crop costs a run of the trunk
STALLED_AFTER_S = 3.0
FULL_QUALITY_PX = 200  # a wider crop counts as no better


@dataclass(frozen=True)
class Observation:
    """One track in one frame."""

    picture: Picture
    box: Floats
    score: float
    in_front: Floats  # the boxes of the vessels that may hide it
    time_s: float


class WindowBuffer:
    def __init__(self, size: int, smallest_px: int) -> None:
        self.widest_px = 0  # in any frame so far
        self._size = size
        self._smallest_px = smallest_px
        self._odometer = Odometer()
        self._whole: list[Crop] = []
        self._partial: list[Crop] = []
        self._occluded: Crop | None = None  # the best occluded crop, used only if there is no other
        self._last_whole: tuple[float, float] | None = None  # its left edge in the frame, and its time
        self._improved_s = 0.0
        self._now_s = 0.0

    @property
    def crops(self) -> list[Crop]:
        if self._seen_whole:
            return self._whole
        return self._partial or ([self._occluded] if self._occluded else [])

    @property
    def complete(self) -> bool:
        """Waiting would not show more of the vessel, so it may now be called new."""
        if self._seen_whole:
            return len(self._whole) >= min(ENOUGH_WHOLE_CROPS, self._size) or self._stalled
        has_left_end = any(not crop.placement.cut_left for crop in self._partial)
        has_right_end = any(not crop.placement.cut_right for crop in self._partial)
        return (has_left_end and has_right_end) or (bool(self.crops) and self._stalled)

    @property
    def ready(self) -> bool:
        """There is enough to search for a match. That is not so while a hull is still coming into view."""
        if self._seen_whole or not self._partial:
            return self.complete
        return self.complete or _extent(self._partial) > ENOUGH_EXTENT

    @property
    def _seen_whole(self) -> bool:
        """A single whole crop is not trusted if a partial crop is wider: its box probably missed some of the hull."""
        if len(self._whole) != 1:
            return bool(self._whole)
        return all(_extent([crop]) <= WIDTH_TOLERANCE * _extent(self._whole) for crop in self._partial)

    @property
    def _stalled(self) -> bool:
        """The window has not improved for some time. With only an occluded crop, it waits three times as long."""
        return self._now_s - self._improved_s > STALLED_AFTER_S * (1 if self._whole or self._partial else 3)

    @property
    def was_wide_enough(self) -> bool:
        return self.widest_px >= self._smallest_px

    def offer(self, seen: Observation) -> None:
        """Keep this frame's crop, if it improves the window."""
        rows, columns = seen.picture.shape[:2]
        left, top, right, bottom = (seen.box * [columns, rows, columns, rows]).round().astype(int)
        pixels = seen.picture[top:bottom, left:right]
        self._now_s = seen.time_s
        if not self.crops:
            self._improved_s = seen.time_s
        if not pixels.size:
            return
        placement = self._odometer.place(seen.box, seen.picture, seen.time_s)
        self.widest_px = max(self.widest_px, int(right - left))
        if right - left < self._smallest_px:
            return
        occlusion = float(inside(seen.box[None], seen.in_front).max(initial=0))
        quality = seen.score * min((right - left) / FULL_QUALITY_PX, 1) ** 0.5 * (1 - occlusion)
        at_frame_edge = bool(seen.box[1] < FRAME_MARGIN or seen.box[3] > 1 - FRAME_MARGIN)
        crop = Crop(np.array(no_wider_than(pixels, KEPT_WIDTH_PX)), placement, quality, at_frame_edge)
        if occlusion > MOST_OCCLUSION:
            self._occluded = max(self._occluded or crop, crop, key=lambda one: (one.placement.whole, one.quality))
        else:
            self._add(crop, float(seen.box[0]))

    def take(self, later: "WindowBuffer", distance: float) -> None:
        """The crop of a later snapshot, if it improves the window. The hull has come this many frame widths."""
        self._now_s = later._now_s
        self.widest_px = max(self.widest_px, later.widest_px)
        for crop in later.crops:
            place = crop.placement
            on_hull = replace(place, start=place.start - distance, end=place.end - distance)
            self._add(crop if place.whole else replace(crop, placement=on_hull), place.start)

    def discard(self, crops: Collection[Crop]) -> None:
        """Make room for later crops, because these do not show the vessel."""
        self._whole = [crop for crop in self._whole if crop not in crops]
        self._partial = [crop for crop in self._partial if crop not in crops]
        if self._occluded in crops:
            self._occluded = None

    def _add(self, crop: Crop, left: float) -> None:
        if not crop.placement.whole:
            if len(self._whole) < 2:
                self._add_partial(crop)
        elif _extent([crop]) >= LEAST_WHOLE_SHARE * min(_extent(self._partial), 1):
            self._add_whole(crop, left)

    def _add_whole(self, crop: Crop, left: float) -> None:
        if self._last_whole:
            last_left, last_s = self._last_whole
            if not are_spaced(left - last_left, _extent([crop]), self._now_s - last_s):
                return
        if len(self._whole) == self._size:
            worst = min(self._whole, key=lambda one: one.quality)
            if crop.quality < LEAST_QUALITY_GAIN * worst.quality:
                return
            self._whole.remove(worst)
        self._whole.append(crop)
        self._last_whole = (left, self._now_s)
        self._improved_s = self._now_s
        if len(self._whole) >= 2:
            self._partial = []

    def _add_partial(self, crop: Crop) -> None:
        seen = [*self._partial, crop]
        *self._partial, crop = (_without_false_ends(one, seen) for one in seen)
        if any(_covers(kept.placement, crop.placement) for kept in self._partial):
            return
        kept = [*(one for one in self._partial if not _covers(crop.placement, one.placement)), crop]
        while len(kept) > self._size:
            kept.remove(_least_needed(kept))
        if _extent(kept) > _extent(self._partial):
            self._improved_s = self._now_s
        self._partial = kept


class SnapshotWindow(WindowBuffer):
    """No second picture may come, so one crop completes it, even a partial or an occluded one."""

    @property
    def complete(self) -> bool:
        return bool(self.crops)


def are_spaced(way: float, hull_length: float, seconds: float) -> bool:
    """Whether two views of a whole hull are far enough apart for both to be kept."""
    return abs(way) >= LEAST_SPACING * hull_length or seconds >= LEAST_SPACING_S


def _extent(crops: list[Crop]) -> float:
    """The length of hull from the first crop's start to the last one's end."""
    return max(one.placement.end for one in crops) - min(one.placement.start for one in crops) if crops else 0


def _without_false_ends(crop: Crop, seen: list[Crop]) -> Crop:
    """The detector can end a box in the middle of a plain hull. Such a crop must not stand for the rest of it."""
    place = crop.placement
    cut_left = place.cut_left or min(one.placement.start for one in seen) < place.start - FALSE_END
    cut_right = place.cut_right or max(one.placement.end for one in seen) > place.end + FALSE_END
    corrected = replace(place, cut_left=cut_left, cut_right=cut_right)
    return crop if corrected == place else replace(crop, placement=corrected)


def _least_needed(crops: list[Crop]) -> Crop:
    """The inner crop whose removal leaves the smallest gap along the hull. Of only two crops, the shorter."""
    ordered = sorted(crops, key=_order_along_hull)
    gaps = [after.placement.start - before.placement.end for before, after in zip(ordered, ordered[2:], strict=False)]
    return ordered[1 + int(np.argmin(gaps))] if gaps else min(crops, key=lambda one: _extent([one]))


def _order_along_hull(crop: Crop) -> tuple[bool, bool, float]:
    """A crop that shows an end of the hull sorts at that end, even if its estimated position disagrees."""
    return crop.placement.cut_left, not crop.placement.cut_right, crop.placement.start


def _covers(one: Placement, other: Placement) -> bool:
    """Whether `one` shows every part of the hull that `other` shows, including any end."""
    tolerance = 0.08 * (one.end - one.start)
    on_the_left = not one.cut_left or (other.cut_left and other.start > one.start - tolerance)
    on_the_right = not one.cut_right or (other.cut_right and other.end < one.end + tolerance)
    return on_the_left and on_the_right
