"""Drawn RGBA cut-outs of what stands in a harbour or is written over its picture. None is a vessel."""

import string
from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

from edge.core.pictures import Picture
from edge.core.scaling import shrunk
from trainer.data.effects import log_uniform, outline

SIDE = 192  # everything is drawn on a square of this side, and then scaled
PAINTS = np.array(
    [(235, 235, 230), (190, 45, 40), (40, 120, 70), (225, 180, 40), (35, 35, 40), (130, 130, 125), (50, 85, 150)]
)


class _Canvas:
    """Coordinates are shares of the side."""

    def __init__(self, rng: Generator) -> None:
        self._rng = rng
        self.picture = np.zeros((SIDE, SIDE, 4), np.uint8)
        self.picture[..., :3] = 90

    def paint(self) -> list[float]:
        return [*(self._rng.choice(PAINTS) * self._rng.uniform(0.6, 1.05)).tolist(), 255]

    def fill(self, paint: list[float], *corners: tuple[float, float]) -> None:
        cv2.fillPoly(self.picture, [_pixels(corners)], paint)

    def taper(self, paint: list[float], x: float, top: float, bottom: float, above: float, below: float) -> None:
        """A part of a tower, with its half widths."""
        self.fill(paint, (x - above, top), (x + above, top), (x + below, bottom), (x - below, bottom))

    def lattice(self, paint: list[float], start: tuple[float, float], end: tuple[float, float], width: float) -> None:
        along = np.subtract(end, start)
        across = along[::-1] * [1, -1] / np.hypot(*along) * width / 2
        joints = np.linspace(start, end, round(np.hypot(*along) / width) + 2)
        braces = joints + across * (-1.0) ** np.arange(len(joints))[:, None]
        cv2.polylines(self.picture, [_pixels(one) for one in (joints + across, joints - across, braces)], False, paint)

    def weathered(self, texture: Picture) -> Picture:
        """Flat colours would give it away, so a photograph's light and shade are laid over them."""
        shade = cv2.cvtColor(shrunk(texture, SIDE, SIDE), cv2.COLOR_RGB2GRAY)[..., None].astype(np.float32)
        self.picture[..., :3] = (self.picture[..., :3] * (0.6 + 0.4 * shade / (shade.mean() + 1))).clip(0, 255)
        return _trimmed(self.picture)


def lighthouse(texture: Picture, rng: Generator) -> Picture:
    """Or a beacon. Half stand on a mole, which is as low and as long as a hull."""
    canvas = _Canvas(rng)
    x, ground = rng.uniform(0.3, 0.7), rng.uniform(0.75, 0.93)
    top = rng.uniform(0.15, 0.5)
    below = rng.uniform(0.03, 0.09)
    above = below * rng.uniform(0.5, 1)
    paints = canvas.paint(), canvas.paint()
    levels = np.linspace((top, above), (ground, below), rng.choice([2, 2, 4, 6]))
    for band, ((high, narrow), (low, wide)) in enumerate(pairwise(levels)):
        canvas.taper(paints[band % 2], x, high, low, narrow, wide)
    canvas.taper(canvas.paint(), x, top - 0.07, top, 0.7 * above, 0.7 * above)
    canvas.taper(paints[1], x, top - 0.12, top - 0.07, 0, above)
    canvas.taper(paints[1], x, top - 0.01, top + 0.01, 1.6 * above, 1.5 * above)
    reach = rng.uniform(0.2, 0.7, 2) if rng.random() < 0.5 else np.full(2, below * rng.uniform(1.2, 2.5))
    stone = [*(rng.uniform(40, 170) * rng.uniform(0.9, 1.1, 3)).tolist(), 255]
    slope = rng.uniform(0, 0.1)
    canvas.fill(
        stone, (x - reach[0], ground), (x + reach[1], ground), (x + reach[1] + slope, 1), (x - reach[0] - slope, 1)
    )
    return canvas.weathered(texture)


