"""Quantises graphs to 8 bits by adding quantise and dequantise nodes. The stored weights do not change.

Weights use only 7 bits, because sums would otherwise overflow on processors without VNNI instructions.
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
from edge.inference.bundle import with_trunk
from edge.inference.manifest import TrunkManifest
from export.onnx_graph import last_layers

log = logging.getLogger(__name__)

LARGEST_INPUT = 127
LARGEST_WEIGHT = 63
SMALLEST_LAYER = 100_000  # layers with fewer weights are not quantised
MAX_LAYER_ERROR = 0.06  # a layer with a larger relative error stays in full precision
KEPT_ROWS = 24  # tokens kept from each picture, to measure a layer's error


class _CalibrationReader:
    """Feeds pictures to onnxruntime's calibration."""

    def __init__(self, pictures: Iterable[Picture]) -> None:
        self._pictures = iter(pictures)

    def get_next(self) -> dict[str, Picture] | None:
        return next(({"pictures": picture[None]} for picture in self._pictures), None)


def convolutions_in_int8(model: onnx.ModelProto, pictures: Iterable[Picture]) -> onnx.ModelProto:
    # Hide onnxruntime's advice to pre-process the graph. The tracer has already done that.
    logging.getLogger().addFilter(lambda record: "pre-processing" not in str(record.msg))
    with TemporaryDirectory() as folder:
        result = Path(folder, "int8.onnx")
        quantization.quantize_static(
            deepcopy(model),
            result,
            _CalibrationReader(pictures),
            op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool", "Resize"],
            nodes_to_exclude=last_layers(model.graph),  # box coordinates need more than 256 levels
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"AddQDQPairToWeight": True, "QuantizeBias": False},
        )
        return onnx.load(result)


def linear_layers_in_int8(model: onnx.ModelProto, trunk: TrunkManifest | None, crops: list[Picture]) -> onnx.ModelProto:
    """Quantise the large linear layers with SmoothQuant (Xiao and others, 2023).

    A few of a transformer's channels have far larger values than the rest, and would use up the whole 8-bit range. So
    each input channel is scaled down first, and its weights are scaled up to match.
    """
    model = deepcopy(model)
    with_weights = onnx.load_from_string(with_trunk(deepcopy(model), trunk))
    layers = _large_layers(model, with_weights)
    layer_weights = _computing([layer.input[1] for layer in layers], with_weights)(crops[0][None]) if layers else []
    rewritten: dict[str, list[onnx.NodeProto]] = {}
    for layer, weights, (peaks, rows) in zip(
        layers, layer_weights, _inputs_of(layers, with_weights, crops), strict=True
    ):
        smoothing = np.sqrt((np.abs(weights).max(1) + 1e-6) / (peaks + 1e-6))
        input_step = (peaks * smoothing).max() / LARGEST_INPUT + 1e-12
        weight_steps = np.abs(weights / smoothing[:, None]).max(0) / LARGEST_WEIGHT + 1e-12
        quantised = _rounded(rows * smoothing, input_step) @ _rounded(weights / smoothing[:, None], weight_steps)
        if np.linalg.norm(quantised - rows @ weights) <= MAX_LAYER_ERROR * np.linalg.norm(rows @ weights):
            sides = (smoothing, input_step), (1 / smoothing[:, None], weight_steps)
            rewritten[layer.name] = [
                node for n, side in enumerate(sides) for node in _quantise_input(model, layer, n, *side)
            ]
    log.info("%d of the crop graph's %d large layers run in 8 bits", len(rewritten), len(layers))
    nodes = [one for node in model.graph.node for one in (*rewritten.get(node.name, ()), deepcopy(node))]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return model


def _large_layers(model: onnx.ModelProto, with_weights: onnx.ModelProto) -> list[onnx.NodeProto]:
    """The products with a large weight, which may have an adapter added to it."""
    large = {one.name for one in with_weights.graph.initializer if np.prod(one.dims) >= SMALLEST_LAYER}
    for step in ("Add", "Transpose"):
        large |= {node.output[0] for node in model.graph.node if node.op_type == step and node.input[0] in large}
    transposed = {node.output[0] for node in model.graph.node if node.op_type == "Transpose"} & large
    return [node for node in model.graph.node if node.op_type == "MatMul" and node.input[1] in transposed]


def _computing(tensors: list[str], with_weights: onnx.ModelProto) -> Session:
    """A session whose outputs are these tensors from inside the graph."""
    with_weights.graph.ClearField("output")
    with_weights.graph.output.extend(map(helper.make_empty_tensor_value_info, tensors))
    return Session(with_weights.SerializeToString())


def _inputs_of(
    layers: list[onnx.NodeProto], with_weights: onnx.ModelProto, crops: list[Picture]
) -> list[tuple[Floats, Floats]]:
    """For each layer's input: the largest magnitude of each channel, and a sample of rows."""
    if not layers:
        return []
    session = _computing([layer.input[0] for layer in layers], with_weights)
    rng = np.random.default_rng(0)
    each_crop = ([one.reshape(-1, one.shape[-1]) for one in session(crop[None])] for crop in crops)
    kept = [[(np.abs(rows).max(0), rng.permutation(rows)[:KEPT_ROWS].copy()) for rows in one] for one in each_crop]
    return [
        (np.max([peaks for peaks, _ in layer], 0), np.vstack([rows for _, rows in layer]))
        for layer in zip(*kept, strict=True)
    ]


def _rounded(values: Floats, step: Floats) -> Floats:
    return np.asarray((values / step).round() * step)


def _quantise_input(
    model: onnx.ModelProto, layer: onnx.NodeProto, side: int, factor: Floats, step: Floats
) -> list[onnx.NodeProto]:
    """Return nodes that scale, quantise and dequantise one input of a layer, and connect the layer to them."""
    name = f"{layer.name}.{side}"
    given = layer.input[side]
    zero = np.zeros_like(step, np.int8) if side else np.uint8(128)
    constants = {"factor": np.float32(factor), "step": np.float32(step), "zero": zero}
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(one), f"{name}.{key}") for key, one in constants.items()
    )
    layer.input[side] = f"{name}.rough"
    grid = [f"{name}.step", f"{name}.zero"]
    return [
        helper.make_node("Mul", [given, f"{name}.factor"], [f"{name}.smooth"]),
        helper.make_node("QuantizeLinear", [f"{name}.smooth", *grid], [f"{name}.int8"], axis=1),
        helper.make_node("DequantizeLinear", [f"{name}.int8", *grid], [f"{name}.rough"], axis=1),
    ]
