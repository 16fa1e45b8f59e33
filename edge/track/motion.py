"""A Kalman filter for a box, in which each of the four edges has its own position and speed.

The usual filter follows a centre and a size. That fits badly while a hull comes into view or passes a pylon, because
one edge then stands still and the other moves.
"""

import numpy as np

from edge.core.boxes import sizes
from edge.core.pictures import Floats

# Standard deviations, in sizes of the box. Vessels move mostly sideways.
MEASUREMENT_ERROR = 0.05
ACCELERATION = np.array([0.06, 0.02, 0.06, 0.02])  # per second squared
FIRST_SPEED = np.array([1.5, 0.3, 1.5, 0.3])  # per second

SMALLEST_SIZE = 0.03  # of the frame; a smaller box gets the errors of one of this size


class BoxMotion:
    def __init__(self, box: Floats, time_s: float) -> None:
        self.box = box.astype(float)
        self.speed = np.zeros(4)
        self.time_s = time_s
        # The three entries of each edge's 2 × 2 covariance matrix.
        self._position_variance = (MEASUREMENT_ERROR * self._scale()) ** 2
        self._speed_variance = (FIRST_SPEED * self._scale()) ** 2
        self._covariance = np.zeros(4)

    def expected(self, time_s: float) -> Floats:
        return self.box + self.speed * (time_s - self.time_s)

    def observe(self, box: Floats, time_s: float) -> None:
        step = time_s - self.time_s
        scale = self._scale()

        # Predict.
        noise = (ACCELERATION * scale) ** 2 * step
        position_variance = (
            self._position_variance + 2 * step * self._covariance + step**2 * self._speed_variance + noise * step**2 / 3
        )
        covariance = self._covariance + step * self._speed_variance + noise * step / 2
        speed_variance = self._speed_variance + noise
        residual = box - self.expected(time_s)
        residual_variance = position_variance + (MEASUREMENT_ERROR * scale) ** 2

        # An edge jumps when the frame or an obstacle starts or stops hiding it. If it is more than two standard
        # deviations off, raise the variances, so that the filter follows at once.
        excess = (residual**2 - 4 * residual_variance).clip(0)
        position_variance = position_variance + excess
        covariance = covariance + excess / max(2 * step, 1)
        speed_variance = speed_variance + excess / max(2 * step, 1) ** 2
        residual_variance = residual_variance + excess

        # Correct.
        self.box = self.expected(time_s) + position_variance / residual_variance * residual
        self.speed = self.speed + covariance / residual_variance * residual
        self._position_variance = position_variance - position_variance**2 / residual_variance
        self._covariance = covariance - position_variance * covariance / residual_variance
        self._speed_variance = speed_variance - covariance**2 / residual_variance
        self.time_s = time_s

    def _scale(self) -> Floats:
        return np.tile(sizes(self.box).clip(SMALLEST_SIZE), 2)
