"""Makes synthetic passages from photographs: the crops that a camera would have taken, with their ground truth."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator
from pydantic import Field

from edge.core.pictures import Floats, Picture
from edge.core.scaling import resized
from edge.core.settings_file import Strict
from edge.window.crop import Placement, filled
from trainer.data import effects
from trainer.data.backdrops import Backdrops
from trainer.data.catalogue import RecordedPassage
from trainer.data.pictures import cached_picture

# The kinds of passage. `given` is the real pictures, unchanged. `whole` is one augmented crop of the whole hull.
# `passing` is several such crops. `sliding` is a series of crops from so close that the hull never fits in one.
Kind = Literal["given", "whole", "passing", "sliding"]

# Visibility is recorded at this many points along a hull. Every allowed number of components divides it.
VISIBILITY_POINTS = 60
COVER_GRID = (16, 8)
ERASED_PARTS = 6
MOST_CROPS = 8
PASSING_CROPS = 4
SLIDING_CROPS = (3, 6)  # the fewest and the most


class Augmentation(Strict):
    """Settings of the augmentation. Half of all synthetic passages are also mirrored, whatever is set here."""

    scenery: bool = True  # vary distance, light, skew, box accuracy and image quality
    occlusion: float = Field(0.3, ge=0, le=1)  # how often pylons and other hulls hide a part
    exposure: float = Field(0, ge=0, le=1)  # the standard deviation of the logarithm of a further gain
    colour_jitter: float = Field(0, ge=0, le=0.5)
    grey_patch: float = Field(0, ge=0, le=1)
    part_erasing: float = Field(0, ge=0, le=1)


UNCHANGED = Augmentation(scenery=False, occlusion=0)


@dataclass(frozen=True)
class SyntheticCrop:
    """One crop, with its ground truth."""

    picture: Picture
    placement: Placement  # in hull lengths from the hull's left end
    seen: Floats  # [STATIONS]: the share of the hull's side that is in view, left to right
    cover: Floats  # [rows, columns]: the share of each cell that is hull; -1 where that is not known


@dataclass(frozen=True)
class PassageSynthesiser:
    size: tuple[int, int]
    augmentation: Augmentation
    backdrops: Backdrops
    traffic: list[RecordedPassage]  # other vessels to paste in front of the hull or behind it

    def make(self, passage: RecordedPassage, kind: Kind, rng: Generator, hidden: float = 0) -> list[SyntheticCrop]:
        """Make the crops of one passage.

        `hidden` is the share of the hull, at one end, to cut out of every crop. The kind `sliding` ignores it.
        """
        span = (hidden, 1.0) if hidden and rng.random() < 0.5 else (0.0, 1 - hidden)
        if kind == "given":
            frames = filled(passage.frames, min(len(passage.frames), MOST_CROPS))
            return [self._render_crop(cached_picture(frame, "RGBA"), span, 0, UNCHANGED, rng) for frame in frames]
        spans, length, top_cut = _sliding_views(rng) if kind == "sliding" else _still_views(kind, passage, span, rng)
        first = rng.integers(max(len(passage.frames) - len(spans), 0) + 1)
        frames = filled(passage.frames[first : first + len(spans)], len(spans))
        appearance_seed = rng.integers(2**31)  # all crops of a passage share their light and heading
        hulls = {
            frame: self._augment_hull(frame, length, np.random.default_rng(appearance_seed)) for frame in set(frames)
        }
        return [
            self._render_crop(hulls[frame], span, top_cut, self.augmentation, rng)
            for frame, span in zip(frames, spans, strict=True)
        ]

    def _augment_hull(self, frame: Path, length: float, rng: Generator) -> Picture:
        hull = cached_picture(frame, "RGBA")
        height = length * hull.shape[0] / hull.shape[1]
        if self.augmentation.scenery:
            hull = resized(hull, length, min(height * rng.uniform(0.9, 1.4), 2 * length))
            if _is_cut_out(hull):
                oblique = rng.random() < 0.25
                hull = effects.sheared(hull, rng.uniform(-0.35, 0.35)) if oblique else hull
                hull = effects.turned(hull, rng, 0.4 if oblique else 0.22)
            else:
                hull = effects.tilted(hull, rng.normal(0, 0.04))
            haze = rng.uniform(110, 230) * rng.uniform(0.88, 1.12, 3)
            # Change a photograph less than a cut-out: it already has real weather, and its colours help to identify it.
            hull = effects.relit(hull, rng, haze, 0.42) if _is_cut_out(hull) else effects.exposed(hull, rng)
        if self.augmentation.exposure:
            hull = effects.amplified(hull, rng.lognormal(0, self.augmentation.exposure))
        if self.augmentation.colour_jitter:
            hull = effects.jittered(hull, rng, self.augmentation.colour_jitter)
        return np.ascontiguousarray(hull[:, :: rng.choice([1, -1])])

    def _render_crop(
        self, hull: Picture, span: tuple[float, float], top_cut: float, augmentation: Augmentation, rng: Generator
    ) -> SyntheticCrop:
        height, length = hull.shape[:2]
        cut = np.array([span[0] > 0, False, span[1] < 1, False])
        left = int(span[0] * length)
        top = int(top_cut * height)
        right = int(np.ceil(span[1] * length))
        inner = effects.outline(hull[top:, left:right, 3]) or (0, 0, right - left, height - top)
        box = np.array(inner) + np.array([left, top, left, top])
        if augmentation.scenery:  # a detector's box is never exact
            slack = rng.normal(0, [0.022, 0.07, 0.022, 0.04]) * np.tile(box[2:] - box[:2], 2) * ~cut
            box = box + slack.round().astype(int)
        left, top = box[:2]
        width, rows = np.maximum(box[2:] - box[:2], 2)

        if _is_cut_out(hull):
            scene = self.backdrops.draw(width, rows, rng)
        else:  # extend the photograph's own background beyond its edges
            shift = np.array([[1, 0, -left], [0, 1, -top]], np.float32)
            scene = np.asarray(cv2.warpAffine(hull[..., :3], shift, (width, rows), borderMode=cv2.BORDER_REPLICATE))
        if rng.random() < augmentation.occlusion / 3:
            self._add_traffic(scene, rng, behind=True)
        cover = effects.paste(scene, hull, -left, -top).astype(np.float32) / 255
        clear = 1 - self._occlude(scene, augmentation, rng)
        share_clear = ((cover * clear).sum(0) + 1e-3) / (cover.sum(0) + 1e-3)
        points = (np.arange(VISIBILITY_POINTS) + 0.5) / VISIBILITY_POINTS * length - left
        seen = np.interp(points, np.arange(width) + 0.5, share_clear, left=0, right=0)
        known = cv2.resize(cover * clear, COVER_GRID, interpolation=cv2.INTER_AREA)
        return SyntheticCrop(
            resized(effects.filmed(scene, rng) if augmentation.scenery else scene, *self.size),
            Placement(left / length, (left + width) / length, rows / length, bool(cut[0]), bool(cut[2])),
            seen.astype(np.float32),
            np.asarray(known) if _is_cut_out(hull) else np.full(known.shape, -1, np.float32),
        )

    def _occlude(self, scene: Picture, augmentation: Augmentation, rng: Generator) -> Floats:
        """Put obstacles in front of the hull, in place. Returns a mask of the hidden pixels."""
        rows, width = scene.shape[:2]
        hidden = np.zeros((rows, width), np.float32)
        if rng.random() < augmentation.occlusion * 2 / 3:
            hidden[effects.add_pylon(scene, rng, width * rng.uniform(0.03, 0.25))] = 1
        if rng.random() < augmentation.occlusion / 3:
            hidden = np.maximum(hidden, self._add_traffic(scene, rng, behind=False) / np.float32(255))
        if rng.random() < augmentation.part_erasing:
            area = rng.uniform(0.02, 0.4)
            parts = int(np.ceil(area * ERASED_PARTS))
            first = rng.integers(ERASED_PARTS - parts + 1)
            tall = round(rows * area * ERASED_PARTS / parts)
            place = np.s_[rows - tall :, first * width // ERASED_PARTS : (first + parts) * width // ERASED_PARTS]
            scene[place] = rng.integers(256, size=scene[place].shape)
            hidden[place] = 1
        if rng.random() < augmentation.grey_patch:
            (top, bottom), (left, right) = (np.sort(rng.integers(side + 1, size=2)) for side in (rows, width))
            scene[top:bottom, left:right] = scene[top:bottom, left:right].mean(-1, keepdims=True)
        return hidden

    def _add_traffic(self, scene: Picture, rng: Generator, behind: bool) -> Picture:
        """Paste another hull that enters the scene from one side. Returns its alpha mask."""
        rows, width = scene.shape[:2]
        other = cached_picture(self.traffic[rng.integers(len(self.traffic))].frames[0], "RGBA")
        length = width * rng.uniform(0.7, 1.3)
        reach = width * rng.uniform(0.1, 0.6 if behind else 0.35)
        other = resized(other, length, min(length * other.shape[0] / other.shape[1], 2 * rows))
        waterline = rows * (rng.uniform(0.4, 0.8) if behind else rng.uniform(1.1, 1.6))
        left = reach - length if rng.random() < 0.5 else width - reach
        return effects.paste(scene, other, round(left), round(waterline) - len(other))


# The span of the hull that each crop shows, the hull's length in pixels, and the share that is cut off its top.
Views = tuple[list[tuple[float, float]], float, float]


def _still_views(kind: Kind, passage: RecordedPassage, span: tuple[float, float], rng: Generator) -> Views:
    count = 1 if kind == "whole" else min(max(len(passage.frames), PASSING_CROPS), MOST_CROPS)
    return [span] * count, effects.log_uniform(rng, 120, 460), 0


def _sliding_views(rng: Generator) -> Views:
    """Spans that move along the hull: one at the first end, some in the middle, and one at the other end."""
    share = rng.uniform(0.38, 0.7)
    between = rng.integers(SLIDING_CROPS[0], SLIDING_CROPS[1] + 1) - 2
    starts = (np.arange(between) + rng.uniform(0.15, 0.85, between)) / between * (1 - share)
    middles = [(start, start + share) for start in starts]
    spans = [(0, share * rng.uniform(0.7, 1)), *middles, (1 - share * rng.uniform(0.7, 1), 1.0)]
    return spans[:: rng.choice([1, -1])], rng.uniform(260, 420) / share, rng.uniform(0, 0.3) * (rng.random() < 0.3)


def _is_cut_out(hull: Picture) -> bool:
    return bool(hull[::4, ::4, 3].min() < 128)
