"""Gives each passage the class that a detector with several classes of vessels takes it for."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from edge.core.frame import Frame
from edge.core.pictures import Floats
from edge.detect.detector import Detector
from edge.passages.hooks import ClueSource
from edge.passages.passage import MatchRequest, Passage
from edge.reid.embeddings import Embeddings


class DetectedClasses(ClueSource):
    """It sets `Passage.detected_class`. It asks only at a match, so that tracking need not carry classes."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._latest: WeakKeyDictionary[Passage, tuple[Frame, Floats]] = WeakKeyDictionary()

    def observe(self, frame: Frame, passages: Sequence[Passage]) -> None:
        self._latest.update({one: (frame, one.track.box) for one in passages if not one.detected_class})

    observe_snapshot = observe

    def prefetch(self, request: MatchRequest, embedding: Embeddings) -> None:
        if latest := self._latest.pop(request.passage, None):
            frame, box = latest
            request.passage.detected_class = self._detector.class_of(frame.picture, box)
