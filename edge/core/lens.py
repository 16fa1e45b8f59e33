"""Converts between points in a camera's picture and directions from the camera.

Angles are in degrees. Azimuth is clockwise from north, and elevation is above the horizontal.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from edge.core.pictures import Floats
from edge.core.settings import Pose


class Lens:
    """A pinhole camera with square pixels. `aspect` is the picture's width over its height."""

    def __init__(self, pose: Pose, aspect: float) -> None:
        # Rotates the camera's axes (right, forward, up) into (east, north, up).
        self._rotation = Rotation.from_euler("ZXY", [-pose.heading, pose.tilt, pose.roll], degrees=True).as_matrix()
        self._focal = np.array([1, aspect]) / (2 * np.tan(np.radians(pose.field_of_view) / 2))
        self._centre = np.array(pose.centre)

    def direction(self, points: Floats) -> tuple[Floats, Floats]:
        """The azimuth and elevation of points [n, 2] in shares of the picture."""
        right, down = ((points - self._centre) / self._focal).T
        east, north, up = self._rotation @ np.stack([right, np.ones_like(right), -down])
        return np.degrees(np.arctan2(east, north)), np.degrees(np.arctan2(up, np.hypot(east, north)))

    def project(self, azimuth: Floats, elevation: Floats) -> Floats:
        """Points [n, 2] in shares of the picture. A direction behind the camera gives NaN."""
        around = np.radians(azimuth)
        above = np.radians(elevation)
        right, forward, up = self._rotation.T @ np.stack([np.sin(around), np.cos(around), np.tan(above)])
        forward = np.where(forward > 0, forward, np.nan)
        return self._centre + self._focal * np.stack([right / forward, -up / forward], -1)
