"""Lays cut-out hulls side by side, as boats lie in a raft."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator

from edge.core.pictures import Picture
from edge.core.scaling import resized
from trainer.data.effects import outline, tilted

SISTER_SHARE = 0.4


def raft(any_hull: Callable[[], Picture], length: float, rng: Generator) -> Iterator[tuple[Picture, int, int]]:
    """Two to four hulls, from the farthest to the nearest, each with its left end and waterline from the first's."""
    place = np.zeros(2)
    hull, heading, rise = any_hull(), rng.choice([1, -1]), rng.normal(0, 0.1)
    sideways = rng.normal(0, 0.25)  # a camera that looks along the raft sees the boats staggered
    for _ in range(rng.integers(2, 5)):
        hull = hull if rng.random() < SISTER_SHARE else any_hull()
        width = length * rng.uniform(0.8, 1.15)
        own = resized(hull, width, width * np.clip(hull.shape[0] / hull.shape[1], 0.25, 0.7))
        own = tilted(np.pad(own[:, ::heading], ((len(own) // 4,) * 2, (0, 0), (0, 0))), rise)
        if box := outline(own[..., 3]):
            yield own[box[1] : box[3]], round(place[0]), round(place[1])
        place += [width * (sideways + rng.normal(0, 0.08)), len(own) * rng.uniform(0.17, 0.42)]
