"""Finds and reads the lines of text in a picture of a vessel."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.core.boxes import inside
from edge.core.pictures import Floats, Picture
from edge.text.alignment import combined, is_same_line
from edge.text.finder import TextBox, TextFinder
from edge.text.kinds import Classifier
from edge.text.reading import Place, Reading
from edge.text.recogniser import Recogniser, strip_of
from edge.text.splitting import split_line

LARGEST_SCALE = 2  # the detector finds letters of 6 px only if they are enlarged this much
LEAST_LEGIBILITY = 0.5  # the geometric mean of the characters' probabilities
END_SHARE = 0.3  # of a hull's length
STILL_PIXELS = 700_000  # what the detector may be given in one pass over a still picture
STILL_LINES = 12
STRETCH = 1.5
NEGATIVE_DEVIATION = 64
SAME_PLACE = 0.7  # the share of one box that lies in the other


@dataclass(frozen=True, eq=False)
class TextLine:
    box: TextBox
    reading: Reading
    patch: Picture  # what it was read from

    def on_hull(self, hull: Floats) -> "TextLine":
        """With its place on the hull that has this box, in pixels."""
        left, top, right, bottom = hull.tolist()
        along = min(self.box.x - left, right - self.box.x) / (right - left)
        shares = along, (self.box.y - top) / (bottom - top), self.box.height / (bottom - top)
        place = Place(*(round(one, 3) for one in (*shares, self.box.height)))
        return replace(self, reading=replace(self.reading, place=place))


@dataclass(frozen=True)
class Region:
    """A part of a picture to search, and how much to enlarge it."""

    bounds: Sequence[float]  # left, top, right, bottom, in pixels
    scale: float
    negative: bool = False  # the detector finds about half of the names that it has missed in the picture's negative

    @classmethod
    def within(cls, bounds: Sequence[float], most_pixels: float, largest_scale: float = LARGEST_SCALE) -> "Region":
        left, top, right, bottom = bounds
        return cls(bounds, min(math.sqrt(most_pixels / max((right - left) * (bottom - top), 1)), largest_scale))


class TextReader:
    """Any thread may use it."""

    def __init__(self, finder: TextFinder, recogniser: Recogniser, classifier: Classifier) -> None:
        self._finder = finder
        self._recogniser = recogniser
        self.classifier = classifier

    def read(
        self,
        picture: Picture,
        regions: Sequence[Region],
        most: int,
        wanted: Callable[[TextBox], bool] = bool,
        thorough: bool = False,
    ) -> list[TextLine]:
        """Read up to `most` of the `wanted` boxes in each region. Readings of one place become one line."""
        lines: list[TextLine] = []
        for region in regions:
            left, top, right, bottom = (max(round(edge), 0) for edge in region.bounds)
            if min((part := picture[top:bottom, left:right]).shape[:2]) < 4:
                continue
            searched = _negative(part) if region.negative else part
            boxes = [box.moved(left, top) for box in self._finder(searched, region.scale)]
            for box in list(filter(wanted, boxes))[:most]:
                for line in (one for one in self._read_parts(picture, box) if wanted(one.box)):
                    lines.append(line)
                    # Letters on a bow are seen at a slant. The recogniser drops some if they are too narrow.
                    if thorough and _is_doubtful(line.reading):
                        lines.append(self.read_box(picture, line.box, STRETCH))
        legible = [one for one in _without_repeats(lines) if one.reading.legibility >= LEAST_LEGIBILITY]
        return [replace(one, reading=self.classifier(one.reading)) for one in legible]

    def read_box(self, picture: Picture, box: TextBox, stretch: float = 1) -> TextLine:
        strip = strip_of(picture, box, stretch)
        return TextLine(box, self._recogniser(strip, box.height).reading, strip)

    def read_still(
        self, picture: Picture, hull: Floats | None = None, wanted: Callable[[TextBox], bool] = bool
    ) -> list[TextLine]:
        """Read a vessel of which there is only this picture. `hull` is its box in pixels, or else the whole picture."""
        hull = np.array([0, 0, *picture.shape[1::-1]], float) if hull is None else hull
        whole = Region.within(with_margin(hull), STILL_PIXELS)
        regions = [whole, Region(whole.bounds, whole.scale / 2)]
        if whole.scale < 1:
            regions += [Region.within(end, STILL_PIXELS, 1) for end in ends_of(with_margin(hull))]
        return [line.on_hull(hull) for line in self.read(picture, regions, STILL_LINES, wanted, thorough=True)]

    def identifying_lines(self, photograph: Picture) -> list[TextLine]:
        return [line for line in self.read_still(photograph) if self.classifier.may_identify(line.reading)]

    def identifying_texts(self, photograph: Picture) -> list[Reading]:
        return [line.reading for line in self.identifying_lines(photograph)]

    def _read_parts(self, picture: Picture, box: TextBox) -> list[TextLine]:
        """A box may hold two letterings. A registration stays whole, even if its district is in another paint."""
        strip = strip_of(picture, box)
        decoded = self._recogniser(strip, box.height)
        if self.classifier(decoded.reading).is_registration:
            return [TextLine(box, decoded.reading, strip)]
        parts = split_line(box, strip, decoded)
        return [TextLine(one, reading, strip if one is box else strip_of(picture, one)) for one, reading in parts]


def with_margin(hull: Floats) -> list[float]:
    """A vessel's box often cuts its bow or its stern, where the name is."""
    margins = (hull[2:] - hull[:2]) * [0.04, 0.06]
    return [*(hull[:2] - margins).clip(0).tolist(), *(hull[2:] + margins).tolist()]


def ends_of(hull: Sequence[float]) -> list[list[float]]:
    left, top, right, bottom = hull
    length = END_SHARE * (right - left)
    return [[left, top, left + length, bottom], [right - length, top, right, bottom]]


def _negative(picture: Picture) -> Picture:
    """With its contrast raised or lowered to a usual one."""
    gain = NEGATIVE_DEVIATION / max(picture.std(), NEGATIVE_DEVIATION / 3)
    return (127 - gain * (picture.astype(np.float32) - picture.mean())).clip(0, 255).astype(np.uint8)


def _is_doubtful(reading: Reading) -> bool:
    return len(reading.slots) > 1 and reading.score < 0.97


def _without_repeats(lines: list[TextLine]) -> list[TextLine]:
    """Of the readings of one place, the best has the most characters that are likely to be right."""
    groups: list[list[TextLine]] = []
    for line in sorted(lines, key=lambda one: -len(one.reading.slots) * one.reading.legibility**1.5):
        own = line.box.bounds()[None]
        others = np.reshape([group[0].box.bounds() for group in groups], (-1, 4))
        shared = np.maximum(inside(own, others)[0], inside(others, own)[:, 0])
        if shared.max(initial=0) < SAME_PLACE:
            groups.append([line])
        else:
            groups[shared.argmax()].append(line)
    return [replace(group[0], reading=_mean([one.reading for one in group])) for group in groups]


def _mean(readings: list[Reading]) -> Reading:
    """These come from the same pixels, so together they count as one."""
    alike = [one for one in readings[1:] if len(one.slots) == len(readings[0].slots) and is_same_line(one, readings[0])]
    return replace(combined([readings[0], *alike], correlation=1), count=1)
