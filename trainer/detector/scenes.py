"""Training scenes for the detector: crops of real frames at any scale, with vessels and land pasted in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator

from edge.core.boxes import NO_BOXES, sizes
from edge.core.pictures import Floats, Picture, read_picture
from edge.core.scaling import no_wider_than, resized, shrunk
from trainer.data.effects import add_pylon, log_uniform, outline, paste, turned
from trainer.data.frames import LabelledFrame
from trainer.data.pictures import WIDEST_PX
from trainer.data.rafts import raft
from trainer.detector import structures
from trainer.detector.cut_outs import (
    backlit,
    blended_in,
    distant_shore,
    faded,
    rotated,
    with_rig,
    without_sky,
    without_water,
)
from trainer.detector.decoys import add_hull_on_land, add_machinery
from trainer.detector.lighting import add_glitter, at_night, weathered
from trainer.detector.recipe import DetectorRecipe
from trainer.detector.scene import Scene, Size, is_portrait
from trainer.engine.loop import Batch

SMALL = (256, 160)  # a whole frame in the daemon's low-resolution pass
WIDE = (416, 224)
LONG = (640, 224)  # holds the longest hull from bow to stern
REGION = (160, 96)  # the region that the daemon crops around one vessel
MOST_CACHED_BYTES = 4 * 2**30  # of decoded pictures, in each process
UNKNOWN_WATER = np.array([[0], [1], [1]], np.uint8)  # without a mask, the lower two thirds count as water


@dataclass(frozen=True)
class PastedPictures:
    """The pictures that are pasted into frames."""

    hulls: Sequence[Path] = ()  # RGBA cut-outs
    crops: Sequence[Path] = ()  # tight crops of vessels on water
    land: Sequence[Path] = ()  # without any vessel
    non_vessels: Sequence[Path] = ()  # tight crops of what a detector took for vessels


class Scenes:
    """A `MakeBatch` of synthetic scenes."""

    def __init__(
        self,
        frames: Sequence[LabelledFrame],
        pasted: PastedPictures,
        water: Mapping[Path, Picture],
        recipe: DetectorRecipe,
    ) -> None:
        self.frames = frames
        self.hulls = pasted.hulls
        self.crops = pasted.crops
        self.land = pasted.land
        self.non_vessels = pasted.non_vessels
        self.water = water
        self.recipe = recipe
        self._weights = np.array([frame_weight(frame, recipe) for frame in frames])
        self._portraits = np.array([is_portrait(frame) for frame in frames])
        self._with_vessel = np.array([len(frame.boxes) > 0 for frame in frames])
        self._pictures: dict[Path, Picture] = {}
        self._cached_bytes = 0

    def __call__(self, number: int, process: int) -> Batch:
        rng = np.random.default_rng([self.recipe.seed, number, process])
        size = (SMALL, LONG, REGION, LONG)[number // 2 % 4] if number % 2 else self.recipe.wide_scenes or WIDE
        count = max(round(self.recipe.batch_size * np.prod(SMALL) / np.prod(size)), 2)
        return as_batch([self.scene(size, rng) for _ in range(min(count, 2 * self.recipe.batch_size))])

    def sample(self) -> torch.Tensor:
        """The pictures of enough scenes to measure a network's statistics on."""
        rng = np.random.default_rng(self.recipe.seed)
        return as_batch([self.scene(WIDE, rng) for _ in range(3 * self.recipe.batch_size)])["pictures"]

    def scene(self, size: Size, rng: Generator) -> Scene:
        if size[0] > SMALL[0] and rng.random() < 0.5:
            # Two panels show more cameras for the same work, and let a narrow frame be seen from farther away.
            axis = int(rng.random() < 0.65)
            first = np.array(size)
            first[1 - axis] *= rng.uniform(0.35, 0.65)
            second = np.where(first < size, size - first, size)
            scene = self._panel(tuple(first.tolist()), rng).beside(self._panel(tuple(second.tolist()), rng), axis)
        else:
            scene = self._panel(size, rng)
        if rng.random() < 0.15:
            add_pylon(scene.picture, rng, log_uniform(rng, 2, 0.1 * size[0] + 2))
        if rng.random() < 0.07:
            scene = at_night(scene, rng)
        else:
            scene.picture = weathered(scene.picture, rng)
        for _ in range(rng.poisson(0.5 * self.recipe.structures)):
            _add_caption(scene, rng)
        return scene

    def _panel(self, size: Size, rng: Generator) -> Scene:
        frame = self._draw(rng)
        if frame is None or is_portrait(frame):
            scene = self._backdrop(size, rng)
            if frame:
                self._add_portrait(scene, frame, rng)
        elif self.land and rng.random() < 0.08:
            scene = self._land(size, rng)
            self._add_decoys(scene, rng)
        else:
            scene = self._view(frame, size, rng)
            if rng.random() < 0.7:
                self._add_decoys(scene, rng)
                self._add_vessels_and_land(scene, rng)
        return scene.mirrored() if rng.random() < 0.5 else scene

    def _add_decoys(self, scene: Scene, rng: Generator) -> None:
        def any_hull() -> Picture:
            return self._picture(_any_of(self.hulls, rng), "RGBA")

        if self.hulls and self.recipe.decoys:
            heaps, hulls = rng.poisson(self.recipe.decoys * _room(scene), 2)
            for _ in range(heaps):
                add_machinery(scene, any_hull, rng)
            for _ in range(hulls):
                add_hull_on_land(scene, any_hull(), rng)
        for _ in range(rng.poisson(self.recipe.structures * _room(scene)) if self.land else 0):
            self._add_structure(scene, rng)

    def _add_structure(self, scene: Scene, rng: Generator) -> None:
        drawn = (structures.lighthouse, structures.crane, structures.post, structures.pontoon)[rng.integers(4)]
        cut_out = drawn(self._land_picture(rng), rng)[:, :: rng.choice([1, -1])]
        size = np.array(cut_out.shape[1::-1])
        size = (size * (scene.size / size).min() * log_uniform(rng, 0.12, 1.1)).clip(2)
        anywhere = rng.integers(scene.size[0]), rng.integers(scene.size[1] // 3, scene.size[1] + 1)
        left, waterline = _place_on_water(scene, size[0], rng) or map(int, anywhere)
        _put_cut_out(scene, resized(cut_out, *size), left, waterline, rng)

    def _add_vessels_and_land(self, scene: Scene, rng: Generator) -> None:
        room = _room(scene)
        if rng.random() < 0.12:
            add_glitter(scene, rng)
        if self.land and rng.random() < 0.5:
            self._add_skyline(scene, rng)
        for _ in range(rng.poisson(0.8 * room)):
            self._add_land(scene, rng)
        if self.non_vessels and rng.random() < 0.4:
            self._add_non_vessel(scene, rng)
        for _ in range(rng.poisson(0.7 * room)):
            self._add_inset(scene, rng)
        if self.hulls and rng.random() < self.recipe.rafts:
            self._add_raft(scene, rng)
            return
        for _ in range(rng.poisson(1.4 * room) if self.hulls or self.crops else 0):
            if self._add_hull(scene, rng) > 0.7 * scene.size[0]:
                break

    def _picture(self, path: Path, mode: str = "RGB") -> Picture:
        """Decoding a frame takes longer than making a scene of it."""
        if (picture := self._pictures.get(path)) is None:
            picture = no_wider_than(read_picture(path, mode), WIDEST_PX)
            if self._cached_bytes < MOST_CACHED_BYTES:
                self._pictures[path] = picture
                self._cached_bytes += picture.nbytes
        return picture

    def _draw(self, rng: Generator, among: np.ndarray | bool = True) -> LabelledFrame | None:
        odds = np.cumsum(self._weights * among)
        return self.frames[np.searchsorted(odds, rng.random() * odds[-1], "right")] if odds[-1] else None

    def _whole(self, frame: LabelledFrame) -> Scene:
        picture = self._picture(frame.path)
        pixels = np.tile(picture.shape[1::-1], 2)
        return Scene(picture, self.water.get(frame.path, UNKNOWN_WATER), frame.boxes * pixels, frame.unsure * pixels)

    def _view(self, frame: LabelledFrame, size: Size, rng: Generator, around_vessel: float = 0.5) -> Scene:
        """A crop at a random scale: around a vessel, or else where the shore is busiest."""
        whole = self._whole(frame)
        shape = np.array(size) * [1, log_uniform(rng, 0.85, 1.18)]
        widest = (whole.size / shape).min()
        if len(whole.boxes) and rng.random() < around_vessel:
            box = _pick(whole.boxes, rng)
            width = box[2] - box[0]
            shown = log_uniform(rng, 14, 160) if width < 160 else log_uniform(rng, 0.2, 1.1) * size[0]
            span = shape * min(max(width / shown, 0.55), widest)
            return whole.cropped((box[:2] + box[2:]) / 2 - span * rng.uniform(0.15, 0.85, 2), span, size)
        span = shape * min(log_uniform(rng, 0.7, 4), widest)

        def detail(corner: Floats) -> int:
            left, top, right, bottom = np.hstack([corner, corner + span + 1]).clip(0).astype(int)
            return int(np.abs(np.diff(whole.picture[top:bottom:8, left:right:8, 1].astype(np.int16))).sum())

        return whole.cropped(max(rng.random((3, 2)) * (whole.size - span), key=detail), span, size)

    def _backdrop(self, size: Size, rng: Generator) -> Scene:
        if frame := self._draw(rng, ~self._portraits):
            return self._view(frame, size, rng, around_vessel=0)
        return Scene.of_land(np.full((1, 1, 3), rng.integers(60, 200), np.uint8)).scaled(size)

    def _land_picture(self, rng: Generator) -> Picture:
        return self._picture(_any_of(self.land, rng))[:, :: rng.choice([1, -1])]

    def _land(self, size: Size, rng: Generator) -> Scene:
        """Pictures of land side by side."""
        row = np.hstack([shrunk(self._land_picture(rng), size[1], size[1]) for _ in range(size[0] // size[1] + 1)])
        return Scene.of_land(row).cropped(np.zeros(2), np.array(size), size)

    def _add_portrait(self, scene: Scene, frame: LabelledFrame, rng: Generator) -> None:
        """A close photograph, faded into a wider view so that its vessel can be small."""
        photo = self._whole(frame)
        width = log_uniform(rng, 0.25, 1.6) * scene.size[0]
        height = min(width * photo.size[1] / photo.size[0] * log_uniform(rng, 0.65, 1.15), 2.5 * scene.size[1])
        photo = photo.scaled((round(width), round(height)))
        middle = (photo.boxes[0, :2] + photo.boxes[0, 2:]) / 2
        left, top = (rng.uniform([0.2, 0.35], [0.8, 0.7]) * scene.size - middle).astype(int)
        scene.cover(faded(photo.picture, 0.06), left, top)
        scene.add_labels(photo.boxes, photo.unsure, left, top)

    def _add_inset(self, scene: Scene, rng: Generator) -> None:
        """A real vessel with a little of its own surroundings, moved to other water."""
        if not (frame := self._draw(rng, self._with_vessel)):
            return
        whole = self._whole(frame)
        box = _pick(whole.boxes, rng)
        extent = sizes(box)
        if extent[0] < 16 or extent[1] < 4:
            return
        zoom = min(log_uniform(rng, 14, 120) / extent[0], 1.5, 0.6 * scene.size[1] / extent[1])
        span = np.minimum(extent + np.maximum(0.5 * extent, 6 / zoom), whole.size)
        size = (span * zoom * [1, log_uniform(rng, 0.75, 1.15)]).round().clip(2).astype(int)
        piece = whole.cropped((box[:2] + box[2:] - span) / 2, span, tuple(size.tolist())).clipped()
        _put_inset(scene, piece.mirrored() if rng.random() < 0.5 else piece, rng)

    def _add_land(self, scene: Scene, rng: Generator) -> None:
        """A building or a piece of shore, pasted in the same ways and places as a vessel."""
        width = round(log_uniform(rng, 18, 0.6 * scene.size[0] + 18))
        size = (width, round(min(width * log_uniform(rng, 0.25, 1.3), 0.8 * scene.size[1])))
        if self.land and rng.random() < 0.65:
            picture = self._land_picture(rng)
            picture = picture[: max(round(len(picture) * rng.uniform(0.55, 1)), 1)]
        else:
            piece = self._backdrop(size, rng).clipped()
            if len(piece.boxes) or len(piece.unsure):
                return
            picture = piece.picture
        if rng.random() < 0.4:
            _put_inset(scene, Scene.of_land(shrunk(picture, *size)), rng)
        elif place := _place_on_water(scene, width, rng):
            _put_cut_out(scene, shrunk(without_sky(shrunk(picture, 128, 96), rng), *size), *place, rng)

    def _add_non_vessel(self, scene: Scene, rng: Generator) -> None:
        picture = self._picture(_any_of(self.non_vessels, rng))
        size = np.array(picture.shape[1::-1])
        largest = (0.7 * np.array(scene.size) / size).min()
        width, height = (size * largest * log_uniform(rng, 0.25, 1)).round().clip(4).astype(int).tolist()
        _put_inset(scene, Scene.of_land(shrunk(picture, width, height)), rng)

    def _add_skyline(self, scene: Scene, rng: Generator) -> None:
        """A town or an island along the far side of the water."""
        rows = np.flatnonzero(scene.water.mean(1) > 0.4)
        if not len(rows):
            return
        if rng.random() < 0.35:
            height = round(log_uniform(rng, 14, 90))
            blocks = [without_sky(shrunk(self._land_picture(rng), 96, 96), rng) for _ in range(rng.integers(2, 7))]
            shore = shrunk(np.hstack(blocks), round(len(blocks) * height * rng.uniform(1, 2.2)), height)
        else:
            width = round(log_uniform(rng, 0.25, 1.4) * scene.size[0])
            height = round(np.clip(width * log_uniform(rng, 0.07, 0.3), 8, 70))
            blocks = [shrunk(self._land_picture(rng), 96, 96)[40:] for _ in range(rng.integers(1, 8))]
            shore = distant_shore(shrunk(np.hstack(blocks), width, height), rng)
        if rng.random() < 0.55:
            shore = backlit(shore, rng)
        waterline = int(rows[0] + rng.uniform(0, 0.6) * len(rows) * (rows[0] < height))
        _put_cut_out(scene, shore, round(rng.uniform(0.1, 0.9) * scene.size[0] - shore.shape[1] / 2), waterline, rng)

    def _cut_out(self, rng: Generator) -> Picture:
        if self.hulls and not (self.crops and rng.random() < 0.4):
            return self._picture(_any_of(self.hulls, rng), "RGBA")
        hull = without_water(no_wider_than(self._picture(_any_of(self.crops, rng)), 320))
        # Seen from high above, a vessel can point in any direction.
        return rotated(hull, rng.normal(0, 25)) if rng.random() < 0.3 else hull

    def _add_hull(self, scene: Scene, rng: Generator) -> float:
        """Paste one hull, and return its length in pixels."""
        columns, rows = scene.size
        hull = self._cut_out(rng)
        kind = rng.choice(["close", "sailing", "usual"], p=[0.12, 0.15, 0.73])
        if kind == "sailing":
            hull = with_rig(hull, rng)
            length = log_uniform(rng, 10, 64)
        else:
            length = columns * rng.uniform(0.7, 1.8) if kind == "close" else log_uniform(rng, 14, 0.7 * columns + 14)
        # Barges are much lower than the ships of the photographs.
        height = min(length * hull.shape[0] / hull.shape[1] * log_uniform(rng, 0.6, 1.3), 1.2 * rows)
        hull = turned(resized(hull, length, max(height, 4)), rng, 0.22)[:, :: rng.choice([1, -1])]
        if kind == "close":
            left = round(rng.uniform(0.15, 0.85) * columns - length / 2)
            place = (left, round(rows * rng.uniform(0.7, 1.05))) if scene.water.mean() > 0.2 else None
        else:
            place = _place_on_water(scene, length, rng)
        if not place:
            return 0
        _put_hull(scene, backlit(hull, rng) if rng.random() < 0.08 else hull, *place, rng)
        return length

    def _add_raft(self, scene: Scene, rng: Generator) -> None:
        length = log_uniform(rng, 36, min(0.6 * scene.size[0], 1.3 * scene.size[1]) + 36)
        if not (place := _place_on_water(scene, length, rng)):
            return
        left, waterline = place
        for hull, across, down in raft(lambda: self._cut_out(rng), length, rng):
            left, waterline = place[0] + across, place[1] + down
            _put_hull(scene, hull, left, waterline, rng)
        if self.land and rng.random() < 0.4:
            deck = structures.pontoon(self._land_picture(rng), rng)[:, :: rng.choice([1, -1])]
            width = length * rng.uniform(1.3, 3)
            deck = blended_in(resized(deck, width, width * deck.shape[0] / deck.shape[1]), scene.picture, rng)
            scene.cover(deck, round(left + (length - width) / 2), round(waterline - 0.13 * length))


def frame_weight(frame: LabelledFrame, recipe: DetectorRecipe) -> float:
    return next((weight for start, weight in recipe.frame_weights.items() if frame.path.name.startswith(start)), 1.0)


def as_batch(scenes: Sequence[Scene]) -> Batch:
    """Scenes of one size. Empty boxes pad the labels to one length."""
    scenes = [scene.clipped() for scene in scenes]

    def padded(labels: list[Floats]) -> torch.Tensor:
        slots = np.zeros((len(labels), max(1, *map(len, labels)), 4), np.float32)
        for row, boxes in zip(slots, labels, strict=True):
            row[: len(boxes)] = boxes
        return torch.from_numpy(slots)

    return {
        "pictures": torch.from_numpy(np.stack([scene.picture for scene in scenes])),
        "boxes": padded([scene.boxes for scene in scenes]),
        "doubtful": padded([scene.unsure for scene in scenes]),
    }


def _room(scene: Scene) -> float:
    """How many times as many things fit into it as into a small scene."""
    return float(np.sqrt(np.prod(scene.size) / np.prod(SMALL)))


def _any_of(paths: Sequence[Path], rng: Generator) -> Path:
    return paths[int(rng.integers(len(paths)))]


def _pick(boxes: Floats, rng: Generator) -> Floats:
    """A box, and seldom a tiny one."""
    odds = sizes(boxes)[:, 0].clip(1, 80)
    return np.asarray(boxes[rng.choice(len(boxes), p=odds / odds.sum())])


def _place_on_water(scene: Scene, length: float, rng: Generator) -> tuple[int, int] | None:
    """The left end and the waterline of something that floats. Half lie at the far shore, in front of the land."""
    columns = np.flatnonzero(scene.water[::4].any(0))
    for _ in range(3 if len(columns) else 0):
        middle = rng.choice(columns)
        rows = np.flatnonzero(scene.water[:, middle])
        depth = rng.uniform(0, 0.15 * length + 4) if rows[0] and rng.random() < 0.5 else rng.uniform(0, len(rows))
        waterline = int(rows[min(int(depth), len(rows) - 1)])
        left = round(middle - length / 2)
        if scene.water[waterline, max(left, 0) : left + round(length) + 1].mean() > 0.6:
            return left, waterline
    return None


def _add_caption(scene: Scene, rng: Generator) -> None:
    text = structures.caption(log_uniform(rng, 4, 26), rng)
    row = rng.choice([0, 1, rng.random()]) * (scene.size[1] - len(text))
    scene.cover(text, round(rng.uniform(-0.3 * text.shape[1], 0.8 * scene.size[0])), round(row))


def _put_hull(scene: Scene, hull: Picture, left: int, waterline: int, rng: Generator) -> None:
    if box := outline(hull[..., 3]):
        _put_cut_out(scene, hull, left, waterline, rng)
        scene.add_labels(np.array([box]), NO_BOXES, left, waterline - len(hull))


def _put_cut_out(scene: Scene, cut_out: Picture, left: int, waterline: int, rng: Generator) -> None:
    cut_out = blended_in(cut_out, scene.picture, rng)
    if rng.random() < 0.35:
        reflection = np.asarray(cv2.blur(cut_out[::-1], (5, 3)), np.uint8)
        paste(scene.picture, reflection, left, waterline - 1, rng.uniform(0.15, 0.55))
    scene.cover(cut_out, left, waterline - len(cut_out))


def _put_inset(scene: Scene, piece: Scene, rng: Generator) -> None:
    """Fade a piece in, with its colours moved towards those of the place that it covers."""
    width, height = piece.size
    if not (place := _place_on_water(scene, width, rng)):
        return
    left = place[0]
    top = place[1] - round(0.8 * height)
    behind = scene.picture[max(top, 0) : top + height + 1, max(left, 0) : left + width + 1]
    border = np.vstack([piece.picture[0], piece.picture[-1]]).mean(0)
    gain = ((np.array(cv2.mean(behind)[:3]) + 10) / (border + 10)).clip(0.4, 1.8) ** rng.uniform(0.5, 1)
    scene.cover(faded(np.asarray(cv2.transform(piece.picture, np.diag(gain))), 0.17), left, top)
    scene.add_labels(piece.boxes, piece.unsure, left, top)
