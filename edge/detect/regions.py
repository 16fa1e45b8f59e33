"""Turns regions of interest into the few rectangles of a frame that the detector is run on."""

from typing import NamedTuple

import numpy as np

from edge.core.boxes import inside, sizes, touching
from edge.core.pictures import Floats
from edge.core.scaling import SIDE_MULTIPLE

CONTEXT_PX = 14  # added on each side of a region of interest
SMALLEST_INPUT_PX = 64
SUFFICIENT_HULL_PX = 150  # a wider hull is not detected any better, so its region is scaled down
LEAST_ZOOM = 0.5
MOST_REGIONS = 6
LARGEST_SHARE = 0.7  # of the frame's pixels; above this, a full-frame pass is as fast


class Region(NamedTuple):
    box: Floats
    input_px: tuple[int, int]  # the width and height that it is scaled to for the detector


def joined(boxes: Floats) -> Floats:
    """Replace each group of touching boxes by the box around the group."""
    while (together := touching(boxes, boxes) | np.eye(len(boxes), dtype=bool)).sum() > len(boxes):
        group = together.argmax(1)
        group = group[group]
        members = [boxes[group == number] for number in np.unique(group)]
        boxes = np.array([[*one[:, :2].min(0), *one[:, 2:].max(0)] for one in members])
    return boxes


def regions_around(rois: Floats, tracked: Floats, frame_px: tuple[int, int]) -> list[Region] | None:
    """None if a full-frame pass is the better choice. `frame_px` is the input size of that pass."""
    frame = np.array(frame_px)
    margin = CONTEXT_PX / frame
    regions = []
    for box in joined(rois + np.hstack([-margin, margin])).clip(0, 1):
        hull_widths = sizes(tracked[inside(tracked, box[None])[:, 0] > 0.5])[:, 0] * frame[0]
        zoom = np.clip(SUFFICIENT_HULL_PX / hull_widths.min(), LEAST_ZOOM, 1) if len(hull_widths) else 1
        scale = frame * zoom
        needed_px = sizes(box) * scale + 2 * margin * (frame - scale)  # the context keeps its size in pixels
        input_px = (np.ceil(needed_px / SIDE_MULTIPLE) * SIDE_MULTIPLE).clip(SMALLEST_INPUT_PX).clip(None, frame)
        size = (input_px / scale).clip(0, 1)
        corner = ((box[:2] + box[2:] - size) / 2).clip(0, 1 - size)
        regions.append(Region(np.hstack([corner, corner + size]), (int(input_px[0]), int(input_px[1]))))
    pixels = sum(width * height for _, (width, height) in regions)
    return regions if len(regions) <= MOST_REGIONS and pixels <= LARGEST_SHARE * frame.prod() else None
