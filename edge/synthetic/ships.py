"""Draws ships from the side, with the bow to the right.

Positions are in hull lengths: x from the stern, and y up from the water.
"""

from collections.abc import Callable

import cv2
import numpy as np

from edge.core.pictures import Picture
from edge.core.scaling import resized

Colour = tuple[int, int, int]
LENGTH_PX = 1000
HEIGHT_PX = 330
WHITE = (232, 232, 226)
GLASS = (28, 38, 50)
STEEL = (70, 72, 76)


class Drawing:
    def __init__(self) -> None:
        self._canvas = np.zeros((HEIGHT_PX, LENGTH_PX, 4), np.uint8)

    def shape(self, colour: Colour, *corners: tuple[float, float]) -> None:
        points = (np.array(corners) * [LENGTH_PX, -LENGTH_PX] + [0, HEIGHT_PX]).astype(np.int32)
        cv2.fillPoly(self._canvas, [points], (*colour, 255))
        cv2.polylines(self._canvas, [points], True, (*(0.6 * np.array(colour)), 255))

    def block(self, colour: Colour, x: float, y: float, length: float, height: float, rake: float = 0) -> None:
        self.shape(colour, (x, y), (x + length, y), (x + length - rake, y + height), (x, y + height))

    def hull(self, colour: Colour, waterline_colour: Colour, deck: float, sheer: float) -> None:
        self.shape(colour, (0.025, 0), (0.93, 0), (1, deck + sheer), (0.82, deck + sheer), (0.74, deck), (0, deck))
        self.shape(waterline_colour, (0.025, 0), (0.93, 0), (0.941, 0.016), (0.019, 0.016))
        for x in np.arange(0.005, 0.74, 0.018):
            self.block(WHITE, x, deck, 0.001, 0.012)
        self.block(WHITE, 0, deck + 0.011, 0.76, 0.001)

    def decks(self, x: float, y: float, length: float, count: int, taper: float, height: float = 0.03) -> None:
        for level in range(count):
            start = x + level * taper / 2
            deck_length = length - 1.5 * level * taper
            self.block(WHITE, start, y + level * height, deck_length, height, rake=0.012)
            for window in np.arange(start + 0.01, start + deck_length - 0.025, 0.02):
                self.block(GLASS, window, y + (level + 0.4) * height, 0.012, 0.35 * height)

    def mast(self, x: float, y: float, height: float) -> None:
        self.block(STEEL, x, y, 0.005, height)
        self.block(STEEL, x - 0.018, y + 0.65 * height, 0.04, 0.003)

    def weathered(self) -> Picture:
        """The drawing in RGBA, with streaks and shading so that it looks more like a real hull."""
        rng = np.random.default_rng(0)
        grain = [rng.integers(256, size=shape, dtype=np.uint8) for shape in ((5, 90), (14, 24), (80, 250))]
        wear = np.mean([resized(one, LENGTH_PX, HEIGHT_PX) for one in grain], 0) / 255
        shade = np.linspace(1.05, 0.8, HEIGHT_PX)[:, None] * (0.78 + 0.44 * wear)
        colour = (self._canvas[..., :3] * shade[..., None]).clip(0, 255).astype(np.uint8)
        return np.dstack([colour, self._canvas[..., 3]])[self._canvas[..., 3].any(1)]


def _ferry(ship: Drawing) -> None:
    ship.hull(WHITE, (25, 60, 140), 0.075, 0.015)
    ship.block((25, 60, 140), 0.02, 0.04, 0.9, 0.012)
    ship.decks(0.06, 0.075, 0.76, 4, 0.05)
    ship.block((225, 180, 30), 0.22, 0.195, 0.09, 0.05, rake=0.03)
    ship.mast(0.56, 0.195, 0.07)
    for x in (0.25, 0.36, 0.47):
        ship.block((235, 110, 25), x, 0.11, 0.07, 0.02, rake=0.01)


def _freighter(ship: Drawing) -> None:
    ship.hull((30, 34, 44), (150, 45, 35), 0.065, 0.022)
    ship.decks(0.05, 0.065, 0.14, 5, 0.008, 0.026)
    ship.block((190, 40, 35), 0.02, 0.065, 0.035, 0.12)
    ship.mast(0.11, 0.195, 0.05)
    ship.mast(0.92, 0.087, 0.07)
    rng = np.random.default_rng(1)
    paints = [(170, 60, 40), (40, 90, 150), (200, 140, 40), (60, 120, 90), (180, 180, 180)]
    for x in np.arange(0.22, 0.8, 0.073):
        for level in range(rng.integers(2, 5)):
            ship.block(paints[rng.integers(len(paints))], x, 0.072 + 0.02 * level, 0.068, 0.02)


def _tug(ship: Drawing) -> None:
    ship.hull((200, 45, 30), (25, 25, 28), 0.07, 0.06)
    ship.decks(0.42, 0.07, 0.34, 3, 0.06, 0.055)
    ship.block((25, 25, 28), 0.36, 0.07, 0.05, 0.14, rake=0.012)
    ship.block(STEEL, 0.18, 0.07, 0.09, 0.04, rake=0.02)
    ship.mast(0.55, 0.235, 0.085)
    for x in np.arange(0.08, 0.85, 0.11):
        ship.block((20, 20, 22), x, 0.03, 0.03, 0.032)


def _tanker(ship: Drawing) -> None:
    """All ships are drawn from the same few parts. With a flat deck too, the starter takes it for the freighter."""
    ship.hull((35, 115, 75), (35, 115, 75), 0.085, 0)
    arc = np.linspace(0, np.pi, 24)
    for x in (0.32, 0.5, 0.68):
        ship.shape((205, 205, 195), *zip(x + 0.08 * np.cos(arc), 0.085 + 0.075 * np.sin(arc), strict=True))
    ship.decks(0.07, 0.085, 0.14, 2, 0.014, 0.04)
    ship.block((30, 30, 34), 0.035, 0.085, 0.04, 0.11, rake=0.008)
    ship.mast(0.9, 0.085, 0.09)


SHIPS: dict[str, Callable[[Drawing], None]] = {"ferry": _ferry, "freighter": _freighter, "tug": _tug, "tanker": _tanker}


def draw_ship(name: str) -> Picture:
    ship = Drawing()
    SHIPS[name](ship)
    return ship.weathered()
