"""When a camera's main stream is worth decoding, if vessels are detected in a smaller one."""

import math
from collections.abc import Sequence

from edge.core.boxes import shows_both_ends
from edge.track.state import TrackState

FILLING_S = 5  # a vessel's window fills within this time of its coming into view, becoming whole or starting to move
UNDER_WAY_EVERY_S = 10
MOORED_EVERY_S = 60


class DetailSchedule:
    def __init__(self) -> None:
        self._milestones: dict[int, set[str]] = {}  # by track number
        self._filling_until_s = -math.inf
        self._last_s = -math.inf

    def is_due(self, tracks: Sequence[TrackState], ended: Sequence[int], now_s: float) -> bool:
        """Ask once for each processed frame."""
        for number in ended:
            self._milestones.pop(number, None)
        every_s = math.inf
        for track in tracks:
            states = {"seen": True, "whole": shows_both_ends(track.box), "moved": track.has_moved}
            reached = {name for name, holds in states.items() if holds}
            known = self._milestones.setdefault(track.number, set())
            if reached - known:
                known |= reached
                self._filling_until_s = now_s + FILLING_S
            # A hull that has never been whole is collected piece by piece as it passes.
            is_sliding = track.has_moved and "whole" not in known
            every_s = min(every_s, MOORED_EVERY_S if track.moored else 0 if is_sliding else UNDER_WAY_EVERY_S)
        # The periods begin at multiples of their length, as do those in which moored vessels take their crops.
        is_new_period = not every_s or now_s // every_s != self._last_s // every_s
        is_due = bool(tracks) and (now_s < self._filling_until_s or is_new_period)
        if is_due:
            self._last_s = now_s
        return is_due
