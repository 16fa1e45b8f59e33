"""Converts an 8-bit graph for TensorRT, which needs signed values centred on zero.

Bundles store unsigned values, because a CPU is faster with those.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def with_symmetric_ranges(stored: bytes) -> bytes:
    model = onnx.load_from_string(stored)
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    nodes = []
    ranges = {}
    for node in model.graph.node:
        quantising = node.op_type in ("QuantizeLinear", "DequantizeLinear") and len(node.input) == 3
        if quantising and constants[node.input[2]].data_type == onnx.TensorProto.UINT8:
            step, zero = (numpy_helper.to_array(constants[name]) for name in node.input[1:])
            if node.op_type == "QuantizeLinear" and zero == 0:  # a range that starts at zero also acts as a ReLU
                nodes.append(helper.make_node("Relu", [node.input[0]], [f"{node.output[0]}.positive"]))
                node.input[0] = nodes[-1].output[0]
            node.input[1] += ".signed"
            node.input[2] += ".signed"
            ranges[node.input[1]] = np.asarray(step * max(int(zero), 255 - int(zero)) / 127, np.float32)
            ranges[node.input[2]] = np.zeros((), np.int8)
        nodes.append(onnx.NodeProto.FromString(node.SerializeToString()))
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in ranges.items())
    return bytes(model.SerializeToString())
