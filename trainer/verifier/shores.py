"""Draws land on water. The public frames have few distant skylines and islands, which look much like ships."""

import cv2
import numpy as np
from numpy.random import Generator

from edge.core.pictures import Floats, Picture
from trainer.data.effects import log_uniform

WIDTH_PX = 192


def on_water(shore: Picture, rng: Generator) -> Picture:
    """Add a band of ripples below, with a blurred reflection of the shore."""
    rows = max(round(len(shore) * rng.uniform(0.08, 0.35)), 1)
    reflection = cv2.blur(np.ascontiguousarray(shore[::-1][:rows]), (7, 3))
    colour = rng.uniform(60, 190) * rng.uniform([0.6, 0.9, 0.85], [1, 1.05, 1.25])
    ripples = cv2.resize(rng.normal(0, rng.uniform(2, 12), (rows, 14)), (shore.shape[1], rows))[..., None]
    share = rng.uniform(0, 0.6)
    water = (share * reflection + (1 - share) * colour + ripples).clip(0, 255)
    return np.vstack([shore, water.astype(np.uint8)])


def distant_shore(land: Picture, rng: Generator) -> Picture:
    """Hills or trees against the sky, often with towers behind them. `land` gives their texture."""
    rows = round(WIDTH_PX / log_uniform(rng, 2, 7))
    sky = rng.uniform(120, 240) * rng.uniform([0.75, 0.85, 1], [1, 1, 1.1])
    texture = cv2.resize(np.tile(land, (1, 3, 1)), (WIDTH_PX, rows), interpolation=cv2.INTER_AREA).astype(float)
    scene = sky * np.linspace(rng.uniform(0.85, 1), 1, rows)[:, None, None] * np.ones_like(texture)
    for _ in range(rng.integers(3, 22) * (rng.random() < 0.65)):
        left = rng.integers(WIDTH_PX)
        tower = np.s_[round(rows * (1 - rng.uniform(0.3, 0.95))) :, left : left + rng.integers(3, 22)]
        scene[tower] = 0.25 * texture[tower] + rng.uniform(0.25, 0.65) * sky
    is_ground = np.arange(rows)[::-1, None] < rows * _ridge(rng)
    ground = rng.uniform(0.1, 0.5) * texture + rng.uniform(5, 45) * rng.uniform([0.6, 0.9, 0.7], [1, 1.2, 1.3])
    scene = np.where(is_ground[..., None], ground, scene)
    for _ in range(rng.integers(8)):  # houses and quays
        left = rng.integers(WIDTH_PX)
        scene[-rng.integers(1, 4) :, left : left + rng.integers(2, 14)] = rng.uniform(90, 220)
    return on_water(scene.clip(0, 255).astype(np.uint8), rng)


def _ridge(rng: Generator) -> Floats:
    """The ground's height in each column, as a share of the picture's."""
    across = np.linspace(0, 1, WIDTH_PX)
    hills, trees = (np.interp(across, np.linspace(0, 1, count), rng.uniform(-1, 1, count)) for count in (5, 60))
    heights = rng.uniform(0.2, 0.65) * (1 + rng.uniform(0.1, 0.5) * hills + rng.uniform(0, 0.15) * trees)
    is_headland = rng.random() < 0.35
    return np.asarray(heights * (((1 - across) / rng.uniform(0.1, 0.5)).clip(0, 1) ** 0.6 if is_headland else 1))
