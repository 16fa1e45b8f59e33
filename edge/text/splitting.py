"""Splits a line where its lettering changes.

The detector gives one box to a name and to an owner's lettering close beside it. They differ in paint and in baseline.
"""

import math
import re
from dataclasses import dataclass, replace

import numpy as np

from edge.core.pictures import Floats, Picture
from edge.text.finder import TextBox
from edge.text.kinds import LEAST_TEXT_LEGIBILITY, SHORTEST_TEXT
from edge.text.reading import CLEAR_LETTERS_PX, Reading
from edge.text.recogniser import Decoded, strip_sides

NEIGHBOURS = 4  # the characters on each side of a cut that are compared
# A change is counted in shares of the letters' contrast. The weights were fitted on names painted beside the lettering
# of 179 hulls of the training data, against that lettering alone.
LEAST_CHANGE = 0.5
BASELINE_WEIGHT = 0.45  # for a step of a whole letter's height
GAP_WEIGHT = 0.2  # for the logarithm of the distance between two characters, against that of their neighbours
SPACE_WEIGHT = 0.1
BOX_SHARE = 0.77  # the height of the detector's box, as a share of that of the ink
NUMBER = re.compile(r"\d+|[IVX]+")  # it tells sisters apart, so it stays with its name in any paint


@dataclass(frozen=True)
class _Letters:
    """One row for each character, in the strip's pixels."""

    centres: Floats
    paints: Floats  # RGB
    grounds: Floats  # RGB
    tops: Floats
    bottoms: Floats


def split_line(box: TextBox, strip: Picture, decoded: Decoded) -> list[tuple[TextBox, Reading]]:
    """The line itself, or its two parts from left to right."""
    reading = decoded.reading
    count = len(decoded.centres)
    cuts = [n for n in range(1, count) if _may_stand_alone(reading, 0, n) and _may_stand_alone(reading, n, count)]
    if not cuts or box.height < CLEAR_LETTERS_PX:  # the colour of thinner strokes is mostly that of their ground
        return [(box, reading)]
    letters = _measure(strip, np.array(decoded.centres) * strip.shape[1])
    spaces = reading.word_starts()
    change, cut = max((_change(letters, n) + SPACE_WEIGHT * (n in spaces), n) for n in cuts)
    if change < LEAST_CHANGE:
        return [(box, reading)]
    return [(_box_of(box, strip, letters, slice(*ends)), reading.part(*ends)) for ends in ((0, cut), (cut, count))]


def _may_stand_alone(reading: Reading, start: int, end: int) -> bool:
    part = reading.part(start, end)
    if part.legibility < LEAST_TEXT_LEGIBILITY:
        return end - start >= 2
    return end - start >= SHORTEST_TEXT and not NUMBER.fullmatch(part.key)


def _measure(strip: Picture, centres: Floats) -> _Letters:
    measures = [_measure_letter(strip, round(centre)) for centre in centres]
    return _Letters(centres, *map(np.array, zip(*measures, strict=True)))


def _measure_letter(strip: Picture, centre: int) -> tuple[Floats, Floats, int, int]:
    """Its paint is the colour that stands out most from the ground, in the strip's middle half."""
    height = len(strip)
    reach = height // 5
    middle = slice(height // 4, -height // 4)
    ground = np.median(strip[::2, max(centre - 3 * reach, 0) : centre + 3 * reach : 2].reshape(-1, 3), 0)
    cell = strip[:, max(centre - reach, 0) : centre + reach + 1]
    lightness = (cell - ground).mean(2)
    darkest, lightest = np.percentile(lightness[middle], [4, 96])
    ink = lightness / (max(lightest, 1) if lightest > -darkest else min(darkest, -1))
    is_paint = ink[middle] >= min(0.8, ink[middle].max())
    empty_rows = np.flatnonzero(ink.max(1) < 0.55)
    top = empty_rows[empty_rows < height // 2].max(initial=0) + 1
    bottom = empty_rows[empty_rows > height // 2].min(initial=height)
    return cell[middle][is_paint].mean(0), ground, top, bottom


def _change(letters: _Letters, cut: int) -> float:
    """How much the characters before the cut differ from those after it."""
    start = max(cut - NEIGHBOURS, 0)
    sides = slice(start, cut), slice(cut, cut + NEIGHBOURS)
    paints = np.array([np.median(letters.paints[side], 0) for side in sides])
    grounds = np.array([np.median(letters.grounds[side], 0) for side in sides])
    # A hull in two colours changes only the ground. Haze adds to paint and ground alike, and a shadow scales both.
    shadow = (grounds[0].sum() + 1) / (grounds[1].sum() + 1)
    steps = paints[0] - paints[1], paints[0] - grounds[0] - paints[1] + grounds[1]
    shaded = paints[0] * min(1 / shadow, 1) - paints[1] * min(shadow, 1)
    step = np.linalg.norm([*steps, shaded], axis=1).min()
    deviations = np.vstack([letters.paints[side] - paint for side, paint in zip(sides, paints, strict=True)])
    scatter = np.linalg.norm(deviations, axis=1).mean()
    contrast = np.linalg.norm(paints - grounds, axis=1).max(initial=1)
    baselines = [np.median(letters.bottoms[side]) for side in sides]
    height = max(np.median(letters.bottoms[side] - letters.tops[side]) for side in sides)
    distances = np.diff(letters.centres[start : cut + NEIGHBOURS])
    gap = distances[cut - start - 1] / np.delete(distances, cut - start - 1).mean()
    return float(
        min(step / contrast, 0.6)
        - min(scatter / contrast, 0.3)
        + BASELINE_WEIGHT * min(abs(baselines[0] - baselines[1]) / height, 0.4)
        + GAP_WEIGHT * math.log(np.clip(gap, 0.5, 2))
    )


def _box_of(line: TextBox, strip: Picture, letters: _Letters, part: slice) -> TextBox:
    length, height = strip_sides(line)
    along = (letters.centres[part][[0, -1]] / strip.shape[1] - 0.5) * length
    top, bottom = ((np.median(rows[part]) / len(strip) - 0.5) * height for rows in (letters.tops, letters.bottoms))
    x, y = np.array([line.x, line.y + (top + bottom) / 2]) + line.direction * along.mean()
    own_height = float(BOX_SHARE * (bottom - top))
    return replace(line, x=float(x), y=float(y), length=float(np.ptp(along)) + own_height / 2, height=own_height)
