"""A real clip of moving water, scaled to 1080p25 with sensor noise, as a camera would send it."""

from itertools import count

import av
import cv2
import numpy as np

from tests.benchmarks.footage import DATA
from tests.benchmarks.full_hd import FOLDER, FPS, KEY_EVERY, SIZE, encoded, joined, side_views

CLIP = DATA / "clips/distant-ferry.mp4"
NOISE = 2  # grey levels
# Each boat's left end, waterline and length, in shares of the picture.
BERTHS = ((0.04, 0.95, 0.26), (0.37, 0.92, 0.22), (0.68, 0.96, 0.27), (0.15, 0.78, 0.15), (0.55, 0.76, 0.14))
SWAY_PX = 3
EMPTY_FROM_S = 66  # from then, the ferry is in front of the shore, and nothing else passes


def ferry():
    """A distant ferry, and for a quarter of the time a speedboat."""
    return _filmed(FOLDER / "ferry.mp4", (cv2.resize(one, SIZE) for one in _frames()))


def moored():
    """Photographs of five hulls sway on that water for two minutes."""
    hulls = [cv2.imread(str(one), cv2.IMREAD_UNCHANGED) for one in side_views("test", len(BERTHS))]
    hulls = [
        cv2.resize(hull, None, fx=(scale := length * SIZE[0] / hull.shape[1]), fy=scale, interpolation=cv2.INTER_AREA)
        for hull, (_, _, length) in zip(hulls, BERTHS, strict=True)
    ]

    def with_boats(number, water):
        frame = cv2.resize(water, SIZE)
        for phase, (hull, (left, waterline, _)) in enumerate(zip(hulls, BERTHS, strict=True)):
            bottom = round(waterline * SIZE[1] + SWAY_PX * np.sin(2 * np.pi * number / (4 * FPS) + phase))
            place = frame[bottom - len(hull) : bottom, round(left * SIZE[0]) :][:, : hull.shape[1]]
            np.copyto(place, hull[..., :3], where=hull[..., 3:] > 127)
        return frame

    def there_and_back():
        frames = list(_frames(EMPTY_FROM_S))[: 6 * KEY_EVERY]
        yield from frames + frames[::-1]

    piece = _filmed(FOLDER / "moored-24s.mp4", map(with_boats, count(), there_and_back()))
    return joined(FOLDER / "moored.mp4", [piece] * 5)


def _frames(from_s=0):
    with av.open(str(CLIP)) as clip:
        yield from (one.to_ndarray(format="bgr24") for one in clip.decode(video=0) if one.time >= from_s)


def _filmed(path, frames):
    if path.exists():
        return path
    rng = np.random.default_rng(0)
    grain = rng.normal(0, NOISE, (2 * SIZE[1], SIZE[0])).round().astype(np.int16)

    def noisy(frame):
        planes = cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_I420)
        noise = grain[rng.integers(SIZE[1]) :][: SIZE[1]]
        planes[: SIZE[1]] = cv2.add(planes[: SIZE[1]], noise, dtype=cv2.CV_8U)
        return planes

    return encoded(path, "H.264", map(noisy, frames))
