"""Reads one track over its frames.

The hull is searched for text in its best frame. Each line is then looked up again in later frames, at its place on
the hull, until it is sure. A line counts once it has been found there twice. So a sign on the quay, an overlay and
the name of an untracked boat do not count, because they do not move with the hull.
"""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from edge.core.pictures import Floats
from edge.text.alignment import combined, is_same_line
from edge.text.finder import TextBox
from edge.text.reader import LARGEST_SCALE, Region, TextLine, TextReader
from edge.text.vessel_in_frame import Part, VesselInFrame

SEARCH_LINES = 3  # read in each region
LEAST_BOX_SCORE = 0.6
MOST_LINES = 4  # followed at a time
MOST_FOLLOW_UPS = 8  # of one line
MOST_MISSES = 2  # in a row
SURE_ENOUGH = 0.98
FRAME_CORRELATION = 0.5  # between the errors in the frames of one track, which have the same light and viewpoint
BOX_JITTER = 0.04  # of its length. A hull whose box has moved less may lie still
CLEAR_TRAVEL = 0.12
LEAST_FOLLOWING = 0.4  # the share of its hull's way that a line must have moved
FOLLOW_UP_PAUSE_S = 0.35
FOLLOW_UP_HEIGHT_PX = 11  # a line's box is enlarged to this for the detector
GROWTH = 1.4  # a hull that has grown by this much is searched again
# So is one that stays, after pauses that grow: the light changes, and things get out of the way.
FIRST_RETRY_S = 1.5
LONGEST_RETRY_S = 3600


@dataclass(eq=False)
class _FollowedLine:
    lines: list[TextLine]  # one for each frame that it was read in
    end: Part  # the end of the hull that it is nearer to
    first_anchor: Floats  # where that end was at the first reading, in pixels
    last_anchor: Floats
    last_size: float
    tried_s: float
    follow_ups: int = 0
    misses: int = 0
    moves_with_hull: bool | None = None  # None until the hull has moved far enough to tell
    lags: bool = False  # it has so far stayed behind
    result: TextLine = field(init=False)

    def __post_init__(self) -> None:
        self.result = self.lines[0]

    @property
    def counts(self) -> bool:
        return len(self.lines) >= 2 and (not self.lags if self.moves_with_hull is None else self.moves_with_hull)

    @property
    def is_sure(self) -> bool:
        """Two frames agree on its length, so it is probably not half hidden."""
        reading = self.result.reading
        whole = sum(len(one.reading.slots) == len(reading.slots) for one in self.lines)
        return self.counts and whole >= 2 and reading.score >= SURE_ENOUGH

    def is_due(self, vessel: VesselInFrame) -> bool:
        if self.moves_with_hull is False or self.misses >= MOST_MISSES or not vessel.shows(self.end):
            return False
        if abs(vessel.frame.stream_s - self.tried_s) < FOLLOW_UP_PAUSE_S:
            return False
        can_be_tested = self.moves_with_hull is None and self._has_travelled(vessel)
        return can_be_tested or (self.follow_ups < MOST_FOLLOW_UPS and not self.is_sure)

    def region(self, vessel: VesselInFrame) -> Region:
        """Where the line should be now, with room for the unsteady box of the hull and for letters that were hidden."""
        box = self.lines[-1].box
        growth = float(np.clip(vessel.size / self.last_size, 0.7, 1.4))
        centre = _anchor(vessel, self.end) + growth * ([box.x, box.y] - self.last_anchor)
        hull = vessel.hull[2:] - vessel.hull[:2]
        reach = growth * (box.bounds()[2:] - box.bounds()[:2]) * [0.9, 0.7] + hull * [0.04, 0.08]
        scale = min(FOLLOW_UP_HEIGHT_PX / (growth * box.height), LARGEST_SCALE)
        return Region([*(centre - reach), *(centre + reach)], scale, negative=self.misses > 0)

    def note(self, line: TextLine | None, vessel: VesselInFrame) -> None:
        """The result of a follow-up."""
        self.follow_ups += 1
        self.tried_s = vessel.frame.stream_s
        self.misses = 0 if line else self.misses + 1
        if self.moves_with_hull is None and (line or (self.misses >= MOST_MISSES and self._has_travelled(vessel))):
            first = self.lines[0].box
            moved = math.hypot(line.box.x - first.x, line.box.y - first.y) if line else 0
            way = self._way(vessel)
            self.lags = moved < LEAST_FOLLOWING * way and way > BOX_JITTER * float(vessel.hull[2] - vessel.hull[0])
            self.moves_with_hull = not self.lags if self._has_travelled(vessel) else None
        if line:
            self.lines = [*self.lines[:1], *self.lines[1:][-MOST_FOLLOW_UPS:], line]
            self.last_anchor = _anchor(vessel, self.end)
            self.last_size = vessel.size
            reading = combined([one.reading for one in self.lines], FRAME_CORRELATION)
            best = max(self.lines, key=lambda one: (one.reading.key == reading.key, one.reading.score))
            self.result = replace(best, reading=reading)

    def _way(self, vessel: VesselInFrame) -> float:
        """How far the hull has moved since the first reading, in pixels."""
        return math.hypot(*(_anchor(vessel, self.end) - self.first_anchor))

    def _has_travelled(self, vessel: VesselInFrame) -> bool:
        return bool(
            self._way(vessel) > max(3 * self.lines[0].box.height, CLEAR_TRAVEL * (vessel.hull[2] - vessel.hull[0]))
        )


