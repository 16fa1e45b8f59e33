"""Counts a live camera's dropped frames, to tell whether the machine keeps up with it."""

import math
import threading
from collections import deque

RECENT_S = 15
LASTING_S = 60
MOST_LOST = 0.25  # of the frames that were due
LONGEST_STALL_S = 30  # of packets, which are held in memory
CATCH_UP = 0.1  # the seconds of delay that a camera has to make up in each second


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


class Stalls:
    """While an operator's long change is stored, no result is taken. That is no overload, so the cameras may lag.

    The short waits of an overload do not add up. One thread notes them, and any may ask.
    """

    def __init__(self) -> None:
        self._began_s = math.inf  # of the present wait
        self._made_up_s = -math.inf  # when the earlier ones should have been made up

    def begin(self, now_s: float) -> None:
        self._began_s = now_s

    def end(self, now_s: float) -> None:
        self._made_up_s = now_s + self.allowed_lag_s(now_s) / CATCH_UP
        self._began_s = math.inf

    def allowed_lag_s(self, now_s: float) -> float:
        return min(max(now_s - self._began_s, CATCH_UP * (self._made_up_s - now_s), 0), LONGEST_STALL_S)
