"""Finds a part of one picture again in another, by correlating their detail. That ignores a change of light."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import cv2
import numpy as np

from edge.core.boxes import sizes
from edge.core.pictures import Floats, Picture
from edge.core.scaling import resized

AREA_PX = 3000  # at which a cut-out is compared
FINEST_PX = 0.7  # the detail lies between two Gaussian blurs
COARSEST_PX = 3
NOISE = 0.5  # grey levels of detail. Without it, plain water would correlate by chance
WHOLE_FRAME = np.array([0.0, 0, 1, 1])


class Found(NamedTuple):
    correlation: float
    box: Floats


@dataclass(frozen=True, eq=False)
class Cutout:
    """Pixels, and the box that they fill in their camera's frame."""

    pixels: Picture
    box: Floats

    @classmethod
    def of_frame(cls, picture: Picture) -> Self:
        return cls(picture, WHOLE_FRAME)

    def part(self, box: Floats) -> Self:
        """The box is moved to whole pixels within this cut-out."""
        size = np.array(self.pixels.shape[1::-1])
        density = size / sizes(self.box)
        start = ((box[:2] - self.box[:2]) * density).round().clip(0, size - 1).astype(int)
        end = ((box[2:] - self.box[:2]) * density).round().clip(start + 1, size).astype(int)
        edges = np.hstack([start / density, end / density]) + np.tile(self.box[:2], 2)
        return type(self)(self.pixels[start[1] : end[1], start[0] : end[0]], edges)

    def find(self, scene: "Cutout", within: Floats, scale: float = 1) -> Found:
        """Its best place within this box, if it has grown by `scale`. What lies beyond the scene matches nothing."""
        density = self._size / sizes(self.box) / scale
        seen = scene.part(within)
        detail = _detail(seen.pixels, sizes(seen.box) * density)
        before = ((seen.box[:2] - within[:2]) * density).round().clip(0).astype(int)
        after = ((within[2:] - seen.box[2:]) * density).round().clip(0).astype(int)
        after = np.maximum(after, self._size - before - detail.shape[::-1])
        detail = np.pad(detail, np.transpose([before, after])[::-1])
        products = cv2.matchTemplate(detail, self._detail, cv2.TM_CCORR)
        energies = cv2.matchTemplate(detail**2 + NOISE**2, np.ones_like(self._detail), cv2.TM_CCORR)
        own_energy = (self._detail**2 + NOISE**2).sum()
        _, correlation, _, corner = cv2.minMaxLoc(products / np.sqrt(energies * own_energy))
        start = seen.box[:2] + (corner - before) / density
        return Found(correlation, np.hstack([start, start + scale * sizes(self.box)]))

    def find_in_place(self, scene: "Cutout", reach: float) -> Found:
        """No farther from its own box than this share of its size."""
        return self.find(scene, grown(self.box, reach * sizes(self.box)))

    @cached_property
    def _size(self) -> np.ndarray:
        size = np.array(self.pixels.shape[1::-1])
        return np.asarray((size * min((AREA_PX / size.prod()) ** 0.5, 1)).round().clip(1).astype(int))

    @cached_property
    def _detail(self) -> Floats:
        return _detail(self.pixels, self._size)


def grown(box: Floats, margins: Floats) -> Floats:
    """By a horizontal and a vertical margin, on both sides."""
    return np.asarray(box + np.hstack([-margins, margins]))


def _detail(pixels: Picture, size: Floats) -> Floats:
    grey = resized(pixels, *size).mean(2, dtype=np.float32)
    return np.asarray(cv2.GaussianBlur(grey, (0, 0), FINEST_PX) - cv2.GaussianBlur(grey, (0, 0), COARSEST_PX))
