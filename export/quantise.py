"""The detector in 8 bits, calibrated on real frames and checked on others."""

import logging
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnxruntime import quantization

from edge.detect.boxes import overlap
from edge.detect.detector import scaled_to
from edge.errors import HullprintError
from edge.models.bundle import Look
from edge.models.runtime import Graph
from edge.pictures import Picture, read_picture
from trainer.data.backdrops import Backdrops

log = logging.getLogger(__name__)

MOST_FRAMES = 64  # half to calibrate on, half to check
JUDGED_CELLS = 8  # the best of each frame
SCORE_TOLERANCE = 0.05  # on average
LEAST_OVERLAP = 0.85


class _Samples:
    """What onnxruntime's calibration reads from."""

    def __init__(self, pictures: Iterator[Picture]) -> None:
        self._pictures = pictures

    def get_next(self) -> dict[str, Picture] | None:
        return next(({"pictures": picture[None]} for picture in self._pictures), None)


def quantised(exact: bytes, looks: list[Look], frames: Path) -> bytes:
    paths = Backdrops.from_folder(frames).frames
    if len(paths) < 2:
        raise HullprintError(f"{frames} holds one frame", "Give at least one to calibrate on and one to check with.")
    chosen = [paths[number] for number in np.random.default_rng(0).permutation(len(paths))[:MOST_FRAMES]]
    calibrating, checking = (
        (scaled_to(look.side, picture) for picture in map(read_picture, chosen[half::2]) for look in looks)
        for half in (0, 1)
    )
    with TemporaryDirectory() as folder:
        given, folded, result = (Path(folder, f"{name}.onnx") for name in ("given", "folded", "result"))
        given.write_bytes(exact)
        quantization.quant_pre_process(given, folded, skip_symbolic_shape=True)
        quantization.quantize_static(
            folded,
            result,
            _Samples(calibrating),
            op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool", "Resize"],
            nodes_to_exclude=_last_layers(onnx.load(folded).graph),
            per_channel=True,
            reduce_range=True,  # or sums overflow on processors without VNNI
            activation_type=quantization.QuantType.QUInt8,
        )
        _check(Graph(exact), Graph(result.read_bytes()), checking)
        return result.read_bytes()


def _last_layers(graph: onnx.GraphProto) -> list[str]:
    """The last convolutions and what follows them. A box's edge needs more than 256 places."""
    feeds_a_convolution: set[str] = set()
    for node in reversed(graph.node):
        if node.op_type == "Conv" or feeds_a_convolution.intersection(node.output):
            feeds_a_convolution.update(node.input)
    return [node.name for node in graph.node if not feeds_a_convolution.intersection(node.output)]


def _check(exact: Graph, rough: Graph, pictures: Iterator[Picture]) -> None:
    errors, overlaps = [], []
    for picture in pictures:
        ((boxes,), (scores,)), ((rough_boxes,), (rough_scores,)) = (
            one(pictures=picture[None]) for one in (exact, rough)
        )
        best = np.argsort(-np.maximum(scores, rough_scores))[:JUDGED_CELLS]
        errors.append(np.abs(scores - rough_scores)[best])
        overlaps.append(overlap(boxes[best], rough_boxes[best]).diagonal())
    error, agreement = float(np.mean(errors)), float(np.mean(overlaps))
    found = f"scores differ by {error:.3f} and boxes overlap by {agreement:.2f}"
    if not (error <= SCORE_TOLERANCE and agreement >= LEAST_OVERLAP):
        raise HullprintError(f"In 8 bits the detector's {found}", "No bundle was written. Leave out --int8.")
    log.info("In 8 bits the detector's %s", found)
