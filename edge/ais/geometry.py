"""Where positions on the earth are, as seen from a camera.

Angles are in degrees. Azimuth is clockwise from north, and elevation is above the horizontal.
"""

import numpy as np
import pymap3d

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
