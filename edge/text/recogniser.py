"""Reads one line of text, with a CTC recogniser."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from edge.core.names import painted_key
from edge.core.pictures import Floats, Picture
from edge.core.scaling import resized
from edge.inference.backends.interface import Graph
from edge.text.finder import TextBox
from edge.text.reading import Reading, Slot, normalised

STRIP_HEIGHT_PX = 48
STRIP_WIDTHS_PX = 32, 1024  # the least and the most
END_MARGINS = 1.5  # the first and the last character are the ones that a box cuts
LEAST_PRESENCE = 0.25  # a step holds a character if the blank is no likelier than one minus this

# In small print the thin strokes that close a loop vanish, and the recogniser takes 6, 8 and 9 for other digits.
# These are the logarithms of the factors that undo it. `python -m tests.benchmarks.text calibrate` fits them.
DIGIT_BIAS = dict(zip("0123456789", (-0.98, -0.19, -0.57, 0, -0.34, 0.16, 1.21, -0.9, 0.89, 0.72), strict=True))
SMALL_PX = 6  # a box of this height gets the whole correction
CLEAR_PX = 11  # and one of this height gets none


class Decoded(NamedTuple):
    reading: Reading
    centres: Sequence[float] = ()  # of its slots' characters, as shares of the strip's width


class Recogniser:
    def __init__(self, graph: Graph, characters: Sequence[str]) -> None:
        self._graph = graph
        self._characters = characters

    def __call__(self, strip: Picture, height_px: float) -> Decoded:
        """`height_px` is that of the line's box in the camera's picture."""
        probabilities, classes = (one[0] for one in self._graph(_grey(strip)[None]))
        steps = [
            {self._characters[number]: p for number, p in zip(numbers, values, strict=True)}
            for numbers, values in zip(classes.tolist(), probabilities.tolist(), strict=True)
        ]
        reading, centres = decoded(steps)
        smallness = min(max((CLEAR_PX - height_px) / (CLEAR_PX - SMALL_PX), 0), 1)
        return Decoded(reading.with_slots(_corrected(slot, smallness) for slot in reading.slots), centres)


def strip_sides(box: TextBox) -> tuple[float, float]:
    """The length and the height of what a strip shows, in the picture's pixels."""
    return box.length + 2 * END_MARGINS * box.margin, box.height + 2 * box.margin


def strip_of(picture: Picture, box: TextBox, stretch: float = 1) -> Picture:
    """The line, made level and as high as the recogniser needs.

    Its columns stay upright, because on a hull it is perspective that slopes a line. Linear interpolation and a slight
    blur are deliberate: the recogniser takes the ringing of sharper methods for strokes.
    """
    length, height = strip_sides(box)
    width = int(np.clip(round(stretch * length / height * STRIP_HEIGHT_PX / 8) * 8, *STRIP_WIDTHS_PX))
    factor = math.ceil(height / STRIP_HEIGHT_PX)  # large text is sampled finely and then averaged
    size = np.array([width, STRIP_HEIGHT_PX]) * factor
    axes = np.column_stack([box.direction * length, [0, height]]) / size
    origin = np.array([box.x, box.y]) - 0.5 - axes @ ((size - 1) / 2)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    matrix = np.column_stack([axes, origin])
    strip = np.asarray(cv2.warpAffine(picture, matrix, size.tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE))
    if height < STRIP_HEIGHT_PX / 3:
        return np.asarray(cv2.GaussianBlur(strip, (9, 1), 1.5))
    return resized(strip.astype(np.uint8), width, STRIP_HEIGHT_PX)


def decoded(steps: Sequence[dict[str, float]]) -> Decoded:
    """From each step's probabilities, by character. Neighbouring steps with one likeliest character are one slot."""
    text = ""
    slots: list[dict[str, float]] = []
    centres: list[float] = []
    previous = ""
    for number, step in enumerate(steps):
        weights: dict[str, float] = defaultdict(float)
        for character, p in step.items():
            if key := painted_key(character):
                weights[key[0]] += p
        likeliest = max(step, key=step.__getitem__)
        is_separator = bool(likeliest) and not painted_key(likeliest)
        if is_separator or sum(weights.values()) < LEAST_PRESENCE:
            text += likeliest if likeliest != previous and likeliest.isprintable() else ""
            previous = likeliest
            continue
        key = max(weights, key=weights.__getitem__)
        if key == previous:
            for character, p in weights.items():
                slots[-1][character] += p
            centres[-1] += 0.5 / len(steps)
        else:
            text += next((one for one in step if painted_key(one) == key), key)
            slots.append(weights)
            centres.append((number + 0.5) / len(steps))
        previous = key
    reading = Reading(" ".join(text.split()), tuple(map(normalised, slots)))
    return Decoded(reading.part(0, len(slots)) if slots else Reading("", ()), centres)


def _grey(strip: Picture) -> Picture:
    """Colour noise misleads the recogniser. Where the paint differs only in hue, its best channel is taken."""
    grey = cv2.cvtColor(strip, cv2.COLOR_RGB2GRAY)
    deviations: Floats = strip.reshape(-1, 3).std(0)
    if deviations.max() > 2 * grey.std():
        grey = strip[..., deviations.argmax()]
    return np.repeat(grey[..., None], 3, 2).astype(np.uint8)


def _corrected(slot: Slot, smallness: float) -> Slot:
    """Move probability between the digits. Their sum stays as it is."""
    digits = {one: p * math.exp(smallness * DIGIT_BIAS[one]) for one, p in slot.items() if one in DIGIT_BIAS}
    factor = sum(slot[one] for one in digits) / (sum(digits.values()) or 1)
    return normalised({**slot, **{one: p * factor for one, p in digits.items()}})
