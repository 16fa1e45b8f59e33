"""Augments a track's window, to imitate another passage. The site's own light and noise stay in the picture."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from edge.core.pictures import Picture
from edge.core.scaling import resized
from edge.window.crop import Crop, Placement
from edge.window.portrait import portrait
from trainer.data import effects


def variations(window: list[Crop], wholes: int, slides: int, rng: Generator) -> Iterator[list[Crop]]:
    """Yield `wholes` distant and `slides` close views. A hull with an unseen end is only relit and mirrored."""
    places = [crop.placement for crop in window]
    if all(one.cut_left for one in places) or all(one.cut_right for one in places):
        for number in range(slides + 1):
            yield _relit(window, rng, mirrored=number % 2 == 0)
        return
    for number in range(wholes + slides):
        whole = [crop.picture for crop in window if crop.placement.whole]
        hull = whole[number % len(whole)] if whole else portrait(window)
        yield _relit(
            [_distant_view(hull, rng)] if number < wholes else _close_views(hull, rng), rng, mirrored=number % 2 == 0
        )


def _distant_view(hull: Picture, rng: Generator) -> Crop:
    rows, columns = hull.shape[:2]
    left, top, right, bottom = (rng.normal(0, [0.025, 0.08, 0.025, 0.04]) * [columns, rows, columns, rows]).astype(int)
    padded = np.pad(hull, ((max(-top, 0), max(-bottom, 0)), (max(-left, 0), max(-right, 0)), (0, 0)), "edge")
    boxed = padded[max(top, 0) : len(padded) - max(bottom, 0), max(left, 0) : padded.shape[1] - max(right, 0)]
    width = min(effects.log_uniform(rng, 110, 400), columns)
    return Crop.of_photograph(resized(boxed, width, width * len(boxed) / boxed.shape[1] * rng.uniform(0.85, 1.18)))


def _close_views(hull: Picture, rng: Generator) -> list[Crop]:
    rows, columns = hull.shape[:2]
    share = rng.uniform(0.45, 0.68)
    starts = [0, rng.uniform(0.3, 0.7) * (1 - share), 1 - share][: rng.choice([2, 3], p=[0.25, 0.75])]
    return [
        Crop(
            hull[:, int(start * columns) : int((start + share) * columns) + 1],
            Placement(start, start + share, rows / columns, number > 0, number < 2),
        )
        for number, start in enumerate(starts)
    ]


def _relit(window: list[Crop], rng: Generator, mirrored: bool) -> list[Crop]:
    """Apply one random change of light to all crops of the window."""
    mean_level = max(window[0].picture.mean(), 1)
    levels = np.arange(256)
    curve = mean_level * (levels / mean_level) ** effects.log_uniform(rng, 0.75, 1.33) * rng.uniform(0.75, 1.3)
    haze = 0.35 * rng.random() ** 2
    noise = rng.uniform(0, 0.04) * mean_level
    table = (curve * (1 - haze) + 1.3 * mean_level * haze).clip(0, 255).astype(np.uint8)
    relit = []
    for crop in window:
        picture = cv2.LUT(np.ascontiguousarray(crop.picture), table)
        place = crop.placement
        picture = (picture + rng.normal(0, noise, (*picture.shape[:2], 1))).clip(0, 255).astype(np.uint8)
        if mirrored:
            picture = np.ascontiguousarray(picture[:, ::-1])
            place = replace(
                place, start=-place.end, end=-place.start, cut_left=place.cut_right, cut_right=place.cut_left
            )
        relit.append(Crop(picture, place))
    return relit
