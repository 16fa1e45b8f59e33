"""Things that look like a vessel and are none. They teach the detector to look for water, and for a whole hull.

Without them it takes lamps, clouds and the machinery on a quay for vessels, because few training frames show any.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from edge.core.boxes import touching
from edge.core.pictures import Picture
from edge.core.scaling import resized
from trainer.data.effects import log_uniform
from trainer.detector.cut_outs import blended_in
from trainer.detector.scene import Scene

WATER_MARGIN_PX = 20  # the masks of water are coarse
PLACES_TRIED = 6


def add_hull_on_land(scene: Scene, hull: Picture, rng: Generator) -> None:
    """A small hull in the sky or far inland, without a label."""
    length = log_uniform(rng, 14, 70)
    hull = resized(hull, length, max(length * hull.shape[0] / hull.shape[1] * log_uniform(rng, 0.6, 1.3), 4))
    size = np.array(hull.shape[1::-1])
    for corner in (rng.random((PLACES_TRIED, 2)) * (scene.size - size)).astype(int):
        around = np.hstack([corner - WATER_MARGIN_PX, corner + size + WATER_MARGIN_PX + [0, size[1]]])
        left, top, right, bottom = around.clip(0)
        is_dry = bottom < scene.size[1] and not scene.water[top:bottom, left:right].any()
        if is_dry and not touching(around[None], np.vstack([scene.boxes, scene.unsure])).any():
            scene.cover(blended_in(hull, scene.picture, rng), *corner.tolist())
            return


def add_machinery(scene: Scene, any_hull: Callable[[], Picture], rng: Generator) -> None:
    """A heap of pieces of hulls, on their ends or upside down. It has the colours and edges of a port's cranes."""
    extent = log_uniform(rng, 24, scene.size[1] + 24)
    on_land = np.argwhere(scene.water[::8, ::8] == 0)[:, ::-1] * 8
    middle = rng.choice(on_land) if len(on_land) and rng.random() < 0.8 else rng.random(2) * scene.size
    for _ in range(rng.integers(2, 9)):
        hull = any_hull()
        start = round(rng.uniform(0, 0.6) * hull.shape[1])
        piece = hull[:, start : start + max(round(rng.uniform(0.15, 0.6) * hull.shape[1]), 1)]
        piece = np.ascontiguousarray(np.rot90(piece, rng.choice([-1, 2, 1])))
        scale = extent * log_uniform(rng, 0.3, 1) / max(piece.shape[:2])
        piece = resized(piece, max(scale * piece.shape[1], 3), max(scale * piece.shape[0], 3))
        left, top = (middle + rng.normal(0, [0.6 * extent, 0.2 * extent]) - np.array(piece.shape[1::-1]) / 2).astype(
            int
        )
        scene.cover(blended_in(piece, scene.picture, rng), int(left), int(top))
