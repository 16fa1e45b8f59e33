"""Frames with vessel boxes, in the YOLO layout: `images/train/NAME.jpg` beside `labels/train/NAME.txt`."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from edge.cli.evaluate.labels import read_yolo
from edge.core.errors import HullprintError
from edge.core.pictures import Floats, is_picture


@dataclass(frozen=True)
class LabelledFrame:
    path: Path
    boxes: Floats  # [n, 4]: left, top, right, bottom in shares of the frame
    # Boxes that may hold a vessel; the loss ignores them.
    unsure: Floats = field(default_factory=lambda: np.zeros((0, 4)))


def image_folder(folder: Path, *splits: str) -> Path | None:
    """The image folder of the first split that exists: `images/SPLIT`, or `SPLIT/images` as Roboflow writes it."""
    places = (place for split in splits for place in (folder / "images" / split, folder / split / "images"))
    return next(filter(Path.is_dir, places), None)


def read_frames(folder: Path) -> list[LabelledFrame]:
    """Read the training frames. A frame without a label file holds no vessel."""
    images = image_folder(folder, "train")
    if not (images and (paths := sorted(filter(is_picture, images.rglob("*"))))):
        raise HullprintError(f"{folder} holds no pictures in images/train", "Give a folder in the YOLO layout.")
    labels = folder.joinpath(*(part.replace("images", "labels") for part in images.relative_to(folder).parts))
    return [LabelledFrame(path, read_yolo(labels / path.relative_to(images).with_suffix(".txt"))) for path in paths]
