"""One picture of a window, for people."""

from collections.abc import Sequence

import numpy as np

from edge.core.pictures import Picture
from edge.core.scaling import resized
from edge.window.crop import Crop

WIDEST_PX = 720
UNSEEN = 128


def portrait(crops: Sequence[Crop]) -> Picture:
    """The largest crop of the whole hull; or else the stretches that were seen, each in its place."""
    if whole := [crop.picture for crop in crops if crop.placement.whole]:
        return max(whole, key=lambda picture: picture.shape[1])
    places = [crop.placement for crop in crops]
    start, end, tallest = (
        min(one.start for one in places),
        max(one.end for one in places),
        max(one.height for one in places),
    )
    scale = min(WIDEST_PX / max(end - start, tallest), max(len(crop.picture) / crop.placement.height for crop in crops))
    canvas = np.full((round(tallest * scale) + 1, round((end - start) * scale) + 2, 3), UNSEEN, np.uint8)
    for crop, place in zip(crops, places, strict=True):
        piece = resized(crop.picture, (place.end - place.start) * scale, place.height * scale)
        left = int((place.start - start) * scale)
        canvas[-len(piece) :, left : left + piece.shape[1]] = piece
    return canvas
