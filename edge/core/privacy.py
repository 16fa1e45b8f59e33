"""Blacks out a camera's privacy areas."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge.core.pictures import Picture

Areas = Sequence[Sequence[tuple[float, float]]]  # polygons, in shares of the upright picture


def blacked_out(picture: Picture, areas: Areas) -> Picture:
    """A copy, unless there are no areas."""
    if not areas:
        return picture
    hidden = picture.copy()
    for area in areas:  # one at a time, because OpenCV leaves the overlap of two polygons unfilled
        cv2.fillPoly(hidden, [(np.array(area) * picture.shape[1::-1]).round().astype(np.int32)], (0, 0, 0))
    return hidden
