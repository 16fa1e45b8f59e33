"""Tells a box on a camera's burnt-in caption or clock from a vessel: it lies on a row of thin, level characters."""

import cv2
import numpy as np
from numpy.typing import NDArray

from edge.core.boxes import sizes
from edge.core.pictures import Floats, Picture
from edge.core.scaling import resized

TALLEST = 0.12  # of the frame
BORDER = 0.25  # of the frame's height. Cameras write within this distance of the top or the bottom
BOX_PX = 32  # the height at which a box is examined
REACH = 5  # box heights to each side
STROKE = cv2.getStructuringElement(cv2.MORPH_RECT, (9, 9))  # wider than a character's strokes
LEAST_CONTRAST = 50  # grey levels
LEAST_CHARACTERS = 5
LEVEL = 0.08  # of their height: how far the characters' tops and feet may differ
WIDEST_SPACE = 1.5  # likewise, between two of them
MOST_FILL = 0.75  # of a character's box. Windows, posts and fenders are solid


def is_on_caption(picture: Picture, boxes: Floats) -> NDArray[np.bool_]:
    may_be = (sizes(boxes)[:, 1] < TALLEST) & ((boxes[:, 3] < BORDER) | (boxes[:, 1] > 1 - BORDER))
    return np.array([near and _is_on_characters(picture, box) for box, near in zip(boxes, may_be, strict=True)], bool)


def _is_on_characters(picture: Picture, box: Floats) -> bool:
    left, top, right, bottom = box * np.tile(picture.shape[1::-1], 2)
    height = max(bottom - top, 1)
    start = np.clip([left - REACH * height, top - height / 2], 0, None).astype(int)
    strip = picture[start[1] : int(bottom + height / 2) + 1, start[0] : int(right + REACH * height) + 1]
    scale = min(BOX_PX / height, 2)
    grey = cv2.cvtColor(resized(strip, strip.shape[1] * scale, strip.shape[0] * scale), cv2.COLOR_RGB2GRAY)
    own = (np.array([left, top, right, bottom]) - np.tile(start, 2)) * scale
    for light_or_dark in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT):
        strokes = cv2.morphologyEx(grey, light_or_dark, STROKE)
        ink = strokes > max(LEAST_CONTRAST, int(strokes.max()) // 2)
        if _has_row(cv2.connectedComponentsWithStats(ink.astype(np.uint8))[2][1:], own):
            return True
    return False


def _has_row(shapes: np.ndarray, box: Floats) -> bool:
    """Each of the `shapes` is a left edge, a top, a width, a height and an area."""
    _, _, width, height, area = shapes.T
    is_character = (height > 0.4 * sizes(box)[1]) & (width < 1.1 * height) & (area < MOST_FILL * width * height)
    left, top, width, height, _ = shapes[is_character].T
    for one in np.flatnonzero((left < box[2]) & (left + width > box[0]) & (top < box[3]) & (top + height > box[1])):
        tolerance = max(LEVEL * height[one], 1)
        is_level = (abs(top - top[one]) <= tolerance) & (abs(top + height - top[one] - height[one]) <= tolerance)
        lefts = np.sort(left[is_level])
        words = np.split(lefts, 1 + np.flatnonzero(np.diff(lefts) > (1 + WIDEST_SPACE) * height[one]))
        if any(len(word) >= LEAST_CHARACTERS and left[one] in word for word in words):
            return True
    return False
