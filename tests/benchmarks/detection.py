"""Prints the detector's figures in docs/quality.md: `python -m tests.benchmarks.detection [BUNDLE]`."""

import json
import sys
import time
from collections import defaultdict
from statistics import mean

import numpy as np

from edge.app.models import Models
from edge.core.pictures import read_picture
from edge.core.settings import Site
from tests.benchmarks.footage import DATA, shared_tool
from tests.benchmarks.quality import scored
from tests.benchmarks.tables import table

LEAST_SCORE = 0.02


def labelled_boxes(frame):
    rows = (DATA / f"detect/labels/val/{frame.stem}.txt").read_text().splitlines()
    middles_and_sizes = np.array([row.split()[1:] for row in rows], float).reshape(-1, 4)
    middles, sizes = np.hsplit(middles_and_sizes, 2)
    return np.hstack([middles - sizes / 2, middles + sizes / 2])


def found_count(labels, found, least_score):
    score = shared_tool("score")
    boxes = found.boxes[found.scores >= least_score]
    wanted = [label for label in labels if label[2] - label[0] >= score.SMALLEST]
    return sum(any(score.iou(label, box) >= 0.5 for box in boxes) for label in wanted)


def main():
    """The labels stand in for the motion gate, since these frames are minutes apart."""
    detector = Models(Site(models=sys.argv[1] if sys.argv[1:] else None, backend="cpu", threads=1)).detector
    lines, counts, times_s = defaultdict(list), defaultdict(lambda: np.zeros(2, int)), []
    for frame in sorted((DATA / "detect/images/val").glob("*.jpg")):
        picture, labels = read_picture(frame), labelled_boxes(frame)
        began = time.process_time()
        whole = detector(picture, LEAST_SCORE)
        times_s.append(time.process_time() - began)
        in_regions = detector.around(picture, labels, labels[:0], LEAST_SCORE) if len(labels) else whole
        vessels = [{"box": box.tolist(), "score": float(p)} for box, p in zip(whole.boxes, whole.scores, strict=True)]
        for camera in (frame.stem.split("_")[1], "all"):
            lines[camera].append(json.dumps({"image": str(frame), "vessels": vessels}))
            counts[camera] += [found_count(labels, one, detector.scores.start_score) for one in (whole, in_regions)]
    rows = [[camera, *scored("boxes", "\n".join(lines[camera])).values(), *counts[camera]] for camera in sorted(lines)]
    table(["camera", "vessels", "`ap50`", "found in whole frames", "found in regions"], rows)
    print(f"{1000 * mean(times_s):.1f} ms of processor time for a whole frame")


if __name__ == "__main__":
    main()
