"""Training scenes for the detector: crops of real frames at any scale, with hulls and clutter pasted in."""

from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator

from edge.core.pictures import Floats, Picture
from edge.core.scaling import resized
from trainer.data.effects import add_pylon, filmed, log_uniform, outline, paste, relit, turned
from trainer.data.frames import LabelledFrame
from trainer.data.pictures import cached_picture
from trainer.detector.recipe import DetectorRecipe
from trainer.engine.loop import Batch

MOST_BOXES = 48
SMALLEST_PX = 9  # narrower vessels count neither way
PORTRAIT_SHARE = 0.3  # a frame is a portrait, not a view, when it is small and a vessel is this wide in it
PORTRAIT_PX = 640


@dataclass
class Scene:
    picture: Picture
    boxes: Floats  # [n, 4] in pixels; they may reach outside the picture
    unsure: Floats = field(default_factory=lambda: np.zeros((0, 4)))


class Scenes:
    """A `MakeBatch` of made-up scenes."""

    def __init__(self, frames: list[LabelledFrame], hulls: list[Path], recipe: DetectorRecipe) -> None:
        self.frames, self.hulls, self.recipe = frames, hulls, recipe
        weights = np.array([self._weight(frame.path.name) for frame in frames])
        self.odds = weights / weights.sum()

    def _weight(self, name: str) -> float:
        return next((weight for start, weight in self.recipe.frame_weights.items() if name.startswith(start)), 1.0)

    def __call__(self, number: int, process: int) -> Batch:
        rng = np.random.default_rng([self.recipe.seed, number, process])
        # Small crops are cheap; the larger ones hold cells that are far from any border.
        wide, every = (self.recipe.wide_scenes, 2) if self.recipe.wide_scenes else ((384, 224), 4)
        size, count = ((256, 160), self.recipe.batch_size) if number % every else (wide, self.recipe.batch_size // 2)
        scenes = [self.scene(size, rng) for _ in range(max(count, 2))]
        sure, doubtful = zip(*(_sorted_boxes(scene) for scene in scenes), strict=True)
        columns = {"pictures": [scene.picture for scene in scenes], "boxes": sure, "doubtful": doubtful}
        return {name: torch.from_numpy(np.stack(column)) for name, column in columns.items()}

    def scene(self, size: tuple[int, int], rng: Generator) -> Scene:
        frame = self._draw(rng)
        if _is_portrait(frame):
            scene = self._portrait(frame, size, rng)
        else:
            scene = _view(frame, size, rng)
            if rng.random() < 0.3:
                self._add_clutter(scene, rng)
            if self.hulls and rng.random() < 0.55:
                for _ in range(rng.integers(1, 4)):
                    if self._add_hull(scene, rng) > size[0] * 0.7:
                        break
        if rng.random() < 0.2:
            add_pylon(scene.picture, rng, log_uniform(rng, 3, 42))
        if rng.random() < 0.5:
            mirrored = (one[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [size[0], 0] * 2 for one in (scene.boxes, scene.unsure))
            scene = Scene(scene.picture[:, ::-1].copy(), *mirrored)
        picture = scene.picture
        if rng.random() < 0.45:
            picture = relit(picture, rng, rng.uniform(150, 250) * rng.uniform(0.85, 1.15, 3), 0.3)
        if rng.random() < 0.08:
            picture = np.repeat(picture[..., 1:2], 3, 2)
        return Scene(filmed(picture, rng), scene.boxes, scene.unsure)

    def _draw(self, rng: Generator) -> LabelledFrame:
        return self.frames[rng.choice(len(self.frames), p=self.odds)]

    def _backdrop(self, size: tuple[int, int], rng: Generator) -> Scene:
        for _ in range(8):
            if not _is_portrait(frame := self._draw(rng)):
                return _view(frame, size, rng, around_vessel=0)
        return Scene(np.full((size[1], size[0], 3), rng.integers(60, 200), np.uint8), np.zeros((0, 4)))

    def _portrait(self, frame: LabelledFrame, size: tuple[int, int], rng: Generator) -> Scene:
        """A close photograph, faded into a wider view so that its vessel can be small."""
        scene, photo = self._backdrop(size, rng), cached_picture(frame.path)
        width = log_uniform(rng, 0.3, 1.9) * size[0]
        photo = resized(photo, width, width * photo.shape[0] / photo.shape[1] * log_uniform(rng, 0.8, 1.2))
        height, width = photo.shape[:2]
        boxes = frame.boxes * [width, height, width, height]
        middle = (boxes[0, :2] + boxes[0, 2:]) / 2
        left, top = (rng.uniform([0.1, 0.3], [0.9, 0.75]) * size - middle).astype(int)
        ramp_x, ramp_y = (np.minimum(np.arange(n), np.arange(n)[::-1]) / (0.06 * n) for n in (width, height))
        alpha = (255 * np.outer(ramp_y.clip(0, 1), ramp_x.clip(0, 1))).astype(np.uint8)
        _hide(scene, paste(scene.picture, np.dstack([photo, alpha]), left, top))
        scene.boxes = np.vstack([scene.boxes, boxes + np.array([left, top, left, top])])
        return scene

    def _add_hull(self, scene: Scene, rng: Generator) -> float:
        """Paste one hull, and return its length in pixels."""
        rows, columns = scene.picture.shape[:2]
        hull = cached_picture(self.hulls[rng.integers(len(self.hulls))], "RGBA")
        close = rng.random() < 0.14
        length = columns * rng.uniform(0.9, 2.5) if close else log_uniform(rng, 16, 290)
        height = min(length * hull.shape[0] / hull.shape[1] * rng.uniform(0.9, 1.35), 1.4 * rows)
        hull = turned(resized(hull, length, height), rng, 0.22)[:, :: rng.choice([1, -1])]
        hull = relit(np.ascontiguousarray(hull), rng, scene.picture.mean((0, 1)), 0.4)
        left = round(rng.uniform(-length * (0.9 if close else 0.4), columns - length * (0.1 if close else 0.6)))
        waterline = round(rows * (rng.uniform(0.75, 1.05) if close else rng.uniform(0.3, 1)))
        if rng.random() < 0.25:
            reflection = np.asarray(cv2.blur(hull[::-1], (5, 3)), np.uint8)
            paste(scene.picture, reflection, left, waterline - 1, rng.uniform(0.15, 0.55))
        cover = paste(scene.picture, hull, left, waterline - len(hull))
        if box := outline(cover):
            _hide(scene, cover)
            scene.boxes = np.vstack([scene.boxes, box])
        return length

    def _add_clutter(self, scene: Scene, rng: Generator) -> None:
        """Paste a piece of shore, so that a pasted edge is not by itself a sign of a vessel."""
        width = round(log_uniform(rng, 24, 180))
        height = round(width * rng.uniform(0.25, 0.8))
        piece = self._backdrop((width, height), rng)
        if _sorted_boxes(piece).any():
            return
        alpha = np.zeros((height, width), np.uint8)
        skyline = np.stack([np.sort(rng.uniform(0, width, 6)), rng.uniform(0, 0.6 * height, 6)], 1)
        cv2.fillPoly(alpha, [np.vstack([skyline, [width, height], [0, height]]).astype(np.int32)], (255,), cv2.LINE_AA)
        left, top = (rng.random(2) * scene.picture.shape[1::-1] - [width / 2, height / 2]).astype(int)
        _hide(scene, paste(scene.picture, np.dstack([piece.picture, alpha]), left, top))


def _is_portrait(frame: LabelledFrame) -> bool:
    widest = (frame.boxes[:, 2] - frame.boxes[:, 0]).max(initial=0)
    return bool(widest > PORTRAIT_SHARE) and cached_picture(frame.path).shape[1] < PORTRAIT_PX


def _view(frame: LabelledFrame, size: tuple[int, int], rng: Generator, around_vessel: float = 0.5) -> Scene:
    """A crop at a random scale: around a vessel, or else where the shore is busiest."""
    picture = cached_picture(frame.path)
    whole = np.array(picture.shape[1::-1])
    boxes, widest_span = frame.boxes * np.tile(whole, 2), (whole / size).min()
    if len(boxes) and rng.random() < around_vessel:
        widths = boxes[:, 2] - boxes[:, 0]
        box = boxes[rng.choice(len(boxes), p=widths.clip(1, 80) / widths.clip(1, 80).sum())]
        span = np.array(size) * min(max((box[2] - box[0]) / log_uniform(rng, 14, 160), 0.5), widest_span)
        corner = ((box[:2] + box[2:]) / 2 - span * rng.uniform(0.1, 0.9, 2)).clip(0, whole - span)
    else:
        span = np.array(size) * min(log_uniform(rng, 0.6, 5), widest_span)
        corners = rng.random((3, 2)) * (whole - span)
        corner = max(corners, key=lambda at: np.abs(np.diff(_cut(picture, at, span)[::4, ::4, 1].astype(int))).sum())
    boxes, unsure = (
        (one - np.tile(corner, 2)) * np.tile(size / span, 2) for one in (boxes, frame.unsure * np.tile(whole, 2))
    )
    return Scene(resized(_cut(picture, corner, span), *size), boxes, unsure)


def _cut(picture: Picture, corner: Floats, span: Floats) -> Picture:
    (left, top), (width, height) = corner.clip(0).round().astype(int), np.ceil(span).astype(int)
    return picture[top : top + height, left : left + width]


def _visible(scene: Scene) -> tuple[Floats, Floats]:
    """The boxes clipped to the picture, and the share of each that is left."""
    clipped = scene.boxes.clip(0, np.tile(scene.picture.shape[1::-1], 2))
    inside, whole = ((boxes[:, 2:] - boxes[:, :2]).prod(1) for boxes in (clipped, scene.boxes))
    return clipped, inside / whole


def _hide(scene: Scene, cover: Picture) -> None:
    """Forget the vessels that something pasted has mostly covered."""
    regions = (cover[top:bottom, left:right] for left, top, right, bottom in _visible(scene)[0].astype(int))
    scene.boxes = scene.boxes[np.array([region.size > 0 and region.mean() < 150 for region in regions], bool)]


def _sorted_boxes(scene: Scene) -> Floats:
    """[2, MOST_BOXES, 4]: the vessels to find, and what is too small, too cut or too unsure to judge."""
    boxes, share = _visible(scene)
    width, height = (boxes[:, 2:] - boxes[:, :2]).T
    sure = (width >= SMALLEST_PX) & (height >= 3) & ((share > 0.3) | (np.minimum(width, height) > 36))
    padded = np.zeros((2, MOST_BOXES, 4), np.float32)
    unsure, unsure_share = _visible(Scene(scene.picture, scene.unsure))
    doubtful = np.vstack([boxes[~sure & (share > 0)], unsure[unsure_share > 0]])
    for slots, chosen in zip(padded, (boxes[sure], doubtful), strict=True):
        slots[: len(chosen)] = chosen[:MOST_BOXES]
    return padded
