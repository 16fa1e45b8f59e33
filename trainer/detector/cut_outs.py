"""RGBA cut-outs to paste into scenes. Vessels and land get the same edges and light, so only their content differs."""

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from edge.core.pictures import Picture
from edge.core.scaling import resized
from trainer.data.effects import log_uniform, relit
from trainer.detector.lighting import saturation_matrix

RIG_PX = 96  # a sailing boat is drawn this long, and then scaled
SKY_STEP = 14  # levels; where two rows differ by more, the sky has ended
WATER_STEP = 28  # levels; a colour that differs from the water's by more belongs to the vessel


def faded(picture: Picture, share: float) -> Picture:
    """The picture, transparent at its edges and opaque from this share of its sides inwards."""
    down, across = (
        ((np.minimum(np.arange(side), np.arange(side)[::-1]) + 0.5) / (share * side)).clip(0, 1).astype(np.float32)
        for side in picture.shape[:2]
    )
    return np.dstack([picture, np.outer(255 * down, across).astype(np.uint8)])


def without_sky(picture: Picture, rng: Generator) -> Picture:
    """The land under its own skyline. If the picture shows little sky, the skyline is a random line of roofs."""
    height, width = picture.shape[:2]
    smooth = cv2.blur(picture, (3, 3))
    edges = cv2.absdiff(smooth[2:], smooth[:-2]).max(2) > SKY_STEP
    skyline = np.where(edges.any(0), edges.argmax(0) + 2, height)
    if not 0.12 * height < skyline.mean() < 0.8 * height:
        corners = np.sort(rng.uniform(0, width, rng.integers(3, 12)))
        roofs = rng.uniform(0, 0.7 * height, len(corners) + 1)
        flat = rng.random() < 0.6
        columns = np.arange(width)
        skyline = roofs[np.searchsorted(corners, columns)] if flat else np.interp(columns, corners, roofs[1:])
    alpha = (255 * (np.arange(height)[:, None] >= skyline)).astype(np.uint8)
    return np.dstack([picture, alpha])


def distant_shore(texture: Picture, rng: Generator) -> Picture:
    """A long, low shore with hills and towers, filled with the picture `texture`."""
    height, width = texture.shape[:2]
    columns = np.linspace(0, 1, width)
    hills, trees = (np.interp(columns, np.linspace(0, 1, count), rng.random(count)) for count in (5, width // 3 + 2))
    top = rng.uniform(0.08, 0.3) + rng.uniform(0, 0.6) * hills + rng.uniform(0, 0.12) * trees
    if rng.random() < 0.6:  # an island or a headland
        top *= (np.minimum(columns, 1 - columns) / log_uniform(rng, 0.02, 0.4)).clip(0, 1) ** 0.6
    for left in rng.integers(width, size=int(log_uniform(rng, 1, 30))):
        tower = top[left : left + round(height * log_uniform(rng, 0.05, 0.4)) + 1]
        tower[:] = np.maximum(tower, log_uniform(rng, 0.25, 1))
    alpha = (np.arange(height)[:, None] + 1 - height * (1 - top)).clip(0, 1)
    return np.dstack([texture, (255 * alpha).astype(np.uint8)])


def backlit(cut_out: Picture, rng: Generator) -> Picture:
    """Dark and with little contrast, as against the sun."""
    colour = cut_out[..., :3] * rng.uniform(0.08, 0.5) + rng.uniform(5, 70) * rng.uniform([0.7, 0.9, 0.8], [1, 1, 1.3])
    return np.dstack([colour.astype(np.uint8), cut_out[..., 3]])


def without_water(crop: Picture) -> Picture:
    """A cut-out from a tight crop of a vessel on water: the middle, and whatever differs from the corners' colour."""
    height, width = crop.shape[:2]
    down, across = (np.abs(np.linspace(-1, 1, side)) for side in (height, width))
    radius = np.hypot(down[:, None], across)
    smooth = cv2.blur(crop, (3, 3))
    difference = np.abs(smooth - np.median(smooth[radius > 1.15], 0)).max(2)
    vessel = ((radius < 0.72) | ((difference > WATER_STEP) & (radius < 1.2))).astype(np.uint8)
    vessel = np.asarray(cv2.morphologyEx(vessel, cv2.MORPH_CLOSE, np.ones((height // 8 + 1, width // 12 + 1))))
    return np.dstack([crop, np.minimum(cv2.blur(255 * vessel, (5, 5)), faded(crop, 0.02)[..., 3])])


def rotated(cut_out: Picture, degrees: float) -> Picture:
    """On a canvas that is large enough to hold all of it."""
    return np.array(Image.fromarray(cut_out).rotate(degrees, Image.Resampling.BILINEAR, expand=True))


def with_rig(hull: Picture, rng: Generator) -> Picture:
    """A sailing boat: the hull made low, under a drawn mast. Photographs of ships hold almost none."""
    length = round(RIG_PX * rng.uniform(0.45, 1))  # shorter when it is seen at a slant
    low = resized(hull, length, RIG_PX * rng.uniform(0.16, 0.28))
    if rng.random() < 0.7:
        low[..., :3] = 255 - (255 - low[..., :3]) * rng.uniform(0.25, 0.7)  # most are white
    height = round(RIG_PX * rng.uniform(1, 1.5))
    shade = rng.choice([rng.uniform(20, 110), rng.uniform(170, 250)])
    boat = np.zeros((height, length, 4), np.uint8)
    boat[..., :3] = shade
    deck = height - 0.55 * len(low)
    mast = length * rng.uniform(0.5, 0.65)
    top = (mast + rng.uniform(-4, 4), 0)
    boom = [(mast, deck - 9), (0.12 * length, deck - 10)]

    def draw(points: list[tuple[float, float]], thickness: int, opacity: float) -> None:
        line = np.array(points).round().astype(np.int32)
        cv2.polylines(boat, [line], False, (shade, shade, shade, opacity), thickness)

    draw([(2, deck), top, (length - 2, deck)], 1, rng.uniform(0, 110))
    draw([top, (mast, deck + 4)], int(rng.integers(1, 3)), 255)
    draw(boom, int(rng.integers(1, 4)), 255)
    if rng.random() < 0.35:
        jib = [(top[0] + 1, rng.uniform(0, 25)), (length - 3, deck - 3), (mast + 2, deck - 8)]
        for sail in ([top, *boom], jib)[: rng.integers(1, 3)]:
            cloth = rng.uniform(130, 250) * rng.uniform(0.95, 1.02, 3)
            cv2.fillPoly(boat, [np.array(sail).round().astype(np.int32)], (*cloth, 255))
    np.copyto(boat[-len(low) :], low, where=low[..., 3:] > 127)
    return boat


def blended_in(cut_out: Picture, behind: Picture, rng: Generator) -> Picture:
    """With some of the scene's brightness and haze, duller colours, and at times less sharpness."""
    colour = np.array(cv2.mean(behind)[:3])
    gain = min(colour.mean() / 120, 1) ** rng.uniform(0.3, 1)
    mixing = np.eye(4)
    mixing[:3, :3] = gain * saturation_matrix(rng.uniform(0.35, 1.1))
    cut_out = relit(np.asarray(cv2.transform(np.ascontiguousarray(cut_out), mixing)), rng, colour, 0.45)
    return np.asarray(cv2.GaussianBlur(cut_out, (0, 0), rng.uniform(0.3, 0.9))) if rng.random() < 0.4 else cut_out
