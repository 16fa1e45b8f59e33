"""Real pictures for quantisation: one half to calibrate on, and the other half to check the result."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from edge.core.boxes import sizes
from edge.core.errors import HullprintError
from edge.core.pictures import Picture, is_picture, read_picture
from edge.core.scaling import no_wider_than, resized
from trainer.data.backdrops import Backdrops
from trainer.data.frames import read_frames

MOST_PICTURES = 64
WIDEST_PX = 1280
NARROWEST_VESSEL = 0.05  # as a share of the frame's width


@dataclass(frozen=True)
class QuantisationPictures:
    calibrating: list[Picture]
    checking: list[Picture]

    @classmethod
    def of_frames(cls, folder: Path) -> Self:
        paths = Backdrops.from_folder(folder).frames
        chosen = np.random.default_rng(0).permutation(len(paths))[:MOST_PICTURES]
        return cls._halves(
            [no_wider_than(read_picture(paths[number]), WIDEST_PX) for number in chosen], folder, "frames"
        )

    @classmethod
    def of_vessels(cls, folder: Path, size: tuple[int, int]) -> Self:
        boxes = [(one.path, box) for one in read_frames(folder) for box in one.boxes.clip(0, 1)]
        boxes = [(path, box) for path, box in boxes if sizes(box)[0] >= NARROWEST_VESSEL and sizes(box)[1] > 0]
        crops = []
        for path, box in (boxes[number] for number in np.random.default_rng(0).permutation(len(boxes))[:MOST_PICTURES]):
            picture = read_picture(path)
            left, top, right, bottom = (box * np.tile(picture.shape[1::-1], 2)).astype(int)
            crops.append(resized(picture[top : bottom + 1, left : right + 1], *size))
        return cls._halves(crops, folder, "labelled vessels")

    @classmethod
    def of_crops(cls, folder: Path, size: tuple[int, int]) -> Self:
        paths = sorted(filter(is_picture, folder.iterdir()))[:MOST_PICTURES]
        return cls._halves([resized(read_picture(path), *size) for path in paths], folder, "pictures")

    @classmethod
    def _halves(cls, pictures: list[Picture], folder: Path, what: str) -> Self:
        if len(pictures) < 2:
            cause = f"{folder} holds fewer than two {what}"
            raise HullprintError(cause, "Give at least one to calibrate on and one to check with.")
        return cls(pictures[::2], pictures[1::2])
