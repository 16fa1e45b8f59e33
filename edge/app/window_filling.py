"""Tells when a track's window is filling, and so needs more frames, and larger ones, than the tracker does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from edge.core.boxes import shows_both_ends, sizes
from edge.text.track_text import GROWTH
from edge.track.state import Track

# A vessel's window fills within this time of its coming into view, becoming whole, starting to move or having grown.
FILLING_S = 5


@dataclass(frozen=True)
class _Progress:
    milestones: frozenset[str]
    latest_s: float  # when the last of them was reached, or the hull had grown
    height: float  # the hull's greatest, while its window was filling

    def is_filling(self, now_s: float) -> bool:
        return now_s - self.latest_s < FILLING_S


class WindowFilling:
    def __init__(self) -> None:
        self._progress: dict[int, _Progress] = {}  # by track number
        self._now_s = 0.0

    def update(self, tracks: Sequence[Track], now_s: float) -> None:
        """Call with all of the camera's tracks, after each processed frame."""
        self._now_s = now_s
        self._progress = {track.number: self._advanced(track) for track in tracks}

    def is_filling(self, track_number: int) -> bool:
        return self._progress[track_number].is_filling(self._now_s)

    def has_been_whole(self, track_number: int) -> bool:
        return "whole" in self._progress[track_number].milestones

    def _advanced(self, track: Track) -> _Progress:
        states = {"confirmed": track.confirmed, "whole": shows_both_ends(track.box), "moved": track.has_moved}
        reached = {name for name, holds in states.items() if holds}
        height = float(sizes(track.box)[1])
        known = self._progress.get(track.number) or _Progress(frozenset(), self._now_s, height)
        greatest = max(height, known.height)
        is_filling = known.is_filling(self._now_s)
        # A hull that has grown is searched for its name again, and each line is then read in several frames.
        has_grown = not is_filling and height >= GROWTH * known.height
        if has_grown or reached - known.milestones:
            return _Progress(known.milestones | reached, self._now_s, greatest)
        return replace(known, height=greatest) if is_filling else known
