"""One training picture with its labels, which are updated when the picture is cropped, covered or mirrored."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from edge.core.boxes import NO_BOXES, sizes
from edge.core.pictures import Floats, Picture, read_picture
from edge.core.scaling import shrunk
from trainer.data.effects import outline, paste
from trainer.data.frames import LabelledFrame

Size = tuple[int, int]  # width and height

SMALLEST_PX = 9  # narrower vessels count neither way
PORTRAIT_SHARE = 0.3  # a frame is a portrait, not a view, when it is small and a vessel is this wide in it
PORTRAIT_PX = 640


def is_portrait(frame: LabelledFrame) -> bool:
    return bool(sizes(frame.boxes)[:, 0].max(initial=0) > PORTRAIT_SHARE) and _width(frame.path) < PORTRAIT_PX


@cache
def _width(path: Path) -> int:
    return int(read_picture(path).shape[1])


@dataclass
class Scene:
    picture: Picture
    water: Picture  # 1 where a hull may be pasted. It covers the picture, at any resolution
    boxes: Floats  # [n, 4] in pixels; they may reach outside the picture
    unsure: Floats  # areas that count neither way

    @classmethod
    def of_land(cls, picture: Picture) -> "Scene":
        return cls(picture, np.zeros((1, 1), np.uint8), NO_BOXES, NO_BOXES)

    @property
    def size(self) -> Size:
        return self.picture.shape[1], self.picture.shape[0]

    def cropped(self, corner: Floats, span: Floats, size: Size) -> "Scene":
        """A copy of the part that starts at `corner` and is `span` pixels large, scaled to `size`."""
        whole = np.array(self.size)
        span = span.round().clip(1, whole).astype(int)
        corner = corner.round().clip(0, whole - span).astype(int)
        part = self.picture[corner[1] : corner[1] + span[1], corner[0] : corner[0] + span[0]]
        columns, rows = (
            ((start + (np.arange(count) + 0.5) * length / count) * cells / side).astype(int)
            for start, length, count, cells, side in zip(corner, span, size, self.water.shape[::-1], whole, strict=True)
        )
        boxes, unsure = ((one - np.tile(corner, 2)) * np.tile(size / span, 2) for one in (self.boxes, self.unsure))
        return Scene(shrunk(part, *size), self.water[rows][:, columns], boxes, unsure)

    def scaled(self, size: Size) -> "Scene":
        return self.cropped(np.zeros(2), np.array(self.size), size)

    def mirrored(self) -> "Scene":
        width = self.size[0]
        boxes, unsure = (one[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [width, 0] * 2 for one in (self.boxes, self.unsure))
        return Scene(np.asarray(cv2.flip(self.picture, 1)), self.water[:, ::-1], boxes, unsure)

    def clipped(self) -> "Scene":
        """Its boxes cut to the picture. A vessel that is too small or mostly cut away becomes unsure."""
        limit = np.tile(self.size, 2)
        boxes = self.boxes.clip(0, limit)
        width, height = sizes(boxes).T
        share = width * height / sizes(self.boxes).prod(1).clip(1e-6)
        sure = (width >= SMALLEST_PX) & (height >= 3) & ((share > 0.3) | (np.minimum(width, height) > 36))
        unsure = np.vstack([boxes[~sure], self.unsure.clip(0, limit)])
        return Scene(self.picture, self.water, boxes[sure], unsure[sizes(unsure).min(1) > 0])

    def beside(self, other: "Scene", axis: int) -> "Scene":
        """The other scene below this one (axis 0), or to its right (axis 1)."""
        first = self.clipped()
        second = other.clipped()
        offset = np.tile([self.size[0], 0] if axis else [0, self.size[1]], 2)
        return Scene(
            np.concatenate([first.picture, second.picture], axis),
            np.concatenate([first.water, second.water], axis),
            np.vstack([first.boxes, second.boxes + offset]),
            np.vstack([first.unsure, second.unsure + offset]),
        )

    def cover(self, cut_out: Picture, left: int, top: int) -> None:
        """Paste an RGBA cut-out. A vessel that it hides is forgotten, and one that it half hides becomes unsure."""
        alpha = paste(self.picture, cut_out, left, top)
        if not outline(alpha):
            return
        boxes = self.boxes.clip(0, np.tile(self.size, 2)).astype(int)
        regions = (alpha[y0:y1, x0:x1] for x0, y0, x1, y1 in boxes)
        hidden = np.array([region.mean() / 255 if region.size else 1 for region in regions])
        self.unsure = np.vstack([self.unsure, self.boxes[(hidden >= 0.45) & (hidden < 0.8)]])
        self.boxes = self.boxes[hidden < 0.45]

    def add_labels(self, boxes: Floats, unsure: Floats, left: int, top: int) -> None:
        offset = np.array([left, top, left, top])
        self.boxes = np.vstack([self.boxes, boxes + offset])
        self.unsure = np.vstack([self.unsure, unsure + offset])
