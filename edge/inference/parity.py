"""A graph can load cleanly and still be wrong, so each is held against the full-precision one on the CPU."""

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

JUDGED_CELLS = 8  # the best of each picture
TOLERANCE: dict[BackendGraph, dict[Precision, float]] = {
    "detector": {"fp32": 0.01, "fp16": 0.02, "int8": 0.12},
    "crop": {"fp32": 0.01, "fp16": 0.03, "int8": 0.25},
}


def probes(name: BackendGraph, width: int, height: int) -> list[Picture]:
    """Drawn ships, as the graph takes them: in the frame, or cut out."""
    return [resized(frame if name == "detector" else ship, width, height) for frame, ship in stills()]


def check_agreement(
    name: BackendGraph, precision: Precision, exact: Graph, tried: Graph, pictures: Iterable[Picture], remedy: str
) -> float:
    """Returns the mean error, if it is within what the precision allows."""
    measure = _box_error if name == "detector" else _relative_error
    error = float(np.mean([measure(exact(one[None]), tried(one[None])) for one in pictures]))
    if not error <= (allowed := TOLERANCE[name][precision]):  # so that NaN fails too
        cause = f"The {name} graph in {precision} differs from the exact one by {error:.2g}, and {allowed:g} is allowed"
        raise HullprintError(cause, remedy)
    return error


def _box_error(exact: Tensors, tried: Tensors) -> float:
    """The larger of how far the best scores differ, and of how little their boxes overlap."""
    ((boxes,), (scores,)), ((tried_boxes,), (tried_scores,)) = exact, tried
    if boxes.shape != tried_boxes.shape or not (np.isfinite(tried_boxes).all() and np.isfinite(tried_scores).all()):
        return np.inf
    best = np.argsort(-np.maximum(scores, tried_scores))[:JUDGED_CELLS]
    fit = overlap(boxes[best], tried_boxes[best]).diagonal()
    return float(max(np.abs(scores - tried_scores)[best].mean(), 1 - fit.mean()))


def _relative_error(exact: Tensors, tried: Tensors) -> float:
    pairs = zip(exact, tried, strict=True)
    errors = [np.linalg.norm(a - b) / (np.linalg.norm(a) + 1e-9) if a.shape == b.shape else np.inf for a, b in pairs]
    return float(np.max(errors))
