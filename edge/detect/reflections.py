"""Tells a box on a hull's reflection from a vessel in front of it: turned over, it is a fainter copy of the hull."""

import cv2
import numpy as np
from numpy.typing import NDArray

from edge.core.boxes import Detections, inside, sizes
from edge.core.pictures import Floats, Picture
from edge.core.scaling import resized

UNDER_SHARE = 0.75  # of a box, in the water where the hull's reflection would be
WATERLINE_DOUBT = 0.25  # of the hull's height, above and below its box's bottom
HULL_PX = (96, 32)  # the size at which the hull is compared
LEAST_CORRELATION = 0.6
MOST_CONTRAST = (
    0.9  # of the hull's. Seen from above, a sister that lies alongside is a mirror image too, but no fainter
)


def is_reflection(picture: Picture, found: Detections, hulls: Detections) -> NDArray[np.bool_]:
    """For each that was found: whether it mirrors one of the hulls with a higher score."""
    left, top, right, bottom = hulls.boxes.T
    doubt = WATERLINE_DOUBT * (bottom - top)
    water = np.stack([left, bottom - doubt, right, 2 * bottom - top + doubt], 1)
    is_under = (inside(found.boxes, water) > UNDER_SHARE) & (found.scores[:, None] < hulls.scores)
    pairs = zip(found.boxes, is_under, strict=True)
    return np.array([any(_mirrors(picture, box, hull) for hull in hulls.boxes[row]) for box, row in pairs], bool)


def _mirrors(picture: Picture, box: Floats, hull: Floats) -> bool:
    """At one waterline, the rows of the box must mirror the hull both within the box and along the whole hull."""
    frame_px = np.tile(picture.shape[1::-1], 2)
    left, top, right, bottom = (np.append(hull[:3], max(box[3], hull[3])) * frame_px).round().astype(int)
    if right <= left or bottom <= top:
        return False
    density = HULL_PX / sizes(hull)
    grey = resized(picture[top:bottom, left:right], HULL_PX[0], (bottom - top) / frame_px[1] * density[1])
    blurred = cv2.GaussianBlur(grey.mean(2, dtype=np.float32), (0, 0), 1)
    detail = blurred - cv2.GaussianBlur(blurred, (0, 1), 6)  # along the rows only: any shore has level stripes
    first, upper, last, lower = ((box - np.tile(hull[:2], 2)) * np.tile(density, 2)).round().clip(0).astype(int)
    doubt = round(2 * WATERLINE_DOUBT * HULL_PX[1])
    for twice_waterline in range(2 * HULL_PX[1] - doubt, 2 * HULL_PX[1] + doubt // 2):
        rows = np.arange(max(upper, twice_waterline // 2 + 1), min(lower, len(detail), twice_waterline))
        if 2 * len(rows) > lower - upper:
            below, above = detail[rows], detail[twice_waterline - 1 - rows]
            if _is_fainter_copy(below, above) and _is_fainter_copy(below[:, first:last], above[:, first:last]):
                return True
    return False


def _is_fainter_copy(copy: Floats, original: Floats) -> bool:
    copy_norm, original_norm = np.linalg.norm(copy), np.linalg.norm(original)
    is_alike = np.vdot(copy, original) > LEAST_CORRELATION * copy_norm * original_norm
    return bool(is_alike and copy_norm < MOST_CONTRAST * original_norm)
