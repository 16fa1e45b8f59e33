"""Runs the bundle's detector on a whole frame or on regions of it. The manifest says how to prepare and decode."""

from typing import NamedTuple

import cv2
import numpy as np

from edge.core.boxes import NOTHING, Detections, inside, overlap, sizes, touching
from edge.core.pictures import Floats, Picture
from edge.core.scaling import RESIZE_METHODS, scaled_size, shrunk
from edge.detect.phantoms import without_phantoms
from edge.detect.regions import joined, regions_around
from edge.detect.suppression import (
    PART_SHARE,
    SAME_VESSEL_OVERLAP,
    agreed_by_coarse_pass,
    non_max_suppression,
    with_large_hulls,
    with_near_hulls,
    without_groups,
)
from edge.inference.backends.interface import Graph
from edge.inference.manifest import DetectorManifest

MOST_CANDIDATES = 1000
WAKE_MARGIN = 0.1 * np.array([-1, -1, 1, 1])  # motion this near to a large hull is taken to be its wake
REGION_MARGIN_PX = 2  # a box this near to a side of its region may continue outside it
WIDENING = np.array([-0.25, -0.1, 0.25, 0.1])  # of the frame. The rest of such a box is searched for this far
MOST_GAIN = 4  # on a dark frame. More only shows its noise
AGREEMENT_MARGIN = 0.1  # over a coarse pass's `smallest`, so that it has not dropped its own box of that hull
SURE_CLASS = 0.8  # its share of the scores of all classes
NEAR_PX = 40  # in a coarse pass's input. It is not trusted with a smaller hull


class CoarseHulls(NamedTuple):
    """What the passes at low resolution have found."""

    large: Detections = NOTHING  # from a pass's `smallest`
    near: Detections = NOTHING  # smaller ones


