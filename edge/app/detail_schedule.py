"""When a camera's main stream is worth decoding, if vessels are detected in a smaller one."""

import math
from collections.abc import Sequence

from edge.app.window_filling import WindowFilling
from edge.track.state import TrackState

UNDER_WAY_EVERY_S = 10
MOORED_EVERY_S = 60


class DetailSchedule:
    def __init__(self, filling: WindowFilling) -> None:
        self._filling = filling
        self._last_s = -math.inf

    def is_due(self, tracks: Sequence[TrackState], now_s: float) -> bool:
        """Ask once for each processed frame."""
        if not tracks:
            return False
        every_s = min(map(self._period_s, tracks))
        # The periods begin at multiples of their length, as do those in which moored vessels take their crops.
        is_due = not every_s or now_s // every_s != self._last_s // every_s
        if is_due:
            self._last_s = now_s
        return is_due

    def _period_s(self, track: TrackState) -> float:
        """0 if it needs every frame."""
        if self._filling.is_filling(track.number):
            return 0
        if track.moored:
            return MOORED_EVERY_S
        # A hull that has never been whole is collected piece by piece as it passes.
        is_sliding = track.has_moved and not self._filling.has_been_whole(track.number)
        return 0 if is_sliding else UNDER_WAY_EVERY_S
