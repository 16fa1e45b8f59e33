"""Backgrounds to put behind cut-out hulls."""

from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image

from edge.core.pictures import Picture
from edge.core.scaling import resized
from trainer.data.effects import log_uniform
from trainer.data.frames import read_frames
from trainer.data.pictures import cached_picture

WIDE_VIEW_PX = 640


class Backdrops:
    """Draws random pieces of real camera frames. Without frames, it draws plain sky and water."""

    def __init__(self, frames: list[Path] | None = None) -> None:
        self.frames = frames or []

    @classmethod
    def from_folder(cls, folder: Path | None) -> "Backdrops":
        """Use the large pictures of a YOLO-layout folder, if it has any. Small ones are close-ups of one vessel."""
        paths = [frame.path for frame in read_frames(folder)] if folder else []
        return cls([path for path in paths if _width(path) >= WIDE_VIEW_PX] or paths)

    def draw(self, width: int, height: int, rng: Generator) -> Picture:
        if not self.frames:
            sky, water = rng.uniform([[120], [30]], [[230], [140]]) * rng.uniform([0.7, 0.9, 0.95], [1, 1, 1.1], (2, 3))
            horizon = np.arange(24)[:, None, None] < rng.integers(24)
            coarse = np.where(horizon, sky, water) + rng.normal(0, 9, (24, 8, 1))
            return resized(coarse.clip(0, 255).astype(np.uint8), width, height)
        frame = cached_picture(self.frames[rng.integers(len(self.frames))])
        whole = np.array(frame.shape[1::-1])
        span = np.ceil(np.array([width, height]) * log_uniform(rng, 0.8, 3)).clip(1, whole).astype(int)
        left, top = (rng.random(2) ** [1, 0.6] * (whole - span)).astype(int)
        return resized(frame[top : top + span[1], left : left + span[0]], width, height)


def _width(path: Path) -> int:
    with Image.open(path) as picture:
        return picture.width
