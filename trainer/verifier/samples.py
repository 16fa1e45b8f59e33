"""Cuts the verifier's training crops out of labelled frames, pictures of vessels and pictures of land."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from edge.core.boxes import FRAME_MARGIN, Detections, inside, overlap, sizes
from edge.core.pictures import Floats, Picture, read_picture
from edge.core.scaling import no_wider_than, resized
from edge.inference.verifier import Content
from edge.synthetic.harbour import stills
from trainer.data.effects import filmed, log_uniform, outline, paste, relit
from trainer.data.frames import LabelledFrame
from trainer.data.rafts import raft
from trainer.verifier.recipe import FrameGroup
from trainer.verifier.shores import distant_shore, on_water

SMALLEST_PX = 36
LEAST_ASPECT_FOR_PARTS = 1.5  # a half of a vessel that is seen from ahead still looks whole
MOST_VESSEL_SHARE = 0.08  # of a crop that counts as scenery
WHOLE_PICTURE = np.array([0.0, 0, 1, 1])
LEAST_FALSE_SCORE = 0.15
DRAWN_VARIATIONS = 5
RAFT_PX = (90, 320)  # the length of its hulls. In a smaller crop nobody could count them

Detect = Callable[[Picture, float], Detections]


@dataclass(frozen=True, eq=False)
class Sample:
    picture: Picture
    content: Content


def generator_for(path: Path, seed: int) -> Generator:
    """Each picture has its own random numbers, so its crops stay the same when other pictures are added."""
    return np.random.default_rng([seed, zlib.crc32(path.name.encode(errors="replace"))])


def of_frame(frame: LabelledFrame, group: FrameGroup, detect: Detect, rng: Generator) -> Iterator[Sample]:
    picture = read_picture(frame.path)
    size_px = np.array(picture.shape[1::-1])
    labels = frame.boxes
    large = rng.permutation(labels[sizes(labels)[:, 0] * size_px[0] >= SMALLEST_PX])
    uncut = large[(large[:, 0] > FRAME_MARGIN / 4) & (large[:, 2] < 1 - FRAME_MARGIN / 4)]
    width_px, height_px = (sizes(uncut) * size_px).T
    long = uncut[(width_px > LEAST_ASPECT_FOR_PARTS * height_px) & (width_px > 2 * SMALLEST_PX)]
    boxes = {
        Content.WHOLE: [_jittered(box, rng) for box in uncut[: group.wholes]],
        Content.PART: [_part_of(box, rng) for box in long[: group.parts]],
        Content.SEVERAL: _pairs(large)[: group.several],
        Content.SCENERY: _without_vessels(_random_boxes(labels, size_px, rng), labels)[: group.scenery],
    }
    if group.false_boxes:
        found = detect(picture, LEAST_FALSE_SCORE).boxes
        found = found[sizes(found)[:, 0] * size_px[0] >= SMALLEST_PX]
        # The best boxes are the same few buildings in every frame of a fixed camera, so others are taken too.
        false_boxes = _without_vessels(found, labels)[: 3 * group.false_boxes]
        boxes[Content.SCENERY] += list(rng.permutation(np.reshape(false_boxes, (-1, 4)))[: group.false_boxes])
    for content, each in boxes.items():
        yield from (Sample(_as_filmed(_cut(picture, box), rng), content) for box in each)
    # Distant shores are small, so there must be as many small vessels.
    if boxes[Content.WHOLE] and rng.random() < 0.5:
        crop = _cut(picture, _jittered(uncut[0], rng))
        yield Sample(_as_filmed(_from_afar(crop, rng), rng), Content.WHOLE)
    if boxes[Content.SCENERY]:  # unchanged, so that sharpness does not speak for a vessel
        yield Sample(_cut(picture, boxes[Content.SCENERY][-1]), Content.SCENERY)


def of_vessel(path: Path, rng: Generator) -> Iterator[Sample]:
    """The picture is a tight crop of one vessel. It is also used unchanged, since most real crops are sharp."""
    picture = read_picture(path)
    yield Sample(variation_of(picture, rng), Content.WHOLE)
    if picture.shape[1] > LEAST_ASPECT_FOR_PARTS * picture.shape[0] and rng.random() < 0.7:
        yield Sample(_as_filmed(_cut(picture, _part_of(WHOLE_PICTURE, rng)), rng), Content.PART)
    yield Sample(picture, Content.WHOLE)
    if picture.shape[1] > LEAST_ASPECT_FOR_PARTS * picture.shape[0] and rng.random() < 0.35:
        yield Sample(_cut(picture, _part_of(WHOLE_PICTURE, rng)), Content.PART)


def of_raft(frame: LabelledFrame, hulls: Sequence[Path], rng: Generator) -> Iterator[Sample]:
    """Hulls pasted over a frame's lower part. The first is also cut out alone, or being pasted would be the cue."""
    water = _cut(read_picture(frame.path), np.array([0.2, 0.6, 0.8, 1]))
    length = round(log_uniform(rng, *RAFT_PX))
    picture = resized(water, 4 * length, 3 * length)
    frame_px = np.tile(picture.shape[1::-1], 2)
    boxes: list[Floats] = []
    for hull, across, down in raft(lambda: read_picture(hulls[int(rng.integers(len(hulls)))], "RGBA"), length, rng):
        left, waterline = round(1.5 * length) + across, length + down
        if box := outline(paste(picture, relit(hull, rng, picture.mean((0, 1))), left, waterline - len(hull))):
            boxes.append(box / frame_px)
            if not boxes[1:]:
                yield Sample(filmed(_cut(picture, _jittered(boxes[0], rng)).copy(), rng), Content.WHOLE)
    if boxes[1:]:
        around = np.hstack([np.min(boxes, 0)[:2], np.max(boxes, 0)[2:]])
        yield Sample(filmed(_cut(picture, _jittered(around, rng)).copy(), rng), Content.SEVERAL)


