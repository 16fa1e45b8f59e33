"""Converts graphs to compute in 16 bits, for GPUs. Their inputs and outputs keep their types."""

from copy import deepcopy

import onnx
from onnxruntime.transformers import float16
from onnxruntime.transformers.onnx_model import OnnxModel

from export.onnx_graph import last_layers

# These stay in 32 bits. In 16, sums of squares and exponentials overflow, and a small divisor becomes zero.
FP32_OPERATORS = [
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

# The inputs of each operator that decide the size of its output.
SIZE_INPUTS = {
    "ConstantOfShape": slice(0, 1),
    "Expand": slice(1, 2),
    "Pad": slice(1, 2),
    "Range": slice(0, 3),
    "Reshape": slice(1, 2),
    "Resize": slice(2, 4),
    "Slice": slice(1, 5),
    "Split": slice(1, 2),
    "Tile": slice(1, 2),
    "TopK": slice(1, 2),
}


def in_fp16(model: onnx.ModelProto, keep_last_layers: bool) -> onnx.ModelProto:
    halved = float16.convert_float_to_float16(
        deepcopy(model),
        keep_io_types=True,
        op_block_list=float16.DEFAULT_OP_BLOCK_LIST + FP32_OPERATORS,
        node_block_list=_size_nodes(model.graph) + (last_layers(model.graph) if keep_last_layers else []),
    )
    OnnxModel(halved).topological_sort(is_deterministic=True)  # the converter appends its casts out of order
    _remove_round_trips(halved.graph)
    return onnx.ModelProto.FromString(halved.SerializeToString())


def _size_nodes(graph: onnx.GraphProto) -> list[str]:
    """The nodes that compute a tensor's size from constants and other sizes.

    TensorRT calls their outputs shape tensors, which may not be float16. Nor can 16 bits hold every size above 2048.
    """
    from_pictures = {one.name for one in graph.input if one.type.tensor_type.elem_type == onnx.TensorProto.UINT8}
    for node in graph.node:
        if node.op_type != "Shape" and from_pictures.intersection(node.input):
            from_pictures.update(node.output)
    sizes: set[str] = set()
    names = []
    for node in reversed(graph.node):
        if node.op_type in SIZE_INPUTS:
            sizes.update(set(node.input[SIZE_INPUTS[node.op_type]]) - from_pictures)
        if node.op_type != "Shape" and sizes.intersection(node.output):
            sizes.update(node.input)
            names.append(node.name)
    return names


def _remove_round_trips(graph: onnx.GraphProto) -> None:
    """The converter casts to 16 bits and back between two nodes that both stay in 32. Connect them directly."""
    in_fp32 = {one.name for one in graph.value_info if one.type.tensor_type.elem_type == onnx.TensorProto.FLOAT}
    before_narrowing: dict[str, str] = {}
    replacements: dict[str, str] = {}
    for node in graph.node:
        node.input[:] = [replacements.get(name, name) for name in node.input]
        if _casts_to(node, onnx.TensorProto.FLOAT16) and node.input[0] in in_fp32:
            before_narrowing[node.output[0]] = node.input[0]
        elif _casts_to(node, onnx.TensorProto.FLOAT) and node.input[0] in before_narrowing:
            node.input[0] = before_narrowing[node.input[0]]  # this cast is kept only if it names a graph's output
            replacements[node.output[0]] = node.input[0]
    used = {one.name for one in graph.output}
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Cast" and node.output[0] not in used:
            del graph.node[index]
        else:
            used.update(node.input)


def _casts_to(node: onnx.NodeProto, element_type: int) -> bool:
    return node.op_type == "Cast" and onnx.helper.get_node_attr_value(node, "to") == element_type
