import numpy as np
import onnx
import pytest
import torch
from torch import nn
from torch.nn import functional

from edge.inference.backends.onnx_runtime import Session
from export.fp16 import in_fp16
from export.onnx_graph import trace


class Upsampler(nn.Module):
    def __init__(self, computed_size):
        super().__init__()
        self.first = nn.Conv2d(3, 2, 1)
        self.last = nn.Conv2d(2, 2, 1)
        self.computed_size = computed_size

    def forward(self, pictures):
        features = self.first(pictures.float().permute(0, 3, 1, 2) / 255)
        return self.last(functional.interpolate(features, scale_factor=2.0, recompute_scale_factor=self.computed_size))


def traced(network):
    pictures = torch.zeros(1, 4, 4, 3, dtype=torch.uint8)
    return trace(network, network.forward, {"pictures": pictures}, ["out"], {1: "height", 2: "width"}, fold=True)


def types_behind(model, names, stop_at=("Shape",)):
    """The element types of these tensors, and of all that they are computed from."""
    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    types = {one.name: one.type.tensor_type.elem_type for one in (*graph.value_info, *graph.output)}
    types |= {one.name: one.data_type for one in graph.initializer}
    wanted = set(names)
    for node in reversed(graph.node):
        if node.op_type not in stop_at and wanted.intersection(node.output):
            wanted.update(node.input)
    return {types[name] for name in wanted if name}


@pytest.mark.parametrize("keep_last_layers", [False, True])
@pytest.mark.parametrize("computed_size", [False, True])
def test_sizes_are_never_computed_in_16_bits(computed_size, keep_last_layers):
    exact = traced(Upsampler(computed_size))
    halved = in_fp16(exact, keep_last_layers)
    onnx.checker.check_model(halved, full_check=True)
    (resize,) = (node for node in halved.graph.node if node.op_type == "Resize")
    assert onnx.TensorProto.FLOAT in types_behind(halved, resize.input[1:])
    assert onnx.TensorProto.FLOAT16 not in types_behind(halved, resize.input[1:])
    assert onnx.TensorProto.FLOAT16 in types_behind(halved, resize.input[:1], stop_at=("Conv",))

    wide = np.random.default_rng(0).integers(256, size=(1, 2, 2049, 3), dtype=np.uint8)  # 16 bits cannot hold 2049
    expected, found = (Session(model.SerializeToString())(wide)[0] for model in (exact, halved))
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_values_are_not_rounded_between_two_steps_that_stay_in_32_bits():
    class Length(nn.Module):
        def forward(self, pictures):
            return pictures.float().pow(2).sum((1, 2)).sqrt()  # the sum is more than 16 bits can hold

    halved = in_fp16(traced(Length()), keep_last_layers=False)
    assert types_behind(halved, ["out"], stop_at=("Pow",)) == {onnx.TensorProto.FLOAT, onnx.TensorProto.INT64}
