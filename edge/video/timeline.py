"""Stream time: from a stream's timestamps, and for a live camera also from when its frames arrive."""

from collections import deque

USUAL_STEP_S = 0.04
SHORTEST_STEP_S = 0.001
MOST_LAG_S = 1.0
MOST_LEAD_S = 2.0  # a server may start with the frames that it has buffered
LAG_WINDOW_S = 2.0


class Timeline:
    """Stream time, from timestamps that may be missing, start anywhere, or jump."""

    def __init__(self, longest_step_s: float, step_s: float = USUAL_STEP_S) -> None:
        """`step_s` is the assumed time between frames, until two timestamps give the real one."""
        self._longest_step_s = longest_step_s
        self._step_s = step_s
        self._stamp: float | None = None
        self._now_s: float | None = None

    def advance(self, stamp: float | None) -> float:
        if stamp is not None and self._stamp is not None and 0 < stamp - self._stamp <= self._longest_step_s:
            self._step_s = stamp - self._stamp
        self._stamp = stamp
        self._now_s = 0.0 if self._now_s is None else self._now_s + self._step_s
        return round(self._now_s, 6)


class LiveClock:
    """Keeps a live camera's time near the time of arrival. Some declare 25 frames a second and deliver 21.

    Timestamps are more regular than arrival times, so they are followed unless they drift away for some time.
    """

    def __init__(self) -> None:
        self._offset_s: float | None = None
        self._last_s = -SHORTEST_STEP_S
        self._delays: deque[tuple[float, float]] = deque()  # each frame's timestamp, and its arrival minus that

    def restart(self) -> None:
        """Call after a reconnection. Stream time then moves on by the length of the interruption."""
        self._offset_s = None
        self._delays.clear()

    def advance(self, stamp_s: float, arrival_s: float) -> float:
        self._delays.append((stamp_s, arrival_s - stamp_s))
        while len(self._delays) > 1 and self._delays[1][0] <= stamp_s - LAG_WINDOW_S:
            self._delays.popleft()
        if self._offset_s is None:
            self._offset_s = max(arrival_s, self._last_s + SHORTEST_STEP_S) - stamp_s
        # A stall delays some frames, which then come at once. Only a delay that all recent frames share is drift.
        if arrival_s - stamp_s - MOST_LAG_S > self._offset_s:
            self._offset_s = max(self._offset_s, min(delay for _, delay in self._delays) - MOST_LAG_S)
        self._offset_s = min(self._offset_s, arrival_s + MOST_LEAD_S - stamp_s)
        self._last_s = max(stamp_s + self._offset_s, self._last_s + SHORTEST_STEP_S)
        return self._last_s
