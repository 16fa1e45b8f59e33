"""Graphs that compute in 16 bits, for GPUs. They take and give what the full-precision ones do."""

from copy import deepcopy

import onnx
from onnxruntime.transformers import float16
from onnxruntime.transformers.onnx_model import OnnxModel

from export.onnx_graph import last_layers

# Sums of squares and exponentials overflow in 16 bits, and a small divisor vanishes.
SENSITIVE = [
    "LayerNormalization",
    "Softmax",
    "Exp",
    "Pow",
    "Sqrt",
    "Clip",
    "Div",
    "ReduceL2",
    "ReduceSum",
    "ReduceMean",
]


def in_fp16(model: onnx.ModelProto, keep_last_layers: bool) -> onnx.ModelProto:
    halved = float16.convert_float_to_float16(
        deepcopy(model),
        keep_io_types=True,
        op_block_list=float16.DEFAULT_OP_BLOCK_LIST + SENSITIVE,
        node_block_list=last_layers(model.graph) if keep_last_layers else None,
    )
    OnnxModel(halved).topological_sort(is_deterministic=True)  # it adds its casts at the end
    return onnx.ModelProto.FromString(halved.SerializeToString())