class TrackText:
    """One thread may offer frames while others read. None of them waits for another."""

    def __init__(self, in_small_stream: bool = False) -> None:
        self.in_small_stream = in_small_stream
        self.lines: tuple[TextLine, ...] = ()  # those that count
        self._reading = threading.Lock()
        self._candidates: dict[Part, VesselInFrame] = {}  # the best frames that have not been searched
        self._recent: tuple[VesselInFrame, ...] = ()
        self._searched: dict[Part, float] = {}  # the hull's size at the last search
        self._followed: tuple[_FollowedLine, ...] = ()
        self._searched_otherwise = False  # the last search was of `other_regions`
        self._last_whole: Floats | None = None
        self._retry_s = math.inf
        self._pause_s: float = FIRST_RETRY_S

    def offer(self, vessel: VesselInFrame) -> None:
        self._last_whole = vessel.box if vessel.part == "whole" else self._last_whole
        vessel = replace(vessel, last_whole=self._last_whole)
        if (part := vessel.part) and self._is_worth_searching(part, vessel):
            best = self._candidates.get(part)
            if not best or vessel.quality > best.quality:
                self._candidates[part] = vessel
        is_needed = self._candidates or any(one.is_due(vessel) for one in self._followed)
        self._recent = (*self._recent[-1:], vessel) if is_needed else ()

    @property
    def has_work(self) -> bool:
        """The first search does not count. It waits for the first match, so that it has more frames to choose from."""
        return bool(self._searched and self._recent)

    def read(self, reader: TextReader) -> None:
        """Do what is due, unless another thread is reading. A match must not wait for a thread of low priority."""
        if not self._reading.acquire(blocking=False):
            return
        try:
            recent = self._recent
            for part in ("whole", "left", "right"):
                if (vessel := self._candidates.pop(part, None)) and self._is_worth_searching(part, vessel):
                    self._search(reader, part, vessel)
            for followed in self._followed:
                if vessel := next(filter(followed.is_due, reversed(recent)), None):
                    self._follow_up(reader, followed, vessel)
            self.lines = tuple(one.result for one in self._followed if one.counts)
        finally:
            self._reading.release()

    def _searched_size(self, part: Part) -> float:
        return max(self._searched.get(part, 0), self._searched.get("whole", 0))

    def _is_worth_searching(self, part: Part, vessel: VesselInFrame) -> bool:
        searched = self._searched_size(part)
        if not searched:
            return True
        counted = [one for one in self._followed if one.counts]
        if counted and all(one.is_sure for one in counted):
            return False
        return vessel.size >= GROWTH * searched or vessel.frame.stream_s >= self._retry_s

    def _search(self, reader: TextReader, part: Part, vessel: VesselInFrame) -> None:
        has_grown = vessel.size >= GROWTH * self._searched_size(part)
        self._searched_otherwise = not (has_grown or self._searched_otherwise)  # the same search would fail again
        regions = vessel.other_regions() if self._searched_otherwise else vessel.regions()
        if vessel.frame.stream_s >= self._retry_s:
            self._pause_s = min(4 * self._pause_s, LONGEST_RETRY_S)
        self._retry_s = vessel.frame.stream_s + self._pause_s
        self._searched[part] = vessel.size
        self._followed = tuple(one for one in self._followed if one.counts or one.misses < MOST_MISSES)
        self._add(_read(reader, vessel, regions, SEARCH_LINES), vessel)

    def _follow_up(self, reader: TextReader, followed: _FollowedLine, vessel: VesselInFrame) -> None:
        region = followed.region(vessel)
        lines = _read(reader, vessel, [region], 2, lambda box: not _is_cut_neighbour(box, region))
        same = next((one for one in lines if is_same_line(one.reading, followed.result.reading)), None)
        followed.note(same, vessel)
        self._add([one for one in lines if one is not same], vessel)

    def _add(self, lines: list[TextLine], vessel: VesselInFrame) -> None:
        for line in lines:
            known = next((one for one in self._followed if is_same_line(one.result.reading, line.reading)), None)
            nearer: Part = "left" if line.box.x < (vessel.hull[0] + vessel.hull[2]) / 2 else "right"
            end = nearer if vessel.part in ("whole", None) else vessel.part
            if not known and end and len(self._followed) < MOST_LINES:
                anchor = _anchor(vessel, end)
                self._followed += (_FollowedLine([line], end, anchor, anchor, vessel.size, vessel.frame.stream_s),)
            elif known and known.end == end and known.tried_s != vessel.frame.stream_s:
                known.note(line, vessel)


def _read(
    reader: TextReader,
    vessel: VesselInFrame,
    regions: list[Region],
    most: int,
    wanted: Callable[[TextBox], bool] = bool,
) -> list[TextLine]:
    lines = reader.read(
        vessel.frame.picture,
        regions,
        most,
        lambda box: box.score >= LEAST_BOX_SCORE and vessel.owns(box) and wanted(box),
    )
    return [one.on_hull(vessel.uncut_hull) for one in lines if reader.classifier.may_identify(one.reading)]


def _is_cut_neighbour(box: TextBox, region: Region) -> bool:
    """The region around one line may hold the end of the next, which must not be taken for a word."""
    left, _, right, _ = region.bounds
    start, _, end, _ = box.bounds()
    return bool((start <= left or end >= right) and not start < (left + right) / 2 < end)


def _anchor(vessel: VesselInFrame, end: Part) -> Floats:
    """This end of the hull, at the waterline."""
    return np.asarray(vessel.hull[[0 if end == "left" else 2, 3]])
