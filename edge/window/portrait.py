"""Makes one picture from the crops of a window, to show to people."""

from collections.abc import Sequence

import numpy as np

from edge.core.pictures import Picture
from edge.core.scaling import resized
from edge.window.crop import Crop

WIDEST_PX = 720
UNSEEN_GREY = 128


def portrait(crops: Sequence[Crop]) -> Picture:
    """The widest crop of the whole hull. Without one, the partial crops joined at their places along the hull."""
    if whole := [crop.picture for crop in crops if crop.placement.whole]:
        return max(whole, key=lambda picture: picture.shape[1])
    places = [crop.placement for crop in crops]
    start = min(one.start for one in places)
    end = max(one.end for one in places)
    tallest = max(one.height for one in places)
    scale = min(WIDEST_PX / max(end - start, tallest), max(len(crop.picture) / crop.placement.height for crop in crops))
    canvas = np.full((round(tallest * scale) + 1, round((end - start) * scale) + 2, 3), UNSEEN_GREY, np.uint8)
    for crop, place in zip(crops, places, strict=True):
        scaled = resized(crop.picture, (place.end - place.start) * scale, place.height * scale)
        left = int((place.start - start) * scale)
        canvas[-len(scaled) :, left : left + scaled.shape[1]] = scaled
    return canvas
