"""Runs the bundle's detector, and leaves one box for each vessel."""

import numpy as np

from edge.detect.boxes import Detections, inside, overlap, sizes
from edge.models.bundle import Bundle, Look
from edge.models.runtime import Graph
from edge.pictures import Picture
from edge.window.crop import resized

SIDE_MULTIPLE = 32
MOST_CANDIDATES = 1000
SAME_VESSEL = 0.45  # overlap
SAME_BOX = 0.65
SURE_HULL = 0.35  # the score from which a large box overrules the pieces inside it


class Detector:
    def __init__(self, bundle: Bundle, threads: int | None = None) -> None:
        self._looks = bundle.manifest.detector.looks
        self._graph = Graph(bundle.graph("detector"), threads)

    def __call__(self, picture: Picture, least_score: float) -> Detections:
        """The vessels, best first."""
        found, *wider = (self._look(picture, look, least_score) for look in self._looks)
        for hulls in wider:
            found = with_large_hulls(found, hulls)
        return found

    def _look(self, picture: Picture, look: Look, least_score: float) -> Detections:
        shape = np.array(picture.shape[1::-1])
        size = (np.floor(shape * look.side / shape.max() / SIDE_MULTIPLE + 0.5).clip(1) * SIDE_MULTIPLE).astype(int)
        (boxes,), (scores,) = self._graph(pictures=resized(picture, *size)[None])
        best = np.flatnonzero(scores >= least_score)
        best = best[np.argsort(-scores[best], kind="stable")[:MOST_CANDIDATES]]
        found = one_box_each(Detections((boxes[best] / np.tile(size, 2)).clip(0, 1), scores[best]))
        extent = sizes(found.boxes)
        return found[(extent.max(1) >= look.smallest) & (extent.min(1) > 0)]


def one_box_each(candidates: Detections) -> Detections:
    """Non-maximum suppression of candidates sorted by score. Near-equal boxes vote, which steadies the winner."""
    waiting, boxes, winners = np.ones(len(candidates), bool), [], []
    for index, box in enumerate(candidates.boxes):
        if waiting[index]:
            alike = overlap(box[None], candidates.boxes)[0]
            votes = candidates.scores**2 * (alike >= SAME_BOX) * waiting
            boxes.append(votes @ candidates.boxes / votes.sum() if votes.any() else box)
            winners.append(index)
            waiting &= alike < SAME_VESSEL
    return Detections(np.reshape(boxes, (-1, 4)), candidates.scores[winners])


def with_large_hulls(close: Detections, hulls: Detections) -> Detections:
    """A close look breaks a hull that fills the frame into pieces; a look at the frame made small sees it whole."""
    sure = hulls.boxes[hulls.scores >= SURE_HULL]
    piece = (inside(close.boxes, sure) > 0.7) & (overlap(close.boxes, sure) < SAME_BOX)
    both = close[~piece.any(1)] + hulls
    return one_box_each(both[np.argsort(-both.scores, kind="stable")])