class Detector:
    """Finds the vessels in a picture. Every result is sorted best first."""

    def __init__(self, graph: Graph, manifest: DetectorManifest, whole_frames: bool = False) -> None:
        """With `whole_frames`, it never runs on regions. A GPU gains more from one input shape than from few pixels."""
        self.scores = manifest.scores
        self.classes = manifest.classes
        self._graph = graph
        self._whole_frames = whole_frames
        self._processing = manifest.processing
        self._fine_side = manifest.passes[0].side
        self._coarse_passes = manifest.passes[1:]

    def __call__(self, picture: Picture, least_score: float) -> Detections:
        """Run every inference pass on the whole picture."""
        found = self.run_pass(picture, self._fine_side, least_score)
        return self._merged(picture, found, self._coarse_hulls(picture, least_score), least_score)

    def around(self, picture: Picture, rois: Floats, tracked: Floats, least_score: float) -> Detections:
        """Find at least the vessels that touch the regions of interest, with as little work as possible.

        `tracked` are those of the `rois` that are the expected boxes of tracks.
        """
        if self._whole_frames:
            return self(picture, least_score)
        has_large_roi = self._has_large(rois)
        hulls = self._coarse_hulls(picture, least_score) if has_large_roi else CoarseHulls()
        explained = hulls.large.boxes[hulls.large.scores >= self.scores.confident_score] + WAKE_MARGIN
        rois = rois[inside(rois, explained).max(1, initial=0) < PART_SHARE]
        found = self._in_regions(picture, rois, tracked, least_score)
        if not has_large_roi and (found is None or self._lacks_near_hull(found, tracked)):
            hulls = self._coarse_hulls(picture, least_score)
        if found is None:
            found = self.run_pass(picture, self._fine_side, least_score)
        return self._merged(picture, found, hulls, least_score)

    def run_pass(self, picture: Picture, side: int, least_score: float) -> Detections:
        """Run the graph once, on the picture scaled so that its longer side has `side` pixels."""
        scaled, content = RESIZE_METHODS[self._processing.resize](picture, side)
        found = self._infer(self._brightened(scaled, picture), least_score)
        boxes = ((found.boxes - np.tile(content[:2], 2)) / np.tile(sizes(content), 2)).clip(0, 1)
        return Detections(boxes, found.scores)[sizes(boxes).min(1) > 0]

    def class_of(self, picture: Picture, box: Floats) -> str | None:
        """Which of its `classes` the vessel in this box is, if it is sure."""
        scaled, content = RESIZE_METHODS[self._processing.resize](picture, self._fine_side)
        (boxes,), (scores,), (by_class,) = self._graph(self._brightened(scaled, picture)[None])
        in_pixels = box * np.tile(sizes(content), 2) + np.tile(content[:2], 2)
        own = scores * (overlap(in_pixels[None], boxes)[0] >= SAME_VESSEL_OVERLAP)
        votes = by_class[:, own.argmax()]
        is_sure = own.max() >= self.scores.confident_score and votes.max() >= SURE_CLASS * votes.sum()
        return self.classes[votes.argmax()] if is_sure else None

    def _merged(self, picture: Picture, fine: Detections, hulls: CoarseHulls, least_score: float) -> Detections:
        if self._coarse_passes:
            fine = agreed_by_coarse_pass(fine, hulls.large, self._coarse_passes[0].smallest + AGREEMENT_MARGIN)
        sure = hulls.near[hulls.near.scores >= self.scores.moving_score]
        found = with_near_hulls(without_groups(fine[fine.scores >= least_score], sure), sure, self.scores.moving_score)
        found = with_large_hulls(found, without_groups(hulls.large, sure), self.scores.confident_score)
        return without_phantoms(picture, found, found, self.scores)

    def _has_large(self, rois: Floats) -> bool:
        """Whether they may hold a hull that only a coarse pass finds whole."""
        return any(sizes(joined(rois)).max() > one.smallest for one in self._coarse_passes)

    def _lacks_near_hull(self, found: Detections, tracked: Floats) -> bool:
        """Whether a track has no good box, and is large enough for a coarse pass to find it."""
        good = found.boxes[found.scores >= self.scores.moving_score]
        missed = tracked[overlap(tracked, good).max(1, initial=0) < SAME_VESSEL_OVERLAP]
        return any(one.side * sizes(missed).max(initial=0) >= NEAR_PX for one in self._coarse_passes)

    def _brightened(self, scaled: Picture, frame: Picture) -> Picture:
        """The gain is that of the whole frame, so that a dark hull by day stays as it is."""
        gain = min(self._processing.least_brightness / (frame[::32, ::32].mean() + 1), MOST_GAIN)
        return np.asarray(cv2.convertScaleAbs(scaled, alpha=gain)) if gain > 1 else scaled

    def _coarse_hulls(self, picture: Picture, least_score: float) -> CoarseHulls:
        large = near = NOTHING
        for coarse in self._coarse_passes:
            found = self.run_pass(picture, coarse.side, least_score)
            size = sizes(found.boxes).max(1)
            large += found[size >= coarse.smallest]
            near += found[(size < coarse.smallest) & (size * coarse.side >= NEAR_PX)]
        return CoarseHulls(large, near)

    def _in_regions(
        self, picture: Picture, rois: Floats, tracked: Floats, least_score: float, may_widen: bool = True
    ) -> Detections | None:
        """None if a full-frame pass is needed: the regions are too many or too large, or keep cutting a vessel off."""
        frame_px = scaled_size(self._fine_side, picture.shape[1], picture.shape[0])
        regions = regions_around(rois, tracked, frame_px)
        if regions is None:
            return None
        found = NOTHING
        for region, input_px in regions:
            left, top, right, bottom = (region * np.tile(picture.shape[1::-1], 2)).round().astype(int)
            part = picture[top : max(bottom, top + 1), left : max(right, left + 1)]
            in_pixels = self._infer(self._brightened(shrunk(part, *input_px), picture), least_score)
            is_inner_side = (region > 1e-6) & (region < 1 - 1e-6)  # not also a side of the frame
            cut_sides = (np.abs(in_pixels.boxes - (0, 0, *input_px)) < REGION_MARGIN_PX) & is_inner_side
            cut_off = cut_sides.any(1)
            boxes = in_pixels.boxes * np.tile(sizes(region) / input_px, 2) + np.tile(region[:2], 2)
            in_frame = Detections(boxes.clip(0, 1), in_pixels.scores)
            wanted = touching(in_frame.boxes, rois).any(1)
            if (is_part := wanted & cut_off & (in_frame.scores >= self.scores.confident_score)).any():
                wider = np.vstack([rois, (in_frame.boxes + cut_sides * WIDENING)[is_part].clip(0, 1)])
                if not may_widen or self._has_large(wider):
                    return None
                return self._in_regions(picture, wider, tracked, least_score, may_widen=False)
            found += in_frame[wanted & ~cut_off]
        return non_max_suppression(found.best_first()) if len(regions) > 1 else found

    def _infer(self, scaled: Picture, least_score: float) -> Detections:
        """Run the graph and decode its output. The boxes are in pixels of `scaled`."""
        processing = self._processing
        (boxes,), (scores,), *_ = self._graph(scaled[None])
        best = np.flatnonzero(scores >= least_score)
        best = best[np.argsort(-scores[best], kind="stable")[:MOST_CANDIDATES]]
        boxes = boxes[best]
        if processing.clip_boxes:
            boxes = boxes.clip(0, np.tile(scaled.shape[1::-1], 2))
        found = non_max_suppression(Detections(boxes, scores[best]), processing.nms_overlap, processing.box_voting)
        return found[sizes(found.boxes).min(1) > 0] if processing.clip_boxes else found
