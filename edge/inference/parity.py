"""Compares a graph with the full-precision one on the CPU. A graph can load without error and still be wrong."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from edge.core.boxes import overlap
from edge.core.errors import HullprintError
from edge.core.pictures import Picture
from edge.core.scaling import resized
from edge.core.settings import Precision
from edge.inference.backends.interface import Graph, Tensors
from edge.synthetic.harbour import stills

BackendGraph = Literal["detector", "crop"]  # the graphs that a back end runs, and that come in several precisions

COMPARED_BOXES = 8  # for each picture, those with the highest scores
TOLERANCE: dict[BackendGraph, dict[Precision, float]] = {
    "detector": {"fp32": 0.01, "fp16": 0.02, "int8": 0.12},
    "crop": {"fp32": 0.01, "fp16": 0.03, "int8": 0.25},
}


def probes(name: BackendGraph, width: int, height: int) -> list[Picture]:
    """Test pictures of drawn ships: whole frames for the detector, and crops for the crop graph."""
    return [resized(frame if name == "detector" else ship, width, height) for frame, ship in stills()]


def check_agreement(
    name: BackendGraph, precision: Precision, exact: Graph, tried: Graph, pictures: Iterable[Picture], remedy: str
) -> float:
    """Return the mean error. Raise if it is more than the precision allows."""
    measure = _box_error if name == "detector" else _relative_error
    error = float(np.mean([measure(exact(one[None]), tried(one[None])) for one in pictures]))
    if not error <= (allowed := TOLERANCE[name][precision]):  # so that NaN fails too
        cause = f"The {name} graph in {precision} differs from the exact one by {error:.2g}, and {allowed:g} is allowed"
        raise HullprintError(cause, remedy)
    return error


def _box_error(exact: Tensors, tried: Tensors) -> float:
    """For the best boxes: the mean difference in score, or one minus the mean overlap, whichever is larger."""
    (boxes,), (scores,), *_ = exact
    (tried_boxes,), (tried_scores,), *_ = tried
    if boxes.shape != tried_boxes.shape or not (np.isfinite(tried_boxes).all() and np.isfinite(tried_scores).all()):
        return np.inf
    best = np.argsort(-np.maximum(scores, tried_scores))[:COMPARED_BOXES]
    overlaps = overlap(boxes[best], tried_boxes[best]).diagonal()
    return float(max(np.abs(scores - tried_scores)[best].mean(), 1 - overlaps.mean()))


def _relative_error(exact: Tensors, tried: Tensors) -> float:
    pairs = zip(exact, tried, strict=True)
    errors = [np.linalg.norm(a - b) / (np.linalg.norm(a) + 1e-9) if a.shape == b.shape else np.inf for a, b in pairs]
    return float(np.max(errors))
