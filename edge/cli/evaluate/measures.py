"""The field's standard measures of detection, retrieval and tracking."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from edge.cli.evaluate.labels import NamedBox
from edge.cli.evaluate.passages import Figures, ratio
from edge.core.boxes import Detections, overlap, sizes
from edge.core.pictures import Floats

HIT = 0.5  # the IoU from which a box matches a label
NARROWEST = 0.025  # as a share of the frame's width; narrower vessels are neither hits nor misses


def detection_figures(pictures: Iterable[tuple[Detections, Floats]]) -> Figures:
    """Average precision, from each picture's detections (best first) and labels."""
    judged = []
    vessels = 0
    for found, labels in pictures:
        counts = sizes(labels)[:, 0] >= NARROWEST
        ious = overlap(found.boxes, labels)
        vessels += int(counts.sum())
        for iou, score, (width, _) in zip(ious, found.scores, sizes(found.boxes), strict=True):
            if iou.max(initial=0) >= HIT:
                label = iou.argmax()
                ious[:, label] = 0
                judged += [(score, 1)] * int(counts[label])
            elif width >= NARROWEST:
                judged.append((score, 0))
    hits = np.array([hit for _, hit in sorted(judged, key=lambda one: -one[0])], bool)
    precision = hits.cumsum() / (1 + np.arange(len(hits)))
    return {"vessels": vessels, "ap50": ratio(np.maximum.accumulate(precision[::-1])[hits[::-1]].sum(), vessels)}


def retrieval_figures(similarity: Floats, vessels: Sequence[str]) -> Figures:
    """Rank-1 and mAP, with each photograph as a query against the rest. On equal scores, the wrong one ranks first."""
    names = np.array(vessels)
    ranks = []
    for query, scores in enumerate(similarity):
        same = np.delete(names == names[query], query)
        if same.any():
            ranks.append(1 + np.flatnonzero(same[np.lexsort((same, -np.delete(scores, query)))]))
    precision = sum(np.mean((1 + np.arange(len(one))) / one) for one in ranks)
    first = sum(one[0] == 1 for one in ranks)
    return {"queries": len(ranks), "rank1": ratio(first, len(ranks)), "map": ratio(float(precision), len(ranks))}


def idf1(cameras: Iterable[tuple[list[NamedBox], list[NamedBox]]]) -> float | None:
    """IDF1 from each camera's labels and tracks: the share of boxes that agree, with one track for each vessel."""
    agreed = 0
    boxes = 0
    for labels, tracks in cameras:
        boxes += len(labels) + len(tracks)
        in_frame = defaultdict(list)
        for named_box in tracks:
            in_frame[named_box.frame].append(named_box)
        together = Counter(
            (label.name, named_box.name)
            for label in labels
            for named_box in in_frame[label.frame]
            if overlap(label.box[None], named_box.box[None])[0, 0] >= HIT
        )
        if together:
            rows, columns = (np.unique(side, return_inverse=True)[1] for side in zip(*together, strict=True))
            frames = np.zeros((rows.max() + 1, columns.max() + 1), int)
            frames[rows, columns] = list(together.values())
            agreed += int(frames[linear_sum_assignment(frames, maximize=True)].sum())
    return ratio(2 * agreed, boxes)
