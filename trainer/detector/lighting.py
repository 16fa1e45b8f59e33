"""Changes the light and the colours of a whole training scene."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from edge.core.boxes import NO_BOXES
from edge.core.pictures import Picture
from trainer.data.effects import filmed, log_uniform, relit
from trainer.detector.scene import Scene


def weathered(picture: Picture, rng: Generator) -> Picture:
    if rng.random() < 0.6:
        picture = _recoloured(picture, rng)
    if rng.random() < 0.55:
        picture = relit(picture, rng, rng.uniform(120, 250) * rng.uniform(0.85, 1.15, 3), 0.35)
    if rng.random() < 0.05:
        picture = _with_glare(picture, rng)
    return filmed(picture, rng)


def at_night(scene: Scene, rng: Generator) -> Scene:
    """Dim and noisy. A third of these scenes show only noise and lights, which are not a vessel."""
    is_black = rng.random() < 1 / 3
    gain = 0 if is_black else min(log_uniform(rng, 16, 60) / (scene.picture.mean() + 1), 1)
    noise = rng.standard_normal((*scene.picture.shape[:2], rng.choice([1, 3])), np.float32) * log_uniform(rng, 0.3, 4)
    picture = (scene.picture * np.float32(gain) + log_uniform(rng, 1, 25) + noise).clip(0, 255).astype(np.uint8)
    for _ in range(rng.poisson(0.5)):
        picture = _with_glare(picture, rng)
    return replace(scene, picture=picture, boxes=NO_BOXES if is_black else scene.boxes)


def add_glitter(scene: Scene, rng: Generator) -> None:
    """Draw a patch of sparkles on the water, some with the vertical streak of a dirty lens."""
    width, height = scene.size
    light = np.zeros((height, width), np.uint8)
    spread = [log_uniform(rng, 8, 50), log_uniform(rng, 8, 60)]
    points = rng.normal(rng.uniform([0, 0.4], 1) * scene.size, spread, (int(log_uniform(rng, 10, 300)), 2))
    streak_share = rng.uniform(0, 0.2)
    for x, y in points.clip(0, [width - 1, height - 1]).astype(int).tolist():
        if scene.water[y, x]:
            if rng.random() < streak_share:
                reach = round(log_uniform(rng, 3, 30))
                cv2.line(light, (x, y - reach), (x, y + reach), rng.uniform(40, 170))
            cv2.ellipse(light, (x, y), (int(rng.integers(3)), int(rng.random() < 0.2)), 0, 0, 360, 255, -1)
    scene.picture = np.asarray(cv2.add(scene.picture, np.dstack([cv2.GaussianBlur(light, (0, 0), 0.6)] * 3)))


def _with_glare(picture: Picture, rng: Generator) -> Picture:
    """Add the soft spot of a lamp or of the sun."""
    radius = log_uniform(rng, 2, 0.4 * len(picture))
    down, across = (np.exp(-(((np.arange(side) - rng.uniform(0, side)) / radius) ** 2)) for side in picture.shape[:2])
    light = np.outer(down, across)[..., None] * rng.uniform(80, 255) * rng.uniform(0.8, 1, 3)
    return np.asarray(cv2.add(picture, light.astype(np.uint8)))


def _recoloured(picture: Picture, rng: Generator) -> Picture:
    """Another camera's colours."""
    saturation = 0 if rng.random() < 0.06 else log_uniform(rng, 0.5, 1.5)
    shift = rng.normal(0, 0.08, (3, 3))
    shift -= shift.mean(1, keepdims=True)  # grey stays grey
    return np.asarray(cv2.transform(picture, saturation_matrix(saturation) + shift * bool(saturation)))


def saturation_matrix(saturation: float) -> np.ndarray:
    return saturation * np.eye(3) + (1 - saturation) / 3
