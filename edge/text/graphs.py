"""Gives PP-OCR's graphs the interface of every other graph, so that they run on each back end."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edge.core.errors import HullprintError
from edge.text.model_files import REMEDY, TextModels

TOP_CLASSES = 24  # of the recogniser's 18,710, for each step along a line


def detector_graph(models: TextModels) -> bytes:
    """From RGB bytes to the probability [n, 1, height, width] that a pixel is in the middle of a line."""
    return _with_byte_input(models.detector).SerializeToString()


def recogniser_graph(models: TextModels) -> bytes:
    """From RGB bytes to the probabilities and the numbers [n, steps, TOP_CLASSES] of the likeliest classes."""
    model = _with_byte_input(models.recogniser)
    graph = model.graph
    output = graph.output.pop()
    sides = output.type.tensor_type.shape.dim
    if len(sides) != 3 or sides[2].dim_value not in (0, len(models.characters)):
        raise HullprintError(f"The text recogniser does not fit its {len(models.characters) - 2} characters", REMEDY)
    graph.initializer.append(numpy_helper.from_array(np.array([TOP_CLASSES], np.int64), "top_count"))
    graph.node.append(helper.make_node("TopK", [output.name, "top_count"], ["top_probabilities", "top_classes"]))
    for name, kind in (("top_probabilities", TensorProto.FLOAT), ("top_classes", TensorProto.INT64)):
        graph.output.append(helper.make_tensor_value_info(name, kind, ["n", "steps", TOP_CLASSES]))
    return model.SerializeToString()


def _with_byte_input(original: onnx.ModelProto) -> onnx.ModelProto:
    """PP-OCR takes BGR planes from -1 to 1.

    The detector's makers use ImageNet's mean and deviation instead, with which it misses more of the small numbers.
    """
    model = onnx.ModelProto()
    model.CopyFrom(original)
    graph = model.graph
    planes = graph.input.pop().name
    graph.input.append(helper.make_tensor_value_info("pictures", TensorProto.UINT8, ["n", "height", "width", 3]))
    constants = {"bgr_order": np.array([2, 1, 0]), "half_range": np.float32(127.5), "unit": np.float32(1)}
    graph.initializer.extend(numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items())
    nodes = [
        helper.make_node("Cast", ["pictures"], ["float_pictures"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["float_pictures"], ["rgb_planes"], perm=[0, 3, 1, 2]),
        helper.make_node("Gather", ["rgb_planes", "bgr_order"], ["bgr_planes"], axis=1),
        helper.make_node("Div", ["bgr_planes", "half_range"], ["scaled_planes"]),
        helper.make_node("Sub", ["scaled_planes", "unit"], [planes]),
    ]
    for index, node in enumerate(nodes):
        graph.node.insert(index, node)
    del graph.value_info[:]  # they name the sides of the old input
    return model
