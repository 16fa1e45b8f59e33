"""Traces a PyTorch function to an ONNX graph, and edits the graph's weights."""

import io
import warnings
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from trainer.networks.onnx_names import WEIGHT_PREFIX

OPSET = 18
EXACT = (".step", ".factor", "_scale")  # name endings of an 8-bit graph's scales, which must stay in 32 bits
SMALLEST_HALVED = 1024  # smaller tensors stay in 32 bits, since halving them saves little


class _Method(nn.Module):
    def __init__(self, network: nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.network = network
        self.function = function

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


def trace(
    network: nn.Module,
    function: Callable[..., Any],
    inputs: dict[str, Tensor],
    outputs: list[str],
    free_axes: dict[int, str],
    fold: bool = False,
) -> onnx.ModelProto:
    """Without `fold`, every weight keeps its name and its values, and the runtime folds constants on loading."""
    stored = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            _Method(network, function).eval(),
            tuple(inputs.values()),
            stored,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=dict.fromkeys(inputs, free_axes),
            opset_version=OPSET,
            do_constant_folding=fold,
            dynamo=False,
        )
    return onnx.load_from_string(stored.getvalue())


def leave_out(model: onnx.ModelProto, weights: Collection[str]) -> list[str]:
    """Turn these weights into graph inputs, which the daemon fills in. Returns the names that the graph uses."""
    found = [tensor for tensor in model.graph.initializer if tensor.name.removeprefix(WEIGHT_PREFIX) in weights]
    for tensor in found:
        model.graph.input.append(onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
    names = [tensor.name for tensor in found]
    for index in reversed([n for n, tensor in enumerate(model.graph.initializer) if tensor.name in names]):
        del model.graph.initializer[index]
    return names


def store_halved(model: onnx.ModelProto) -> None:
    """Store the weights in 16 bits. They are cast back on loading, so the graph still computes in 32 bits."""
    for tensor in model.graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.size >= SMALLEST_HALVED and not tensor.name.endswith(EXACT):
            name = tensor.name
            halved = f"{tensor.name}.half"
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), halved))
            model.graph.node.insert(0, onnx.helper.make_node("Cast", [halved], [name], to=onnx.TensorProto.FLOAT))


def round_to_half(model: onnx.ModelProto) -> None:
    """Round the weights to 16-bit values, so that all precisions of a graph can share the same stored bytes."""
    for tensor in model.graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.size >= SMALLEST_HALVED:
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16).astype(np.float32), tensor.name))


def last_layers(graph: onnx.GraphProto) -> list[str]:
    """The names of the nodes that feed no further convolution: the last convolutions and all that follows them."""
    feeds_a_convolution: set[str] = set()
    for node in reversed(graph.node):
        if node.op_type == "Conv" or feeds_a_convolution.intersection(node.output):
            feeds_a_convolution.update(node.input)
    return [node.name for node in graph.node if not feeds_a_convolution.intersection(node.output)]
