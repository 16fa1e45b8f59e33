"""Counts a live camera's dropped frames, to tell whether the machine keeps up with it."""

import threading
from collections import deque

RECENT_S = 15
LASTING_S = 60
MOST_LOST = 0.25  # of the frames that were due


class Load:
    """Any thread may use it."""

    def __init__(self) -> None:
        self.dropped = 0
        self._noting = threading.Lock()
        self._due: deque[tuple[float, bool]] = deque()  # each frame's time, and whether it replaced a waiting frame
        self._first_drop_s = 0.0  # the start of the current series of drops, each within RECENT_S of the last
        self._last_drop_s: float | None = None

    def note(self, now_s: float, dropped: bool) -> None:
        with self._noting:
            if dropped:
                self._first_drop_s = self._first_drop_s if self.overloaded(now_s) else now_s
                self._last_drop_s = now_s
                self.dropped += 1
            self._due.append((now_s, dropped))
            while self._due[0][0] < now_s - LASTING_S:
                self._due.popleft()

    def overloaded(self, now_s: float) -> bool:
        return self._last_drop_s is not None and now_s - self._last_drop_s < RECENT_S

    def lasting_loss(self, now_s: float) -> float:
        """The share of the last minute's frames that was lost, if it is large and has lasted that long; else 0."""
        if not self.overloaded(now_s) or now_s - self._first_drop_s < LASTING_S:
            return 0
        due = self._due.copy()
        share = sum(dropped for _, dropped in due) / max(len(due), 1)
        return share if share > MOST_LOST else 0