def variation_of(crop: Picture, rng: Generator) -> Picture:
    return _as_filmed(_cut(crop, _jittered(WHOLE_PICTURE, rng)), rng)


def of_land(path: Path, rng: Generator) -> Iterator[Sample]:
    """Most get water in front, or the verifier would take whatever stands on water for a vessel."""
    height = rng.uniform(0.3, 1)
    top = rng.uniform(0, 1 - height) * rng.random()
    land = read_picture(path)
    picture = _cut(land, np.array([0, top, 1, top + height]))
    if rng.random() < 0.6:
        picture = on_water(picture, rng)
    yield Sample(_as_filmed(picture, rng), Content.SCENERY)
    if rng.random() < 0.8:
        yield Sample(_as_filmed(_from_afar(distant_shore(land, rng), rng), rng), Content.SCENERY)


def of_drawn_ships(rng: Generator) -> Iterator[Sample]:
    """The demo's ships. Without them, the drawn shores would teach that whatever is drawn is scenery."""
    for _, ship in stills():
        for _ in range(DRAWN_VARIATIONS):
            yield Sample(variation_of(ship, rng), Content.WHOLE)
            yield Sample(_cut(ship, _jittered(WHOLE_PICTURE, rng)), Content.WHOLE)
            yield Sample(_cut(ship, _part_of(WHOLE_PICTURE, rng)), Content.PART)


def _from_afar(picture: Picture, rng: Generator) -> Picture:
    return no_wider_than(picture, round(log_uniform(rng, 46, 130)))


def _jittered(box: Floats, rng: Generator) -> Floats:
    """A detector's box is often a little short at the ends, or leaves out the mast."""
    outwards = rng.uniform([-0.08, -0.2, -0.08, -0.06], [0.1, 0.15, 0.1, 0.15])
    return np.asarray(box + outwards * [-1, -1, 1, 1] * np.tile(sizes(box), 2))


def _part_of(box: Floats, rng: Generator) -> Floats:
    """An end or the middle of the hull, at times without its top or without its waterline."""
    length = rng.uniform(0.2, 0.5)
    start = rng.choice([0, 1 - length, rng.uniform(0, 1 - length)])
    top = rng.uniform(0, 0.4) * (rng.random() < 0.4)
    bottom = 1 - rng.uniform(0, 0.3) * (rng.random() < 0.2)
    return np.asarray(np.tile(box[:2], 2) + np.array([start, top, start + length, bottom]) * np.tile(sizes(box), 2))


def _pairs(boxes: Floats) -> list[Floats]:
    """The boxes around two neighbours of about one size."""
    pairs = []
    for index, first in enumerate(boxes):
        for second in boxes[index + 1 :]:
            both = np.hstack([np.minimum(first[:2], second[:2]), np.maximum(first[2:], second[2:])])
            shares = overlap(both[None], np.array([first, second]))
            if shares.min() > 0.15 and shares.max() < 0.5:
                pairs.append(both)
    return pairs


def _random_boxes(labels: Floats, size_px: Floats, rng: Generator, count: int = 20) -> Floats:
    """Most stand on a waterline, where piers, shores and skylines are. Some are nearly the whole frame."""
    boxes = []
    for _ in range(count):
        width = min(log_uniform(rng, SMALLEST_PX / size_px[0], 1.3), 1)
        height = min(width * size_px[0] / size_px[1] / log_uniform(rng, 1, 8), 1)
        on_waterline = len(labels) and rng.random() < 0.7
        bottom = rng.choice(labels[:, 3]) + rng.uniform(-0.2, 0.2) * height if on_waterline else rng.uniform(height, 1)
        left = rng.uniform(0, 1 - width)
        boxes.append([left, bottom - height, left + width, bottom])
    clipped = np.clip(boxes, 0, 1)
    return np.asarray(clipped[sizes(clipped)[:, 1] * size_px[1] >= 8])


def _without_vessels(boxes: Floats, labels: Floats) -> list[Floats]:
    return list(boxes[inside(boxes, labels).sum(1) < MOST_VESSEL_SHARE])


def _cut(picture: Picture, box: Floats) -> Picture:
    size_px = np.array(picture.shape[1::-1])
    left, top = np.minimum(box[:2].clip(0) * size_px, size_px - 1).astype(int)
    right, bottom = (box[2:] * size_px).astype(int)
    return picture[top : max(bottom, top + 1), left : max(right, left + 1)]


def _as_filmed(picture: Picture, rng: Generator) -> Picture:
    """Every kind of crop gets the same distances, light and noise, so that these say nothing about its content."""
    picture = no_wider_than(picture, round(log_uniform(rng, 44, 400)))
    if rng.random() < 0.6:
        picture = relit(picture, rng, rng.uniform(110, 200) * rng.uniform([0.6, 0.8, 1], [1.1, 1.05, 1.25]))
    if rng.random() < 0.1:
        picture = np.asarray(cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB))
    if rng.random() < 0.12:
        picture = (picture * rng.uniform(0.25, 0.6)).astype(np.uint8)
    return filmed(np.ascontiguousarray(picture[:, :: rng.choice([-1, 1])]), rng)


def some_of(paths: Sequence[Path], count: int) -> list[Path]:
    """A choice that looks random, and that only grows when `count` does."""
    return sorted(paths, key=lambda path: zlib.crc32(path.name[::-1].encode(errors="replace")))[:count]
