"""Image augmentations that imitate distance, weather, obstacles and camera faults."""

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image
from torchvision.transforms import functional

from edge.core.pictures import Floats, Picture


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def relit(picture: Picture, rng: Generator, haze_colour: Floats, most_haze: float = 0.4) -> Picture:
    """Change the exposure and the colour cast, and add haze. An alpha channel is not changed."""
    levels = np.linspace(0, 1, 256)[:, None]
    curve = 255 * levels ** log_uniform(rng, 0.7, 1.45) * rng.uniform(0.55, 1.15) * rng.uniform(0.9, 1.1, 3)
    haze = most_haze * rng.random() ** 1.5
    curve = curve * (1 - haze) + haze_colour * haze
    table = np.hstack([curve, 255 * levels])[:, : picture.shape[2]]
    return np.asarray(cv2.LUT(picture, table.clip(0, 255).round().astype(np.uint8)[None]))


def exposed(picture: Picture, rng: Generator) -> Picture:
    """Like `relit`, but milder."""
    levels = np.linspace(0, 1, 256)[:, None]
    curve = 255 * levels ** log_uniform(rng, 0.8, 1.25) * rng.uniform(0.7, 1.2) * rng.uniform(0.95, 1.05, 3)
    haze = 0.25 * rng.random() ** 2
    table = np.hstack([curve * (1 - haze) + 170 * haze, 255 * levels])[:, : picture.shape[2]]
    return np.asarray(cv2.LUT(picture, table.clip(0, 255).round().astype(np.uint8)[None]))


def amplified(picture: Picture, gain: float) -> Picture:
    """Multiply the colours of an RGBA picture. Highlights burn out, as white decks do in the sun."""
    return np.asarray(cv2.transform(picture, np.diag([gain, gain, gain, 1])))


def tilted(picture: Picture, rise: float) -> Picture:
    """Raise one end by `rise` times the height and lower the other, as when a vessel is seen at an angle."""
    height, width = picture.shape[:2]
    shear = np.array([[1, 0, 0], [2 * rise * height / width, 1, -rise * height]], np.float32)
    return np.asarray(cv2.warpAffine(picture, shear, (width, height), borderMode=cv2.BORDER_REPLICATE))


def turned(hull: Picture, rng: Generator, most: float) -> Picture:
    """Warp the hull by perspective, as if one end were farther away. That end shrinks by up to `most` at the top."""
    height, width = hull.shape[:2]
    drop = rng.uniform(0, most) * height
    lift = rng.uniform(0, most / 3) * height * (rng.random() < 0.5)
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    moved = corners.copy()
    top, bottom = (0, 3) if rng.random() < 0.5 else (1, 2)
    moved[top, 1] += drop
    moved[bottom, 1] -= lift
    return np.asarray(cv2.warpPerspective(hull, cv2.getPerspectiveTransform(corners, moved), (width, height)))


def sheared(hull: Picture, slant: float) -> Picture:
    """Shift the superstructure along the hull, as it appears from ahead or astern."""
    height, width = hull.shape[:2]
    shift = np.array([[1, slant, max(-slant * height, 0)], [0, 1, 0]], np.float32)
    return np.asarray(cv2.warpAffine(hull, shift, (width + round(abs(slant) * height), height)))


def jittered(picture: Picture, rng: Generator, most: float) -> Picture:
    """Change brightness, contrast, saturation and hue by up to `most` each. An alpha channel is not changed."""
    colour = Image.fromarray(picture[..., :3])
    for adjust in (functional.adjust_brightness, functional.adjust_contrast, functional.adjust_saturation):
        colour = adjust(colour, rng.uniform(1 - most, 1 + most))
    return np.dstack([functional.adjust_hue(colour, rng.uniform(-most, most)), picture[..., 3:]])


def add_pylon(scene: Picture, rng: Generator, width: float) -> tuple[slice, slice]:
    """Draw a plain vertical bar over the scene, in place. Returns the rows and columns that it covers."""
    left = rng.integers(scene.shape[1])
    top = rng.integers(scene.shape[0] // 2 + 1)
    place = np.s_[top:, left : left + round(width)]
    scene[place] = rng.uniform(20, 200) * rng.uniform(0.85, 1.15, 3)
    return place


def paste(scene: Picture, cut_out: Picture, left: int, top: int, opacity: float = 1.0) -> Picture:
    """Blend an RGBA cut-out into the scene, in place. Returns its alpha mask, in the size of the scene."""
    cover = np.zeros(scene.shape[:2], np.uint8)
    x0 = max(left, 0)
    y0 = max(top, 0)
    x1 = min(left + cut_out.shape[1], scene.shape[1])
    y1 = min(top + cut_out.shape[0], scene.shape[0])
    if x1 > x0 and y1 > y0:
        part = cut_out[y0 - top : y1 - top, x0 - left : x1 - left]
        alpha = part[..., 3].astype(np.float32) * (opacity / 255)
        behind = np.ascontiguousarray(scene[y0:y1, x0:x1])
        scene[y0:y1, x0:x1] = cv2.blendLinear(np.ascontiguousarray(part[..., :3]), behind, alpha, 1 - alpha)
        cover[y0:y1, x0:x1] = part[..., 3]
    return cover


def outline(cover: Picture) -> tuple[int, int, int, int] | None:
    """The bounding box (left, top, right, bottom) of an alpha mask, or None if the mask is empty."""
    left, top, width, height = cv2.boundingRect((cover >= 128).astype(np.uint8))
    return (left, top, left + width, top + height) if width else None


def filmed(picture: Picture, rng: Generator) -> Picture:
    """Randomly add blur, sensor noise and JPEG compression."""
    if rng.random() < 0.3:
        picture = np.asarray(cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.4, 1.1)))
    if rng.random() < 0.3:
        noise = rng.standard_normal((*picture.shape[:2], 1), np.float32) * rng.uniform(1, 6)
        picture = (picture + noise).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.6:
        _, stored = cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 92))])
        picture = np.asarray(cv2.imdecode(stored, cv2.IMREAD_COLOR_RGB))
    return picture
