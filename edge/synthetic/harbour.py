"""A synthetic harbour: four drawn ships pass the entrance, and three of them come back past the quay."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np

from edge.core.pictures import Picture
from edge.core.scaling import resized
from edge.synthetic.ships import Colour, draw_ship

WIDTH = 640
HEIGHT = 360
HORIZON = 170
FPS = 5
PASSAGE_S = 10


@dataclass(frozen=True)
class Viewpoint:
    ships: dict[str, float]  # the second at which each comes into view
    ship_px: int
    waterline: int
    leftward: bool
    sky: Colour
    water: Colour


CAMERAS = {
    "entrance": Viewpoint(
        {"ferry": 0, "freighter": 6, "tug": 12, "tanker": 18}, 200, 240, False, (150, 185, 225), (58, 92, 120)
    ),
    "quay": Viewpoint({"freighter": 20, "ferry": 27, "tug": 34}, 290, 280, True, (196, 198, 204), (78, 98, 104)),
}


def render_video(camera: Viewpoint, path: Path, length_s: float | None = None) -> None:
    """Without a length, it ends when the last ship has left."""
    with av.open(str(path), "w") as video:
        stream = video.add_stream("libx264", FPS, {"preset": "ultrafast", "crf": "20"})
        stream.width = WIDTH
        stream.height = HEIGHT
        ships = {name: _scaled_ship(name, camera) for name in camera.ships}
        for number in range(round((length_s or max(camera.ships.values()) + PASSAGE_S + 1) * FPS)):
            picture = _background(camera, number)
            for name, start_s in camera.ships.items():
                _paste_ship(picture, ships[name], camera, (number / FPS - start_s) / PASSAGE_S)
            cv2.putText(picture, "SYNTHETIC", (8, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255), 1, cv2.LINE_AA)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        video.mux(stream.encode())


def stills() -> Iterator[tuple[Picture, Picture]]:
    """For each ship: a frame with the ship in the middle of the entrance, and its crop."""
    camera = CAMERAS["entrance"]
    for number, name in enumerate(camera.ships):
        ship = _scaled_ship(name, camera)
        picture = _background(camera, number)
        _paste_ship(picture, ship, camera, 0.5)
        left = (WIDTH - camera.ship_px) // 2
        yield picture, picture[camera.waterline - len(ship) : camera.waterline, left : left + camera.ship_px]


def _scaled_ship(name: str, camera: Viewpoint) -> Picture:
    ship = draw_ship(name)[:, :: -1 if camera.leftward else 1]
    return resized(ship, camera.ship_px, len(ship) * camera.ship_px / ship.shape[1])


def _background(camera: Viewpoint, number: int) -> Picture:
    sky, water = _colours(camera.sky, camera.water)
    waves = _noise(number, 110, 70, len(water)) + 256 * np.arange(len(water))[:, None]
    return np.vstack([sky, water.reshape(-1, 3).take(waves, 0)])


@cache
def _colours(sky_colour: Colour, water_colour: Colour) -> tuple[Picture, Picture]:
    """The sky, and for each row of the water its colour at each of a wave's 256 heights."""
    sky = np.linspace(sky_colour, (222, 226, 230), HORIZON)[:, None] + _noise(0, 5, 6, HORIZON)[..., None] / 14
    sky[np.arange(HORIZON)[:, None] > HORIZON - 6 - _noise(1, 1, 9, 1) / 14] = (112, 128, 132)
    waves = np.arange(256)[:, None] / 255 - 0.5
    water = np.linspace(1.35, 0.85, HEIGHT - HORIZON)[:, None, None] * water_colour + 26 * waves
    return sky.clip(0, 255).astype(np.uint8), water.clip(0, 255).astype(np.uint8)


def _noise(seed: int, rows: int, columns: int, height: int) -> Picture:
    return resized(np.random.default_rng(seed).integers(256, size=(rows, columns), dtype=np.uint8), WIDTH, height)


def _paste_ship(picture: Picture, ship: Picture, camera: Viewpoint, progress: float) -> None:
    """`progress` is 0 when the ship enters the frame, and 1 when it has left."""
    if 0 < progress < 1:
        left = (1 - progress if camera.leftward else progress) * (WIDTH + camera.ship_px) - camera.ship_px
        columns = slice(max(int(left) - 1, 0), int(left) + camera.ship_px + 2)
        layer = cv2.warpAffine(ship, np.array([[1, 0, left], [0, 1, 0]]), (WIDTH, len(ship)))[:, columns]
        behind = picture[camera.waterline - len(ship) : camera.waterline, columns]
        # Scaling has already multiplied the colours by their alpha.
        behind[:] = (layer[..., :3] + behind * (1 - layer[..., 3:] / 255)).clip(0, 255)
