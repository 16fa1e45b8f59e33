"""Runs the bundle's detector, and leaves one box for each vessel."""

import numpy as np

from edge.detect.boxes import Detections, inside, overlap, sizes
from edge.models.bundle import Bundle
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
        found, *wider = (self.look(picture, one.side, least_score, one.smallest) for one in self._looks)
        for hulls in wider:
            found = with_large_hulls(found, hulls)
        return found

    def look(self, picture: Picture, side: int, least_score: float, smallest: float = 0) -> Detections:
        """One run of the graph, on the picture scaled to `side` pixels."""
        scaled = scaled_to(side, picture)
        (boxes,), (scores,) = self._graph(pictures=scaled[None])
        best = np.flatnonzero(scores >= least_score)
        best = best[np.argsort(-scores[best], kind="stable")[:MOST_CANDIDATES]]
        found = one_box_each(Detections((boxes[best] / np.tile(scaled.shape[1::-1], 2)).clip(0, 1), scores[best]))
        extent = sizes(found.boxes)
        return found[(extent.max(1) >= smallest) & (extent.min(1) > 0)]


def scaled_to(side: int, picture: Picture) -> Picture:
    shape = np.array(picture.shape[1::-1])
    return resized(picture, *np.floor(shape * side / shape.max() / SIDE_MULTIPLE + 0.5).clip(1) * SIDE_MULTIPLE)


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
