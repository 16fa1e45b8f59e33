"""The few rectangles of a frame that a detector has to be shown, to see some places with their surroundings."""

from typing import NamedTuple

import numpy as np

from edge.core.boxes import inside, sizes, touching
from edge.core.pictures import Floats
from edge.core.scaling import SIDE_MULTIPLE

SURROUNDINGS_PX = 14
SMALLEST_PX = 64
PLAIN_HULL_PX = 150  # a wider hull is found no better, so it is shown smaller
LEAST_ZOOM = 0.5
MOST_REGIONS = 6
LARGEST_SHARE = 0.7  # of the frame's pixels; for more, one look at all of it is as quick


class Region(NamedTuple):
    box: Floats
    shown_px: tuple[int, int]


def joined(boxes: Floats) -> Floats:
    """Boxes that touch become one."""
    while (together := touching(boxes, boxes) | np.eye(len(boxes), dtype=bool)).sum() > len(boxes):
        group = together.argmax(1)
        group = group[group]
        members = [boxes[group == number] for number in np.unique(group)]
        boxes = np.array([[*one[:, :2].min(0), *one[:, 2:].max(0)] for one in members])
    return boxes


def regions_around(places: Floats, followed: Floats, frame_px: tuple[int, int]) -> list[Region] | None:
    """None if the whole frame, which a detector takes at `frame_px`, is the better choice."""
    frame, regions = np.array(frame_px), []
    margin = SURROUNDINGS_PX / frame
    for box in joined(places + np.hstack([-margin, margin])).clip(0, 1):
        widths = sizes(followed[inside(followed, box[None])[:, 0] > 0.5])[:, 0] * frame[0]
        scale = frame * (np.clip(PLAIN_HULL_PX / widths.min(), LEAST_ZOOM, 1) if len(widths) else 1)
        needed = sizes(box) * scale + 2 * margin * (frame - scale)  # the surroundings do not shrink
        shown = (np.ceil(needed / SIDE_MULTIPLE) * SIDE_MULTIPLE).clip(SMALLEST_PX).clip(None, frame)
        size = (shown / scale).clip(0, 1)
        corner = ((box[:2] + box[2:] - size) / 2).clip(0, 1 - size)
        regions.append(Region(np.hstack([corner, corner + size]), (int(shown[0]), int(shown[1]))))
    pixels = sum(width * height for _, (width, height) in regions)
    return regions if len(regions) <= MOST_REGIONS and pixels <= LARGEST_SHARE * frame.prod() else None
