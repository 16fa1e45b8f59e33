"""Notices, without decoding, that something has passed between two key frames: it makes their packets larger.

That holds for a calm picture. Much noise, or a constant bit rate, hides it.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np

WINDOW_S = 0.4
SURGE = 1.5  # times the usual peak
REMEMBERED = 9  # groups of pictures


class PacketSizes:
    def __init__(self) -> None:
        self._peaks: deque[float] = deque(maxlen=REMEMBERED)

    def has_surge(self, times_s: Sequence[float], sizes: Sequence[int]) -> bool:
        """Takes the packets between two key frames. It is true until there is a baseline."""
        step_s = (times_s[-1] - times_s[0]) / max(len(times_s) - 1, 1)
        count = min(max(round(WINDOW_S / max(step_s, 1e-3)), 1), len(sizes))
        peak = float(np.convolve(sizes, np.ones(count) / count, "valid").max())
        is_surge = not self._peaks or peak > SURGE * float(np.median(self._peaks))
        self._peaks.append(peak)
        return is_surge
