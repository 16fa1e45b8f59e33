"""A Kalman filter for a box: each edge has a place and a speed of its own.

Edges, not a centre and a size: while a hull comes into view or passes a pylon, one edge stands still
and the other moves on.
"""

import numpy as np

from edge.core.boxes import sizes
from edge.core.pictures import Floats

MEASUREMENT_ERROR = 0.05  # of the box's size
ACCELERATION = np.array([0.06, 0.02, 0.06, 0.02])  # box sizes a second, each second; ships move sideways
FIRST_SPEED = np.array([1.5, 0.3, 1.5, 0.3])  # box sizes a second
SMALLEST_SIZE = 0.03


class BoxMotion:
    def __init__(self, box: Floats, time_s: float) -> None:
        self.box, self.speed, self.time_s = box.astype(float), np.zeros(4), time_s
        scale = self._scale()
        # The three entries of each edge's 2 × 2 covariance.
        self._place, self._both, self._pace = (MEASUREMENT_ERROR * scale) ** 2, np.zeros(4), (FIRST_SPEED * scale) ** 2

    def expected(self, time_s: float) -> Floats:
        return self.box + self.speed * (time_s - self.time_s)

    def observe(self, box: Floats, time_s: float) -> None:
        step, scale = time_s - self.time_s, self._scale()
        noise = (ACCELERATION * scale) ** 2 * step
        place = self._place + 2 * step * self._both + step**2 * self._pace + noise * step**2 / 3
        both, pace = self._both + step * self._pace + noise * step / 2, self._pace + noise
        surprise, doubt = box - self.expected(time_s), place + (MEASUREMENT_ERROR * scale) ** 2
        # An edge far from where it should be has been stopped or let go: by the frame, or by something in front.
        jolt = (surprise**2 - 4 * doubt).clip(0)
        place, both, pace = place + jolt, both + jolt / max(2 * step, 1), pace + jolt / max(2 * step, 1) ** 2
        doubt = doubt + jolt
        self.box = self.expected(time_s) + place / doubt * surprise
        self.speed = self.speed + both / doubt * surprise
        self._place, self._both, self._pace = (
            place - place**2 / doubt,
            both - place * both / doubt,
            pace - both**2 / doubt,
        )
        self.time_s = time_s

    def _scale(self) -> Floats:
        return np.tile(sizes(self.box).clip(SMALLEST_SIZE), 2)
