"""Reads a vessel in a snapshot. The camera's earlier snapshots show which text belongs to the scene."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2

from edge.core.boxes import overlap
from edge.core.frame import Frame
from edge.core.pictures import Floats
from edge.text.alignment import is_same_line
from edge.text.reader import TextLine, TextReader
from edge.text.recogniser import strip_of
from edge.text.vessel_in_frame import VesselInFrame

SAME_BOX = 0.7  # the vessel may have been there already
LEAST_CORRELATION = 0.3  # below this, two patches are not worth reading to see whether they hold one text


@dataclass(frozen=True, eq=False)
class EarlierSnapshot:
    frame: Frame
    vessels: Floats  # their boxes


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


def _is_in(reader: TextReader, line: TextLine, vessel: VesselInFrame, scene: Frame) -> bool:
    """Whether the other picture has the same text in the same place."""
    own, other = (cv2.cvtColor(strip_of(one.picture, line.box), cv2.COLOR_RGB2GRAY) for one in (vessel.frame, scene))
    if abs(cv2.matchTemplate(own, other, cv2.TM_CCOEFF_NORMED)[0, 0]) < LEAST_CORRELATION:
        return False
    return is_same_line(line.reading, reader.classifier(reader.read_box(scene.picture, line.box).reading))
