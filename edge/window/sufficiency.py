"""Whether a window shows enough of a vessel to found an id. Less than that may still be matched to a known one."""

from collections.abc import Sequence
from typing import Literal

import cv2
import numpy as np

from edge.core.pictures import Picture
from edge.core.scaling import resized
from edge.window.crop import Crop

Shortfall = Literal["scrap", "blurred", "low_score"]

# Of a hull that the frame's side cuts off, this much must have been seen.
LEAST_LENGTH = 0.25  # frame widths
LEAST_ASPECT = 2  # its own heights
AMPLE_LENGTH = 0.5  # frame widths, however tall it is
STRIP_ASPECT = 7  # a flatter box at the frame's top or bottom shows only a keel or a roof
STRIP_HEIGHT = 0.06  # frame widths

SHARPNESS_PX = 64  # the width at which sharpness is measured
REBLUR_PX = 1.5
LEAST_SHARPNESS = 0.55  # as with a blur whose deviation is a fiftieth of the hull's length
NOISE = 0.1  # squared grey levels


def shortfall(crops: Sequence[Crop], looks_whole: bool = False) -> Shortfall | None:
    if not looks_whole and _is_scrap(crops):
        return "scrap"
    return "blurred" if all(sharpness(crop.picture) < LEAST_SHARPNESS for crop in crops) else None


def sharpness(picture: Picture) -> float:
    """The share of its edges' energy that a further blur removes, along the axis where that is less."""
    height = max(SHARPNESS_PX * picture.shape[0] / picture.shape[1], SHARPNESS_PX / 4)
    grey = resized(picture, SHARPNESS_PX, height).mean(2, dtype=np.float32)
    blurred = cv2.GaussianBlur(grey, (0, 0), REBLUR_PX)
    energies = np.array([[np.mean(np.diff(one, axis=axis) ** 2) for axis in (0, 1)] for one in (grey, blurred)])
    return float(1 - (energies[1] / (energies[0] + NOISE)).max())


def _is_scrap(crops: Sequence[Crop]) -> bool:
    places = [crop.placement for crop in crops]
    height = max(one.height for one in places)
    longest = max(one.end - one.start for one in places)
    if all(crop.at_frame_edge for crop in crops) and height < min(longest / STRIP_ASPECT, STRIP_HEIGHT):
        return True
    if not (all(one.cut_left for one in places) or all(one.cut_right for one in places)):
        return False
    length = max(one.end for one in places) - min(one.start for one in places)
    return length < min(max(LEAST_LENGTH, LEAST_ASPECT * height), AMPLE_LENGTH)
