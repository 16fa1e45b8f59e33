"""Reads one track over its frames.

The hull is searched for text in its best frame. Each line is then looked up again in later frames, at its place on
the hull, until it is sure. A line counts once it has been found there twice. So a sign on the quay, an overlay and
the name of an untracked boat do not count, because they do not move with the hull.
"""

import math
import threading
from dataclasses import dataclass, field, replace

import numpy as np

from edge.core.pictures import Floats
from edge.text.alignment import combined, is_same_line
from edge.text.looks import Look, Part
from edge.text.reader import LARGEST_SCALE, Region, TextLine, TextReader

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
FIRST_RETRY_S = (
    1.5  # and so is one that stays, after pauses that grow: the light changes, and things get out of the way
)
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

    def is_due(self, look: Look) -> bool:
        if self.moves_with_hull is False or self.misses >= MOST_MISSES or not look.shows(self.end):
            return False
        if abs(look.frame.stream_s - self.tried_s) < FOLLOW_UP_PAUSE_S:
            return False
        can_be_tested = self.moves_with_hull is None and self._has_travelled(look)
        return can_be_tested or (self.follow_ups < MOST_FOLLOW_UPS and not self.is_sure)

    def region(self, look: Look) -> Region:
        """Where the line should be now, with room for the unsteady box of the hull and for letters that were hidden."""
        box = self.lines[-1].box
        growth = float(np.clip(look.size / self.last_size, 0.7, 1.4))
        centre = _anchor(look, self.end) + growth * ([box.x, box.y] - self.last_anchor)
        hull = look.hull[2:] - look.hull[:2]
        reach = growth * (box.bounds()[2:] - box.bounds()[:2]) * [0.9, 0.7] + hull * [0.04, 0.08]
        scale = min(FOLLOW_UP_HEIGHT_PX / (growth * box.height), LARGEST_SCALE)
        return Region([*(centre - reach), *(centre + reach)], scale)

    def note(self, line: TextLine | None, look: Look) -> None:
        """The result of a follow-up."""
        self.follow_ups += 1
        self.tried_s = look.frame.stream_s
        self.misses = 0 if line else self.misses + 1
        if self.moves_with_hull is None and (line or (self.misses >= MOST_MISSES and self._has_travelled(look))):
            first = self.lines[0].box
            moved = math.hypot(line.box.x - first.x, line.box.y - first.y) if line else 0
            way = self._way(look)
            self.lags = moved < LEAST_FOLLOWING * way and way > BOX_JITTER * float(look.hull[2] - look.hull[0])
            self.moves_with_hull = not self.lags if self._has_travelled(look) else None
        if line:
            self.lines = [*self.lines[:1], *self.lines[1:][-MOST_FOLLOW_UPS:], line]
            self.last_anchor = _anchor(look, self.end)
            self.last_size = look.size
            reading = combined([one.reading for one in self.lines], FRAME_CORRELATION)
            best = max(self.lines, key=lambda one: (one.reading.key == reading.key, one.reading.score))
            self.result = replace(best, reading=reading)

    def _way(self, look: Look) -> float:
        """How far the hull has moved since the first reading, in pixels."""
        return math.hypot(*(_anchor(look, self.end) - self.first_anchor))

    def _has_travelled(self, look: Look) -> bool:
        return bool(self._way(look) > max(3 * self.lines[0].box.height, CLEAR_TRAVEL * (look.hull[2] - look.hull[0])))


class TrackText:
    """`offer` never waits for a model, so one thread may offer frames while another reads."""

    def __init__(self) -> None:
        self._reading = threading.Lock()
        self._candidates: dict[Part, Look] = {}  # the best frames that have not been searched
        self._recent: tuple[Look, ...] = ()
        self._searched: dict[Part, float] = {}  # the hull's size at the last search
        self._followed: tuple[_FollowedLine, ...] = ()
        self._retry_s = math.inf
        self._pause_s: float = FIRST_RETRY_S

    def offer(self, look: Look) -> None:
        if (part := look.part) and self._is_worth_searching(part, look):
            best = self._candidates.get(part)
            if not best or look.quality > best.quality:
                self._candidates[part] = look
        is_needed = self._candidates or any(one.is_due(look) for one in self._followed)
        self._recent = (*self._recent[-1:], look) if is_needed else ()

    @property
    def has_work(self) -> bool:
        """The first search does not count. It waits for the first match, so that it has more frames to choose from."""
        return bool(self._searched and self._recent)

    def read(self, reader: TextReader) -> tuple[TextLine, ...]:
        """Do what is due, and return the lines that count."""
        with self._reading:
            recent = self._recent
            for part in ("whole", "left", "right"):
                if (look := self._candidates.pop(part, None)) and self._is_worth_searching(part, look):
                    self._search(reader, part, look)
            for followed in self._followed:
                if look := next(filter(followed.is_due, reversed(recent)), None):
                    self._follow_up(reader, followed, look)
            return tuple(one.result for one in self._followed if one.counts)

    def _is_worth_searching(self, part: Part, look: Look) -> bool:
        searched = max(self._searched.get(part, 0), self._searched.get("whole", 0))
        if not searched:
            return True
        counted = [one for one in self._followed if one.counts]
        if counted and all(one.is_sure for one in counted):
            return False
        return look.size >= GROWTH * searched or look.frame.stream_s >= self._retry_s

    def _search(self, reader: TextReader, part: Part, look: Look) -> None:
        if look.frame.stream_s >= self._retry_s:
            self._pause_s = min(4 * self._pause_s, LONGEST_RETRY_S)
        self._retry_s = look.frame.stream_s + self._pause_s
        self._searched[part] = look.size
        self._followed = tuple(one for one in self._followed if one.counts or one.misses < MOST_MISSES)
        self._add(_read(reader, look, look.regions(), SEARCH_LINES), look)

    def _follow_up(self, reader: TextReader, followed: _FollowedLine, look: Look) -> None:
        lines = _read(reader, look, [followed.region(look)], 2)
        same = next((one for one in lines if is_same_line(one.reading, followed.result.reading)), None)
        followed.note(same, look)
        self._add([one for one in lines if one is not same], look)

    def _add(self, lines: list[TextLine], look: Look) -> None:
        for line in lines:
            known = next((one for one in self._followed if is_same_line(one.result.reading, line.reading)), None)
            nearer: Part = "left" if line.box.x < (look.hull[0] + look.hull[2]) / 2 else "right"
            end = nearer if look.part in ("whole", None) else look.part
            if not known and end and len(self._followed) < MOST_LINES:
                anchor = _anchor(look, end)
                self._followed += (_FollowedLine([line], end, anchor, anchor, look.size, look.frame.stream_s),)
            elif known and known.end == end and known.tried_s != look.frame.stream_s:
                known.note(line, look)


def _read(reader: TextReader, look: Look, regions: list[Region], most: int) -> list[TextLine]:
    lines = reader.read(look.frame.picture, regions, most, lambda box: box.score >= LEAST_BOX_SCORE and look.owns(box))
    return [one.on_hull(look.hull) for one in lines if reader.classifier.may_identify(one.reading)]


def _anchor(look: Look, end: Part) -> Floats:
    """This end of the hull, at the waterline."""
    return np.asarray(look.hull[[0 if end == "left" else 2, 3]])