def crane(texture: Picture, rng: Generator) -> Picture:
    canvas = _Canvas(rng)
    paint, width = canvas.paint(), rng.uniform(0.02, 0.05)
    x, height = rng.uniform(0.25, 0.5), rng.uniform(0.1, 0.85)
    for leg in (0, rng.uniform(0.15, 0.3))[: rng.integers(1, 3)]:
        canvas.lattice(paint, (x - leg, 1), (x - leg, height), width)
    tip = (rng.uniform(0.6, 1), height if height < 0.4 else rng.uniform(0, 0.3))
    canvas.lattice(paint, (x - 0.2 * (height < 0.4), height), tip, 0.8 * width)
    canvas.taper(canvas.paint(), x - 0.03, height, height + rng.uniform(0.03, 0.14), *[rng.uniform(0.03, 0.12)] * 2)
    return canvas.weathered(texture)


def post(texture: Picture, rng: Generator) -> Picture:
    """A pile, a lamp or a sign."""
    canvas = _Canvas(rng)
    canvas.taper(canvas.paint(), 0.5, 0.05, 1, *[log_uniform(rng, 0.004, 0.06)] * 2)
    canvas.taper(canvas.paint(), 0.5, 0, rng.uniform(0.03, 0.15), *rng.uniform(0.04, 0.13, 2))
    return canvas.weathered(texture)


def pontoon(texture: Picture, rng: Generator) -> Picture:
    """A flat deck seen from above, with a dark side, rails, boxes and piles."""
    canvas = _Canvas(rng)
    depth, side = log_uniform(rng, 0.03, 0.25), rng.uniform(0.02, 0.06)
    rise, skew = rng.uniform(0, 0.25) * rng.random(), rng.uniform(0, 0.2)
    near = np.array([(0, 1 - side - rise), (1 - skew, 1 - side)])
    far = near + np.array([skew, -depth])
    canvas.fill([*rng.uniform(15, 70, 3).tolist(), 255], *near, *near[::-1] + np.array([0, side]))
    deck = canvas.paint() if rng.random() < 0.4 else [*(rng.uniform(80, 200) * rng.uniform([1, 0.9, 0.8], 1)), 255]
    canvas.fill(deck, *near, *far[::-1])
    for edge in (far, near)[: rng.integers(3)]:
        canvas.lattice(canvas.paint(), tuple(edge[0] - [0, 0.01]), tuple(edge[1] - [0, 0.01]), 0.02)
    for along, across in rng.random((rng.integers(8), 2)):
        x, y = near[0] + along * (near[1] - near[0]) + across * (far[0] - near[0])
        canvas.taper(canvas.paint(), x, y - log_uniform(rng, 0.015, 0.1), y, *[log_uniform(rng, 0.004, 0.05)] * 2)
    return canvas.weathered(texture)


def caption(height: float, rng: Generator) -> Picture:
    """A clock or a camera's name, with letters of about this height: plain, outlined, or on a bar."""
    digits, letters = (rng.choice(list(signs), 14) for signs in (string.digits, string.ascii_letters + "  -_()"))
    clock = "20{}{}-{}{}-{}{} {}{}:{}{}:{}{}".format(*digits)
    text = clock[rng.choice([0, 11]) :] if rng.random() < 0.6 else "".join(letters[: rng.integers(3, 15)])
    font, weight = rng.choice([cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX]), int(rng.integers(1, 4))
    (width, _), _ = cv2.getTextSize(text, font, 1, weight)
    ink = np.zeros((38, width + 10), np.uint8)
    cv2.putText(ink, text, (5, 29), font, 1, 255, weight)
    outlined = cv2.dilate(ink, np.ones((rng.choice([1, 3, 5]),) * 2))
    shade = ink if rng.random() < 0.7 else 255 - ink
    picture = np.dstack([shade, shade, shade, np.maximum(outlined, np.uint8(rng.choice([0, 0, 0, 130, 255])))])
    return shrunk(picture, round(picture.shape[1] * height / 24 * rng.uniform(0.7, 1.2)), round(38 * height / 24))


def _pixels(points: object) -> np.ndarray:
    return np.asarray(np.array(points) * (SIDE - 1)).round().astype(np.int32)


def _trimmed(cut_out: Picture) -> Picture:
    left, top, right, bottom = outline(cut_out[..., 3]) or (0, 0, SIDE, SIDE)
    return cut_out[top:bottom, left:right]
