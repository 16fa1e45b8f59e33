"""Looks at a photograph as the daemon looks at a snapshot, and finds the known vessels that it may show."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from edge.core.boxes import sizes
from edge.core.frame import Frame
from edge.core.pictures import Picture
from edge.detect.detector import Detector
from edge.identity.recognition import Recogniser
from edge.reid.embedder import Embedder
from edge.reid.embeddings import Embeddings
from edge.reid.known import Observed
from edge.reid.odds import Odds
from edge.reid.verdict import SURELY_KNOWN
from edge.store.gallery import Gallery
from edge.text.reader import TextLine, TextReader
from edge.text.snapshot_text import read_snapshot
from edge.text.vessel_in_frame import VesselInFrame
from edge.window.crop import Crop

MIN_DETECTION_SCORE = 0.4


@dataclass(frozen=True)
class Photographed:
    """One vessel in a photograph."""

    picture: Picture
    crop: Crop
    embedding: Embeddings
    lines: tuple[TextLine, ...]


@dataclass(frozen=True)
class PhotographModels:
    detector: Detector | None
    embedder: Embedder
    reader: TextReader | None

    def largest_vessel(self, photograph: Picture) -> Photographed | None:
        if not (self.detector and len(found := self.detector(photograph, MIN_DETECTION_SCORE))):
            return None
        largest = sizes(found.boxes).prod(1).argmax()
        vessel = VesselInFrame(Frame("", 0, 0, photograph), found.boxes[largest], np.delete(found.boxes, largest, 0))
        left, top, right, bottom = vessel.hull.round().astype(int).clip(0)
        lines = read_snapshot(self.reader, vessel, ()) if self.reader else ()
        return self.whole(photograph[top : bottom + 1, left : right + 1], lines)

    def whole(self, picture: Picture, lines: tuple[TextLine, ...] | None = None) -> Photographed:
        """For a picture that shows nothing but the vessel. It is read, unless its `lines` are given."""
        crop = Crop.of_photograph(picture)
        if lines is None:
            lines = tuple(self.reader.identifying_lines(picture)) if self.reader else ()
        return Photographed(picture, crop, self.embedder.embed([crop]), lines)


@dataclass(frozen=True)
class Identification:
    verdict: Literal["matched", "uncertain", "no_match", "no_vessel"]
    picture: Picture  # the part of the photograph that the odds are for
    odds: Odds


@dataclass(frozen=True)
class PhotographSearch:
    """It decides and stores nothing. Any thread may call it, with a gallery on its own connection."""

    models: PhotographModels
    recogniser: Recogniser

    def identify(self, gallery: Gallery, picture: Picture) -> Identification:
        """The picture may be cut out or a whole scene. Both are tried, and the better match counts."""
        vessel = self.models.largest_vessel(picture)
        whole = self.models.whole(picture, vessel.lines if vessel else None)  # a scene has other vessels' text too
        tried = [(one.picture, self._odds(gallery, one)) for one in (vessel, whole) if one]
        part, odds = max(tried, key=lambda one: one[1].best)
        if odds.best >= self.recogniser.settings.match_probability:
            return Identification("matched", part, odds)
        # The detector may miss a vessel that fills the picture, so a likely candidate counts even without a detection.
        if odds.best >= 0.5 or odds.stranger < SURELY_KNOWN:
            return Identification("uncertain", part, odds)
        return Identification("no_vessel" if vessel is None else "no_match", tried[0][0], odds)

    def _odds(self, gallery: Gallery, vessel: Photographed) -> Odds:
        query = Observed("", None, vessel.embedding)
        return self.recogniser.recognise(gallery, query, [one.reading for one in vessel.lines]).odds
