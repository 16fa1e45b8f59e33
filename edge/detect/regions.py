"""The few rectangles of a frame that a detector has to be shown, to see some places with their surroundings."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from edge.detect.boxes import sizes, touching
from edge.detect.scaling import SIDE_MULTIPLE
from edge.pictures import Floats

SURROUNDINGS_PX = 20
SMALLEST_PX = 96
MOST_REGIONS = 6
LARGEST_SHARE = 0.7  # of the frame; for more, one look at all of it is as quick


def joined(boxes: Floats) -> Floats:
    """Boxes that touch become one."""
    while len(boxes) > 1:
        count, group = connected_components(touching(boxes, boxes), directed=False)
        if count == len(boxes):
            break
        members = [boxes[group == number] for number in range(count)]
        boxes = np.array([[*one[:, :2].min(0), *one[:, 2:].max(0)] for one in members])
    return boxes


def regions_around(places: Floats, frame_px: tuple[int, int]) -> Floats | None:
    """[n, 4] in pixels of the scaled frame, with sides that a detector takes. None if the whole frame is better."""
    frame = np.array(frame_px)
    wanted = joined(places * np.tile(frame, 2) + SURROUNDINGS_PX * np.array([-1, -1, 1, 1])).clip(0, np.tile(frame, 2))
    size = np.minimum((np.ceil(sizes(wanted) / SIDE_MULTIPLE) * SIDE_MULTIPLE).clip(SMALLEST_PX), frame)
    if len(wanted) > MOST_REGIONS or size.prod(1).sum() > LARGEST_SHARE * frame.prod():
        return None
    corner = ((wanted[:, :2] + wanted[:, 2:] - size) / 2).round().clip(0, frame - size)
    return np.hstack([corner, corner + size])
