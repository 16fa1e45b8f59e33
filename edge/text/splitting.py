"""Splits a line where its lettering changes.

The detector gives one box to a name and to an owner's lettering close beside it. They differ in paint and in type.
"""

import re
from dataclasses import dataclass, replace

import numpy as np

from edge.core.pictures import Floats, Picture
from edge.text.finder import TextBox
from edge.text.kinds import LEAST_TEXT_LEGIBILITY, SHORTEST_TEXT
from edge.text.reading import Reading
from edge.text.recogniser import Decoded, strip_sides

LEAST_HEIGHT_PX = 6  # of a box. The colour of thinner strokes is mostly that of their ground
NEIGHBOURS = 4  # the characters on each side of a cut that are compared
# The log odds of a cut are a weighted sum of the features in `_features`. The weights were fitted on names painted
# beside the lettering of 179 hulls of the training data, against that lettering alone and the names alone.
PRIOR = -7.1
WEIGHTS = {
    "paint": 17.6,
    "scatter": -31.1,
    "boldness": 5.2,
    "pitch": 3.4,
    "gap": 1.6,
    "space": 1.5,
    "legibility": 8.1,
    "scrap": -2.8,
}
BOX_SHARE = 0.77  # the height of the detector's box, as a share of that of the ink
NUMBER = re.compile(r"\d+|[IVX]+")  # it tells sisters apart, so it stays with its name in any paint


@dataclass(frozen=True)
class _Letters:
    """One row for each character, in the strip's pixels."""

    centres: Floats
    paints: Floats  # RGB
    grounds: Floats  # RGB
    boldness: Floats  # the share of the character that is painted
    tops: Floats
    bottoms: Floats


def split_line(box: TextBox, strip: Picture, decoded: Decoded) -> list[tuple[TextBox, Reading]]:
    """The line itself, or its two parts from left to right."""
    reading = decoded.reading
    count = len(decoded.centres)
    if count <= SHORTEST_TEXT or box.height < LEAST_HEIGHT_PX:
        return [(box, reading)]
    letters = _measure(strip, np.array(decoded.centres) * strip.shape[1])
    log_odds, cut = max((_log_odds(_features(letters, reading, n)), n) for n in range(1, count))
    if log_odds < 0 or not (_may_stand_alone(reading, 0, cut) and _may_stand_alone(reading, cut, count)):
        return [(box, reading)]
    return [(_box_of(box, strip, letters, slice(*ends)), reading.part(*ends)) for ends in ((0, cut), (cut, count))]


def _may_stand_alone(reading: Reading, start: int, end: int) -> bool:
    """A word may, and so may a doubtful scrap of other lettering."""
    part = reading.part(start, end)
    if end - start < SHORTEST_TEXT:
        return not part.is_sure
    return part.legibility < LEAST_TEXT_LEGIBILITY or not NUMBER.fullmatch(part.key)


def _log_odds(features: dict[str, float]) -> float:
    return PRIOR + sum(WEIGHTS[name] * value for name, value in features.items())


def _measure(strip: Picture, centres: Floats) -> _Letters:
    measures = [_measure_letter(strip, round(centre)) for centre in centres]
    return _Letters(centres, *map(np.array, zip(*measures, strict=True)))


def _measure_letter(strip: Picture, centre: int) -> tuple[Floats, Floats, float, int, int]:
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
    paint = cell[middle][is_paint].mean(0)
    contrast = paint - ground
    painted = ((cell[top:bottom] - ground) @ contrast / max(contrast @ contrast, 1)).clip(0, 1)
    return paint, ground, max(painted.mean(), 0.05), top, bottom


def _features(letters: _Letters, reading: Reading, cut: int) -> dict[str, float]:
    """How the characters before the cut differ from those after it. Each is limited, so that no outlier decides."""
    start = max(cut - NEIGHBOURS, 0)
    sides = slice(start, cut), slice(cut, cut + NEIGHBOURS)
    paints = np.array([np.median(letters.paints[side], 0) for side in sides])
    grounds = np.array([np.median(letters.grounds[side], 0) for side in sides])
    contrast = np.linalg.norm(paints - grounds, axis=1).max(initial=1)
    scatters = [
        np.linalg.norm(own - paint, axis=1).mean() / contrast if len(own := letters.paints[side]) > 1 else 0.15
        for side, paint in zip(sides, paints, strict=True)
    ]
    before, after = (np.diff(letters.centres[side]) for side in sides)
    gap = (letters.centres[cut] - letters.centres[cut - 1]) / np.concatenate([before, after]).mean()
    sureness = [np.mean([max(slot.values()) for slot in reading.slots[side]]) for side in sides]
    return {
        "paint": min(_paint_step(paints, grounds) / contrast, 0.6),
        "scatter": np.minimum(scatters, 0.3).mean(),
        "boldness": _log_step(*(float(np.median(letters.boldness[side])) for side in sides)),
        "pitch": _log_step(before.mean(), after.mean()) if len(before) and len(after) else 0,
        "gap": np.log(np.clip(gap, 0.5, 2)),
        "space": cut in reading.word_starts(),
        "legibility": float(np.ptp(sureness)),
        "scrap": min(cut, len(reading.slots) - cut) < SHORTEST_TEXT,
    }


def _paint_step(paints: Floats, grounds: Floats) -> float:
    """What is left of the difference between two paints, if haze has added to one side or a shadow has scaled it.

    A name that crosses a stripe swaps its colour with the hull's, and that does not count either.
    """
    contrasts = paints - grounds
    lights = grounds.sum(1, keepdims=True) + 1
    shaded = paints * lights.min() / lights
    swapped = np.linalg.norm(paints - grounds[::-1], axis=1).max()
    return float(min(swapped, *(np.linalg.norm(first - second) for first, second in (paints, contrasts, shaded))))


def _log_step(first: float, second: float) -> float:
    return min(abs(float(np.log(first / second))), 0.7)


def _box_of(line: TextBox, strip: Picture, letters: _Letters, part: slice) -> TextBox:
    length, height = strip_sides(line)
    along = (letters.centres[part][[0, -1]] / strip.shape[1] - 0.5) * length
    top, bottom = ((np.median(rows[part]) / len(strip) - 0.5) * height for rows in (letters.tops, letters.bottoms))
    x, y = np.array([line.x, line.y + (top + bottom) / 2]) + line.direction * along.mean()
    own_height = float(BOX_SHARE * (bottom - top))
    return replace(line, x=float(x), y=float(y), length=float(np.ptp(along)) + own_height / 2, height=own_height)
