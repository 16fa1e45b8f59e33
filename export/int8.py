"""Graphs in 8 bits, as quantise and dequantise nodes around weights that stay as they are.

Weights use 7 of the bits, or sums would overflow on processors without VNNI.
"""

import logging
from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime import quantization

from edge.core.pictures import Floats, Picture
from edge.inference.backends.onnx_runtime import Session
from edge.inference.bundle import TrunkManifest, with_trunk
from export.onnx_graph import last_layers

log = logging.getLogger(__name__)

LARGEST_INPUT, LARGEST_WEIGHT = 127, 63
SMALLEST_LAYER = 100_000  # weights
SENSITIVE = 0.06  # a layer whose own output would be further off than this share stays in full precision
KEPT_ROWS = 24  # of each picture's tokens, to judge a layer by


class _Samples:
    """What onnxruntime's calibration reads from."""

    def __init__(self, pictures: Iterable[Picture]) -> None:
        self._pictures = iter(pictures)

    def get_next(self) -> dict[str, Picture] | None:
        return next(({"pictures": picture[None]} for picture in self._pictures), None)


def convolutions_in_int8(model: onnx.ModelProto, pictures: Iterable[Picture]) -> onnx.ModelProto:
    logging.getLogger().addFilter(lambda record: "pre-processing" not in str(record.msg))  # the tracer has done it
    with TemporaryDirectory() as folder:
        quantization.quantize_static(
            deepcopy(model),
            result := Path(folder, "int8.onnx"),
            _Samples(pictures),
            op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool", "Resize"],
            nodes_to_exclude=last_layers(model.graph),  # a box's edge needs more than 256 places
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"AddQDQPairToWeight": True, "QuantizeBias": False},
        )
        return onnx.load(result)


def linear_layers_in_int8(model: onnx.ModelProto, trunk: TrunkManifest | None, crops: list[Picture]) -> onnx.ModelProto:
    """A few of a transformer's channels are far louder than the rest, and would use up the whole range.

    Half of their loudness is moved into the weights first (SmoothQuant: Xiao and others, 2023).
    """
    model, filled = deepcopy(model), onnx.load_from_string(with_trunk(deepcopy(model), trunk))
    large = {one.name: one for one in filled.graph.initializer if np.prod(one.dims) >= SMALLEST_LAYER}
    turned = {node.output[0]: node.input[0] for node in model.graph.node if node.op_type == "Transpose"}
    layers = [node for node in model.graph.node if node.op_type == "MatMul" and turned.get(node.input[1]) in large]
    rewritten: dict[str, list[onnx.NodeProto]] = {}
    for layer, (loudest, rows) in zip(layers, _inputs_of(layers, filled, crops), strict=True):
        weights = numpy_helper.to_array(large[turned[layer.input[1]]]).T
        quieter = np.sqrt((np.abs(weights).max(1) + 1e-6) / (loudest + 1e-6))
        input_step = (loudest * quieter).max() / LARGEST_INPUT + 1e-12
        weight_steps = np.abs(weights / quieter[:, None]).max(0) / LARGEST_WEIGHT + 1e-12
        rough = _rounded(rows * quieter, input_step) @ _rounded(weights / quieter[:, None], weight_steps)
        if np.linalg.norm(rough - rows @ weights) <= SENSITIVE * np.linalg.norm(rows @ weights):
            sides = (quieter, input_step), (1 / quieter[:, None], weight_steps)
            rewritten[layer.name] = [node for n, side in enumerate(sides) for node in _pair(model, layer, n, *side)]
    log.info("%d of the crop graph's %d large layers run in 8 bits", len(rewritten), len(layers))
    nodes = [one for node in model.graph.node for one in (*rewritten.get(node.name, ()), deepcopy(node))]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return model


def _inputs_of(
    layers: list[onnx.NodeProto], filled: onnx.ModelProto, crops: list[Picture]
) -> list[tuple[Floats, Floats]]:
    """For each layer, the largest value of each channel, and a sample of rows."""
    if not layers:
        return []
    filled.graph.ClearField("output")
    filled.graph.output.extend(helper.make_empty_tensor_value_info(layer.input[0]) for layer in layers)
    session, rng = Session(filled.SerializeToString()), np.random.default_rng(0)
    each_crop = ([one.reshape(-1, one.shape[-1]) for one in session(crop[None])] for crop in crops)
    kept = [[(np.abs(rows).max(0), rng.permutation(rows)[:KEPT_ROWS].copy()) for rows in one] for one in each_crop]
    return [
        (np.max([loudest for loudest, _ in layer], 0), np.vstack([rows for _, rows in layer]))
        for layer in zip(*kept, strict=True)
    ]


def _rounded(values: Floats, step: Floats) -> Floats:
    return np.asarray((values / step).round() * step)


def _pair(
    model: onnx.ModelProto, layer: onnx.NodeProto, side: int, factor: Floats, step: Floats
) -> list[onnx.NodeProto]:
    """The nodes that scale, quantise and dequantise one input of a layer, which then reads from them."""
    name, given = f"{layer.name}.{side}", layer.input[side]
    zero = np.zeros_like(step, np.int8) if side else np.uint8(128)
    constants = {"factor": np.float32(factor), "step": np.float32(step), "zero": zero}
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(one), f"{name}.{key}") for key, one in constants.items()
    )
    layer.input[side], grid = f"{name}.rough", [f"{name}.step", f"{name}.zero"]
    return [
        helper.make_node("Mul", [given, f"{name}.factor"], [f"{name}.smooth"]),
        helper.make_node("QuantizeLinear", [f"{name}.smooth", *grid], [f"{name}.int8"], axis=1),
        helper.make_node("DequantizeLinear", [f"{name}.int8", *grid], [f"{name}.rough"], axis=1),
    ]
