"""Resizes pictures."""

from typing import Literal

import cv2
import numpy as np

from edge.core.pictures import Floats, Picture

SIDE_MULTIPLE = 32
LETTERBOX_GREY = (114, 114, 114)


def scaled_size(side: int, width: int, height: int) -> tuple[int, int]:
    """The size with a longer side of about `side`, rounded to the multiples that a detector needs."""
    columns, rows = (max(int(one * side / max(width, height) / SIDE_MULTIPLE + 0.5), 1) for one in (width, height))
    return columns * SIDE_MULTIPLE, rows * SIDE_MULTIPLE


def shrunk(picture: Picture, width: int, height: int) -> Picture:
    """Halve repeatedly, then resize. This is nearly as smooth as area averaging, and several times as fast."""
    while picture.shape[1] > 2.2 * width and picture.shape[0] > 2.2 * height:
        picture = np.asarray(cv2.resize(picture, (picture.shape[1] // 2, picture.shape[0] // 2)))
    return np.asarray(cv2.resize(picture, (width, height)))


def stretched(picture: Picture, side: int) -> tuple[Picture, Floats]:
    """Stretch to `scaled_size`. Returns the detector's input, and the box in pixels that the picture fills in it."""
    width, height = scaled_size(side, picture.shape[1], picture.shape[0])
    return shrunk(picture, width, height), np.array([0.0, 0, width, height])


def letterboxed(picture: Picture, side: int) -> tuple[Picture, Floats]:
    """Like `stretched`, but keep the aspect ratio and pad with grey, as Ultralytics does."""
    exact = np.array(picture.shape[1::-1]) * side / max(picture.shape[:2])
    size = exact.round().clip(1).astype(int)
    padding = -size % SIDE_MULTIPLE
    left, top = (padding // 2).tolist()
    right, bottom = (padding - padding // 2).tolist()
    scaled = cv2.resize(picture, size.tolist())
    padded = cv2.copyMakeBorder(scaled, top, bottom, left, right, cv2.BORDER_CONSTANT, value=LETTERBOX_GREY)
    return np.asarray(padded), np.array([left, top, left + exact[0], top + exact[1]])


ResizeMethod = Literal["stretch", "letterbox"]
RESIZE_METHODS = {"stretch": stretched, "letterbox": letterboxed}


def resized(picture: Picture, width: float, height: float) -> Picture:
    method = cv2.INTER_AREA if width < picture.shape[1] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(picture, (max(round(width), 1), max(round(height), 1)), interpolation=method))


def no_wider_than(picture: Picture, widest: int) -> Picture:
    height, width = picture.shape[:2]
    return resized(picture, widest, height * widest / width) if width > widest else picture
