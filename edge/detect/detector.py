"""Runs the bundle's detector, and leaves one box for each vessel."""

import numpy as np

from edge.core.boxes import NOTHING, Detections, inside, overlap, sizes, touching
from edge.core.pictures import Floats, Picture
from edge.core.scaling import letterboxed, scaled_size, shrunk, stretched
from edge.detect.regions import joined, regions_around
from edge.inference.backends.interface import Graph
from edge.inference.bundle import DetectorManifest

MOST_CANDIDATES = 1000
SAME_VESSEL = 0.45  # overlap
SAME_BOX = 0.65
SURE_HULL = 0.35  # the score from which a large box overrules the pieces inside it
ULTRALYTICS_SAME_VESSEL = 0.7
WAKE = 0.1 * np.array([-1, -1, 1, 1])  # what changes this near a large hull is its doing
CUT_PX = 2  # a box this near a region's side may go on beyond it


class Detector:
    """Its results are sorted, best first."""

    def __init__(self, graph: Graph, manifest: DetectorManifest, whole_frames: bool = False) -> None:
        """`whole_frames` suits a GPU, which likes one shape better than few pixels."""
        self._graph, self._whole_frames, self._native = graph, whole_frames, manifest.family == "starter"
        self._close, *self._wide = manifest.looks

    def __call__(self, picture: Picture, least_score: float) -> Detections:
        found = self.look(picture, self._close.side, least_score)
        return with_large_hulls(found, self._large_hulls(picture, least_score))

    def around(self, picture: Picture, places: Floats, followed: Floats, least_score: float) -> Detections:
        """At least the vessels that touch these places, some of which are `followed`, for the least work."""
        if self._whole_frames:
            return self(picture, least_score)
        large = any(sizes(joined(places)).max() > look.smallest for look in self._wide)
        hulls = self._large_hulls(picture, least_score) if large else NOTHING
        sure = hulls.boxes[hulls.scores >= SURE_HULL] + WAKE
        places = places[inside(places, sure).max(1, initial=0) < 0.7]
        if (found := self._in_regions(picture, places, followed, least_score)) is None:
            found = self.look(picture, self._close.side, least_score)
            hulls = hulls if large else self._large_hulls(picture, least_score)
        return with_large_hulls(found, hulls)

    def look(self, picture: Picture, side: int, least_score: float) -> Detections:
        """One run of the graph, on the picture scaled to `side` pixels."""
        scaled, filled = (stretched if self._native else letterboxed)(picture, side)
        found = self._run(scaled, least_score)
        boxes = ((found.boxes - np.tile(filled[:2], 2)) / np.tile(sizes(filled), 2)).clip(0, 1)
        return Detections(boxes, found.scores)[sizes(boxes).min(1) > 0]

    def _large_hulls(self, picture: Picture, least_score: float) -> Detections:
        hulls = NOTHING
        for look in self._wide:
            found = self.look(picture, look.side, least_score)
            hulls += found[sizes(found.boxes).max(1) >= look.smallest]
        return hulls

    def _in_regions(self, picture: Picture, places: Floats, followed: Floats, least_score: float) -> Detections | None:
        """None if it takes the whole frame: the places are many, or a vessel reaches out of its region."""
        frame_px = scaled_size(self._close.side, picture.shape[1], picture.shape[0])
        if (regions := regions_around(places, followed, frame_px)) is None:
            return None
        found = NOTHING
        for box, shown_px in regions:
            left, top, right, bottom = (box * np.tile(picture.shape[1::-1], 2)).round().astype(int)
            part = picture[top : max(bottom, top + 1), left : max(right, left + 1)]
            here = self._run(shrunk(part, *shown_px), least_score)
            at_side = (np.abs(here.boxes - (0, 0, *shown_px)) < CUT_PX) & (box > 1e-6) & (box < 1 - 1e-6)
            here = Detections(
                (here.boxes * np.tile(sizes(box) / shown_px, 2) + np.tile(box[:2], 2)).clip(0, 1), here.scores
            )
            wanted = touching(here.boxes, places).any(1)
            if at_side[wanted & (here.scores >= SURE_HULL)].any():
                return None
            found += here[wanted & ~at_side.any(1)]
        return non_max_suppression(found.best_first()) if len(regions) > 1 else found

    def _run(self, scaled: Picture, least_score: float) -> Detections:
        """In pixels."""
        (boxes,), (scores,) = self._graph(scaled[None])
        best = np.flatnonzero(scores >= least_score)
        best = best[np.argsort(-scores[best], kind="stable")[:MOST_CANDIDATES]]
        if not self._native:
            return non_max_suppression(Detections(boxes[best], scores[best]), ULTRALYTICS_SAME_VESSEL, voting=False)
        found = non_max_suppression(Detections(boxes[best].clip(0, np.tile(scaled.shape[1::-1], 2)), scores[best]))
        return found[sizes(found.boxes).min(1) > 0]


def non_max_suppression(candidates: Detections, same_vessel: float = SAME_VESSEL, voting: bool = True) -> Detections:
    """Non-maximum suppression of candidates sorted by score. Near-equal boxes vote, which steadies the winner."""
    waiting, boxes, winners = np.ones(len(candidates), bool), [], []
    while waiting.any():
        winners.append(index := int(waiting.argmax()))
        alike = overlap(candidates.boxes[index, None], candidates.boxes)[0]
        votes = candidates.scores**2 * ((alike >= SAME_BOX) & waiting & voting)
        boxes.append(votes @ candidates.boxes / total if (total := votes.sum()) else candidates.boxes[index])
        waiting &= alike <= same_vessel
        waiting[index] = False
    return Detections(np.reshape(boxes, (-1, 4)), candidates.scores[winners])


def with_large_hulls(close: Detections, hulls: Detections) -> Detections:
    """A close look breaks a hull that fills the frame into pieces; a look at the frame made small sees it whole."""
    if not len(hulls):
        return close
    sure = hulls.boxes[hulls.scores >= SURE_HULL]
    piece = (inside(close.boxes, sure) > 0.7) & (overlap(close.boxes, sure) < SAME_BOX)
    return non_max_suppression((close[~piece.any(1)] + hulls).best_first())
