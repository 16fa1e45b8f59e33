"""Reduces overlapping boxes to one box for each vessel."""

import numpy as np

from edge.core.boxes import Detections, inside, overlap, sizes

SAME_VESSEL_OVERLAP = 0.45  # between boxes from different inference passes
SAME_BOX_OVERLAP = 0.65
PART_SHARE = 0.7  # a box with more than this share inside a hull's box is a part of that hull


def non_max_suppression(
    candidates: Detections, most_overlap: float = SAME_VESSEL_OVERLAP, voting: bool = True
) -> Detections:
    """The candidates must be sorted best first.

    With `voting`, each box that is kept becomes the weighted mean of the nearly equal boxes, which makes it steadier.
    """
    remaining = np.ones(len(candidates), bool)
    boxes = []
    kept = []
    while remaining.any():
        index = int(remaining.argmax())
        overlaps = overlap(candidates.boxes[index, None], candidates.boxes)[0]
        votes = candidates.scores**2 * ((overlaps >= SAME_BOX_OVERLAP) & remaining & voting)
        total = votes.sum()
        boxes.append(votes @ candidates.boxes / total if total else candidates.boxes[index])
        kept.append(index)
        remaining &= overlaps <= most_overlap
        remaining[index] = False
    return Detections(np.reshape(boxes, (-1, 4)), candidates.scores[kept])


def merged(first: Detections, second: Detections) -> Detections:
    """The results of two inference passes, with one box for a vessel that both have found."""
    return non_max_suppression((first + second).best_first()) if len(second) else first


def agreed_by_coarse_pass(fine: Detections, hulls: Detections, least_size: float) -> Detections:
    """Give each very large box the mean of its score and of the score that it has at low resolution.

    At high resolution the detector cannot see from end to end of such a box, and takes dark or noisy water for a hull.
    """
    is_large = sizes(fine.boxes).max(1) >= least_size
    coarse = (hulls.scores * (overlap(fine.boxes, hulls.boxes) > SAME_VESSEL_OVERLAP)).max(1, initial=0)
    return Detections(fine.boxes, np.where(is_large, (fine.scores + coarse) / 2, fine.scores)).best_first()


def with_large_hulls(fine: Detections, hulls: Detections, confident_score: float) -> Detections:
    """Replace the parts of a large hull by the whole hull.

    At high resolution, the detector finds a hull that fills the frame as several parts. At low resolution, it finds
    one box. `fine` is the first result, and `hulls` is the second.
    """
    if not len(hulls):
        return fine
    confident = hulls.boxes[hulls.scores >= confident_score]
    is_part = (inside(fine.boxes, confident) > PART_SHARE) & (overlap(fine.boxes, confident) < SAME_BOX_OVERLAP)
    return merged(fine[~is_part.any(1)], hulls)


def with_near_hulls(fine: Detections, near: Detections, least_score: float) -> Detections:
    """Add the `near` hulls, from a low resolution, that have no box of this score in `fine`.

    At high resolution, a near hull among clutter gets many weak boxes. Where it gets a good one, that is more exact.
    """
    good = fine.boxes[fine.scores >= least_score]
    is_known = np.maximum(inside(near.boxes, good), inside(good, near.boxes).T) > PART_SHARE
    return merged(fine, near[~is_known.any(1)])


def without_groups(found: Detections, near: Detections) -> Detections:
    """Without the boxes around two separate hulls that both score higher, such as a pontoon with its boats."""
    holds = (inside(near.boxes, found.boxes).T > PART_SHARE) & (near.scores > found.scores[:, None])
    are_apart = inside(near.boxes, near.boxes) < 1 - PART_SHARE
    return found[~((holds @ (are_apart & are_apart.T)) & holds).any(1)]
