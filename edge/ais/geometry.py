"""Converts between positions on the earth and points in a camera's picture.

Angles are in degrees. Azimuth is clockwise from north, and elevation is above the horizontal.
"""

import numpy as np
import pymap3d
from scipy.spatial.transform import Rotation

from edge.core.pictures import Floats
from edge.core.settings import Pose


def seen_from(pose: Pose, latitude: Floats, longitude: Floats) -> tuple[Floats, Floats, Floats]:
    """The azimuth, elevation and distance of points on the water, over the curved earth."""
    east, north, up = pymap3d.geodetic2enu(
        latitude, longitude, 0 * latitude, pose.latitude, pose.longitude, pose.height_m
    )
    distance_m = np.hypot(east, north)
    return np.degrees(np.arctan2(east, north)), np.degrees(np.arctan2(up, distance_m)), distance_m


def wrap_angle(angle: Floats) -> Floats:
    """The same angle, between -180 and 180."""
    return (angle + 180) % 360 - 180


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
