"""Reads a vessel in a snapshot. A camera's earlier pictures show which text belongs to the scene."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edge.core.boxes import overlap
from edge.core.frame import Frame
from edge.core.pictures import Floats
from edge.text.alignment import is_same_line
from edge.text.reader import TextLine, TextReader
from edge.text.recogniser import strip_of
from edge.text.vessel_in_frame import VesselInFrame

SAME_BOX = 0.7  # the vessel may have been there already
# Between these two correlations, it may be the same hull in other light, or another hull.
NO_HULL = 0.4
SAME_HULL = 0.75
INK_SHARE = 0.05  # of a line's pixels: the lightest or the darkest
SAME_COLOUR = 12  # levels
OTHER_COLOUR = 24
LEAST_CORRELATION = 0.3  # below this, two patches are not worth reading to see whether they hold one text


@dataclass(frozen=True, eq=False)
class EarlierSnapshot:
    frame: Frame
    vessels: Floats  # their boxes


@dataclass(frozen=True, eq=False)
class Caption:
    line: TextLine
    box: Floats  # in shares of the frame


def captions_among(
    reader: TextReader, lines: Sequence[TextLine], vessel: VesselInFrame, earlier: Mapping[Frame, float]
) -> list[Caption]:
    """The lines that stand in the same place in the vessel's frame, and in an earlier one without that vessel.

    `earlier` gives the hull's correlation with its place in each.
    """
    shape = vessel.frame.picture.shape

    def shows_only_text(line: TextLine, scene: Frame) -> bool:
        if scene.picture.shape != shape or earlier[scene] >= SAME_HULL:
            return False
        is_without_hull = earlier[scene] < NO_HULL or _is_on_another_ground(line, vessel.frame, scene)
        return is_without_hull and _is_in(reader, line, vessel, scene)

    return [
        Caption(line, (line.box.bounds() / np.tile(shape[1::-1], 2)).clip(0, 1))
        for line in lines
        if any(shows_only_text(line, one) for one in earlier) and _is_in(reader, line, vessel, vessel.frame)
    ]


def read_snapshot(
    reader: TextReader, vessel: VesselInFrame, earlier: Sequence[EarlierSnapshot]
) -> tuple[TextLine, ...]:
    picture = vessel.frame.picture
    scenes = [
        one.frame
        for one in earlier
        if one.frame.picture.shape == picture.shape and overlap(vessel.box[None], one.vessels).max(initial=0) < SAME_BOX
    ]
    return tuple(
        line
        for line in reader.read_still(picture, vessel.hull, vessel.owns)
        if reader.classifier.may_identify(line.reading) and not any(_is_in(reader, line, vessel, one) for one in scenes)
    )


def _is_on_another_ground(line: TextLine, frame: Frame, scene: Frame) -> bool:
    """The letters have kept their colour, and what is around them has not. On a hull, other light changes both."""
    own, other = (strip_of(one.picture, line.box).reshape(-1, 3).astype(int) for one in (frame, scene))
    changes = np.abs(own - other).max(1)[np.argsort(own.sum(1))]
    count = int(INK_SHARE * len(changes)) + 1
    ink_change = min(np.median(changes[:count]), np.median(changes[-count:]))
    return bool(ink_change < SAME_COLOUR and np.median(changes) > OTHER_COLOUR)


def _is_in(reader: TextReader, line: TextLine, vessel: VesselInFrame, scene: Frame) -> bool:
    """Whether the other picture has the same text in the same place."""
    own, other = (cv2.cvtColor(strip_of(one.picture, line.box), cv2.COLOR_RGB2GRAY) for one in (vessel.frame, scene))
    if abs(cv2.matchTemplate(own, other, cv2.TM_CCOEFF_NORMED)[0, 0]) < LEAST_CORRELATION:
        return False
    return is_same_line(line.reading, reader.classifier(reader.read_box(scene.picture, line.box).reading))
