"""The size of the largest packet that a broker takes.

An MQTT 5 broker may announce it. Others only close the connection, so their limit is inferred from that.
"""

import math
import time

LOSSES_TO_INFER = 3
INFERRED_FOR_S = 3600


class SizeLimit:
    def __init__(self) -> None:
        self.announced: float = math.inf
        self.suspect: object = None  # the message that was in flight when the last connection was lost
        self._losses = 0
        self._losses_needed = LOSSES_TO_INFER
        self._inferred: float = math.inf
        self._inferred_at_s = -math.inf

    @property
    def largest(self) -> float:
        return min(self.announced, self._inferred)

    def __str__(self) -> str:
        if self.announced <= self._inferred:
            return f"{self.announced:,.0f} bytes"
        return f"it closes the connection at {self._inferred + 1:,.0f} bytes"

    def lost_with(self, message: object, size: int, network_worked: bool) -> bool:
        """Record a connection lost with this message in flight. Returns whether that is new evidence of a limit.

        A loss counts only if the broker had acknowledged something else, since otherwise the network may be at fault.
        """
        is_new = self.suspect is None
        if message != self.suspect:
            self.suspect = message
            self._losses = 0
        self._losses += network_worked
        if self._losses >= self._losses_needed:
            self._inferred = size - 1
            self._inferred_at_s = time.monotonic()
            self._losses_needed = 1  # a limit is now certain, so one loss is enough to lower it
        return is_new or network_worked

    def accepted(self, message: object) -> None:
        if message == self.suspect:
            self.suspect = None

    def expire(self) -> bool:
        """Forget an old inference, since the limit may have been raised. Returns whether there was one."""
        expired = self._inferred < math.inf and time.monotonic() - self._inferred_at_s >= INFERRED_FOR_S
        if expired:
            self.forget()
        return expired

    def forget(self) -> None:
        self._inferred = math.inf
        self._losses = 0
