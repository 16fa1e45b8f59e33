"""Keeps one track for a vessel under way that is hidden for a while, as behind an oncoming barge."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from edge.core.boxes import FRAME_MARGIN, inside, sizes
from edge.core.pictures import Floats, Picture
from edge.track.mooring import LEAST_LIKENESS
from edge.track.state import TrackState
from edge.track.templates import COLUMNS, ROWS, SHIFTS, PatchReader

HISTORY_S = 15
WHOLE_SHARE = 0.9  # of its greatest width. A narrower box is already partly hidden
LEAST_TRAVEL = 0.25  # in sizes of its box. Less gives no course
LONGEST_HIDDEN_S = 20
LONGEST_COVERED_S = 120  # while another vessel is where it should be
COVERED_SHARE = 0.3
# How far it may be from where it is expected: a share of its width and height, and a share of the way since.
PLACE_ERROR = np.array([0.5, 0.3])
SPEED_ERROR = 0.4
MOST_GROWTH = 1.5
FEWEST_COLUMNS = 3


class _Sighting(NamedTuple):
    track: TrackState
    pattern: Floats


@dataclass(eq=False)
class _HiddenVessel:
    last_whole: _Sighting
    speed: Floats  # [2], in shares of the frame
    missed_since_s: float  # or since it was last covered

    @classmethod
    def after(cls, sightings: Sequence[_Sighting]) -> Self | None:
        """None unless it was on a course, and has vanished away from the frame's sides."""
        widths = np.array([sizes(one.track.box)[0] for one in sightings])
        whole = sightings[np.flatnonzero(widths >= WHOLE_SHARE * widths.max())[-1]]
        first, last = sightings[0].track, sightings[-1].track
        left, _, right, down = whole.track.box - first.box
        travel = np.array([max(left, right, key=abs), down])  # an edge stands still while the hull comes into view
        if (np.abs(travel) < LEAST_TRAVEL * sizes(whole.track.box)).all() or _is_cut_off(last.box):
            return None
        return cls(whole, travel / (whole.track.seen_s - first.seen_s), last.seen_s)

    def expected(self, time_s: float) -> Floats:
        track = self.last_whole.track
        return track.box + np.tile(self.speed, 2) * (time_s - track.seen_s)

    def is_overdue(self, time_s: float) -> bool:
        middle = self.expected(time_s).reshape(2, 2).mean(0)
        is_late = time_s - self.missed_since_s > LONGEST_HIDDEN_S
        is_late |= time_s - self.last_whole.track.seen_s > LONGEST_COVERED_S
        return bool(is_late or (np.abs(middle - 0.5) > 0.5).any())

    def likeness(self, new: TrackState, patches: PatchReader) -> float:
        """0 unless the new track is on its course. Its bow comes out first, so only that part is compared."""
        track = self.last_whole.track
        size = sizes(track.box)
        bow = 2 if self.speed[0] > 0 else 0
        errors = (new.box - self.expected(new.seen_s))[[bow, 3]]
        allowed = PLACE_ERROR * size + SPEED_ERROR * np.abs(self.speed) * (new.seen_s - track.seen_s)
        if (np.abs(errors) > allowed).any() or (sizes(new.box) > MOST_GROWTH * size).any() or _is_cut_off(new.box):
            return 0
        box = track.box + np.tile((new.box - track.box)[[bow, 3]], 2)
        count = int(np.clip(COLUMNS * sizes(new.box)[0] / size[0], FEWEST_COLUMNS, COLUMNS))
        columns = np.s_[-count:] if bow else np.s_[:count]
        found = _cut(patches.patterns(box + SHIFTS * np.tile(size, 2)), columns)
        return float((found @ _cut(self.last_whole.pattern, columns)[0]).max())


class Occlusions:
    """Stands behind the tracker. It holds back the end of a track whose vessel may come out again, and gives that
    track's number to a new one that appears on its course and looks like it."""

    def __init__(self) -> None:
        self._sightings: dict[int, deque[_Sighting]] = {}  # these two are by the number that is given out
        self._hidden: dict[int, _HiddenVessel] = {}
        self._numbers: dict[int, int] = {}  # by the tracker's own

    def update(
        self, seen: Sequence[TrackState], ended: Sequence[int], thumbnail: Picture, time_s: float
    ) -> tuple[list[TrackState], list[int]]:
        """Takes what the tracker has returned, and returns the same."""
        ended = [self._numbers.pop(one, one) for one in ended]
        for number in ended:
            if (sightings := self._sightings.pop(number, None)) and (hidden := _HiddenVessel.after(sightings)):
                self._hidden[number] = hidden
        overdue = [number for number, one in self._hidden.items() if one.is_overdue(time_s)]
        gone = overdue + [number for number in ended if number not in self._hidden]
        for number in overdue:
            del self._hidden[number]
        if any(not track.moored for track in seen):
            patches = PatchReader(thumbnail)
        tracks = []
        for track in seen:
            if track.number not in self._numbers:
                self._numbers[track.number] = track.number if track.moored else self._number_for(track, patches)
            if (number := self._numbers[track.number]) != track.number:
                track = replace(track, number=number, has_moved=True)
            if track.moored:
                self._sightings.pop(number, None)
            else:
                self._remember(_Sighting(track, patches.patterns(track.box[None])[0]))
            tracks.append(track)
        self._note_covered(tracks, time_s)
        return tracks, gone

    def _number_for(self, new: TrackState, patches: PatchReader) -> int:
        alike = [number for number, one in self._hidden.items() if one.likeness(new, patches) >= LEAST_LIKENESS]
        if len(alike) != 1:
            return new.number
        del self._hidden[alike[0]]
        return alike[0]

    def _remember(self, sighting: _Sighting) -> None:
        sightings = self._sightings.setdefault(sighting.track.number, deque())
        sightings.append(sighting)
        while sighting.track.seen_s - sightings[0].track.seen_s > HISTORY_S:
            sightings.popleft()

    def _note_covered(self, seen: Sequence[TrackState], time_s: float) -> None:
        boxes = np.reshape([one.box for one in seen], (-1, 4))
        for hidden in self._hidden.values():
            if inside(hidden.expected(time_s)[None], boxes).max(initial=0) > COVERED_SHARE:
                hidden.missed_since_s = time_s


def _is_cut_off(box: Floats) -> bool:
    return bool(box[0] < FRAME_MARGIN or box[2] > 1 - FRAME_MARGIN)


def _cut(patterns: Floats, columns: slice) -> Floats:
    """[n, d]: the patterns of these columns alone."""
    cells = patterns.reshape(-1, ROWS, COLUMNS)[..., columns]
    centred = (cells - cells.mean(2, keepdims=True)).reshape(len(cells), -1)
    return np.asarray(centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6))
