"""Gives the ONNX file of an Ultralytics detector the inputs and outputs that `YoloDetector` gives a checkpoint."""

import ast
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, compose, helper, numpy_helper, version_converter

from edge.core.errors import HullprintError
from edge.core.scaling import LETTERBOX_GREY
from edge.inference.backends.onnx_runtime import Session
from export.onnx_graph import OPSET
from export.parity import TOLERANCE, pictures
from trainer.detector.yolo import NEAR_TIE, class_numbers

log = logging.getLogger(__name__)

REMEDY = "Give its .pt file, or what `yolo export format=onnx dynamic=True` makes of that."

ANY_SIZE = """
    planes = Identity (unit)
    offset = Constant <value = float {0.0}> ()
    scale = Constant <value = float {1.0}> ()
"""
# A picture is shrunk if it is larger than the file's only size, and centred. TensorRT wants sizes in whole numbers.
FIXED_SIZE = """
    fixed = Constant <value_ints = [{height}, {width}]> ()
    whole = Constant <value_int = 4096> ()
    two = Constant <value_int = 2> ()
    grey = Constant <value = float {{{grey}}}> ()
    no_pads = Constant <value_ints = [0, 0]> ()
    size = Shape <start = 2> (unit)
    outer = Shape <end = 2> (unit)
    room = Mul (fixed, whole)
    shares = Div (room, size)
    least_share = ReduceMin (shares)
    share = Min (least_share, whole)
    fitted_parts = Mul (size, share)
    fitted = Div (fitted_parts, whole)
    fitted_shape = Concat <axis = 0> (outer, fitted)
    shrunk = Resize <mode = "linear"> (unit, "", "", fitted_shape)
    spare = Sub (fixed, fitted)
    before = Div (spare, two)
    after = Sub (spare, before)
    pads = Concat <axis = 0> (no_pads, before, no_pads, after)
    planes = Pad (shrunk, pads, grey)
    xyxy = Constant <value_ints = [1, 0, 1, 0]> ()
    before_px = Cast <to = 1> (before)
    size_px = Cast <to = 1> (size)
    fitted_px = Cast <to = 1> (fitted)
    enlargement = Div (size_px, fitted_px)
    offset = Gather (before_px, xyxy)
    scale = Gather (enlargement, xyxy)
"""
BEFORE = """
    full = Constant <value = float {255.0}> ()
    floats = Cast <to = 1> (pictures)
    levels = Transpose <perm = [0, 3, 1, 2]> (floats)
    unit = Div (levels, full)
"""
AFTER = """
    to_corners = Constant <value = float[4, 4] {{{to_corners}}}> ()
    chosen = Constant <value_ints = {classes}> ()
    class_axis = Constant <value_ints = [1]> ()
    near_tie = Constant <value = float {{{near_tie}}}> ()
    one = Constant <value = float {{1.0}}> ()
    rows = Transpose <perm = [0, 2, 1]> (raw_boxes)
    corners = MatMul (rows, to_corners)
    in_picture = Sub (corners, offset)
    boxes = Mul (in_picture, scale)
    best = ReduceMax <keepdims = 0> (raw_scores, class_axis)
    vessels = Gather <axis = 1> (raw_scores, chosen)
    vessel = ReduceMax <keepdims = 0> (vessels, class_axis)
    lead = Sub (best, vessel)
    lost = Div (lead, near_tie)
    ramp = Sub (one, lost)
    kept = Relu (ramp)
    scores = Mul (vessel, kept)
"""
SIGNATURE = "yolo (uint8[n, height, width, 3] pictures) => (float[n, k, 4] boxes, float[n, k] scores)"
FROM_CENTRE_AND_SIZE = np.array([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]])


def detector_from_onnx(path: Path, classes: Sequence[str]) -> tuple[ModelProto, int, list[str]]:
    """The graph, the longer side of the pictures that it was made for, and the names of its vessels' classes."""
    model, names, side = _read(path)
    graph = model.graph
    boxes, scores, has_corners = _head(graph, path)
    _keep_only(graph, {boxes, scores})
    batch, _, height, width = (one.dim_value for one in graph.input[0].type.tensor_type.shape.dim)
    if batch:
        _free_batch(graph, batch)
    if height:
        log.warning("%s takes only %d × %d pixels, so it is slow on a small region. %s", path, width, height, REMEDY)
    fitting = FIXED_SIZE.format(height=height, width=width, grey=LETTERBOX_GREY[0] / 255) if height else ANY_SIZE
    to_corners = ", ".join(map(str, (np.eye(4) if has_corners else FROM_CENTRE_AND_SIZE).flat))
    chosen = class_numbers(names, classes)
    after = AFTER.format(to_corners=to_corners, classes=chosen, near_tie=NEAR_TIE)
    joints = {graph.input[0].name: "planes", boxes: "raw_boxes", scores: "raw_scores"}
    for node in graph.node:
        node.input[:] = [joints.get(name, name) for name in node.input]
        node.output[:] = [joints.get(name, name) for name in node.output]
    wrapped = onnx.parser.parse_graph(f"{SIGNATURE} {{{BEFORE}{fitting}}}")
    wrapped.node.extend([*graph.node, *onnx.parser.parse_graph(f"{SIGNATURE} {{{after}}}").node])
    wrapped.initializer.extend(graph.initializer)
    if chosen[1:]:
        wrapped.output.append(helper.make_tensor_value_info("vessels", TensorProto.FLOAT, ["n", len(chosen), "k"]))
    for node in wrapped.node:
        node.name = node.output[0]  # the other precisions choose nodes by name
    result = helper.make_model(wrapped, opset_imports=model.opset_import, ir_version=max(model.ir_version, 8))
    _check_batches(result, path)
    return result, side, [names[one] for one in chosen]


def _read(path: Path) -> tuple[ModelProto, list[str], int]:
    """Its tensors get a prefix, so that none has the name of one that is added."""
    stored = path.read_bytes()
    try:
        model = onnx.load_from_string(stored)
        metadata = {entry.key: entry.value for entry in model.metadata_props}
        names = list(ast.literal_eval(metadata["names"]).values())
        side = max(ast.literal_eval(metadata["imgsz"]))
        if next(one.version for one in model.opset_import if not one.domain) < OPSET:
            model = version_converter.convert_version(model, OPSET)
    except Exception:  # protobuf's and onnx's errors are their own
        raise HullprintError(f"{path} is not an ONNX file that Ultralytics has exported", REMEDY) from None
    if (task := metadata.get("task", "detect")) != "detect":
        raise HullprintError(f"{path} is a model for the task '{task}'", "Give a detection model.")
    if any(one.data_type in (TensorProto.FLOAT16, TensorProto.INT8) for one in model.graph.initializer):
        raise HullprintError(f"{path} has lost precision, and the export needs the exact weights", REMEDY)
    return compose.add_prefix(model, "yolo/"), names, side


def _head(graph: GraphProto, path: Path) -> tuple[str, str, bool]:
    """The boxes [n, 4, candidates], the scores [n, classes, candidates], and whether a box is given by its corners.

    Whatever follows them, such as suppression, is left to the daemon.
    """
    makers = {name: node for node in graph.node for name in node.output}

    def inputs_of(node: NodeProto) -> list[NodeProto]:
        return [makers.get(name, NodeProto()) for name in node.input]

    for node in graph.node:
        if node.op_type == "Concat" and [one.op_type for one in inputs_of(node)] == ["Mul", "Sigmoid"]:
            in_cells = inputs_of(inputs_of(node)[0])[0]
            if in_cells.op_type == "Concat":  # a width is a difference, and a right edge is a sum
                return node.input[0], node.input[1], inputs_of(in_cells)[-1].op_type == "Add"
    raise HullprintError(f"{path} does not end in a YOLO detection head", REMEDY)


def _keep_only(graph: GraphProto, needed: set[str]) -> None:
    for index, node in reversed(list(enumerate(graph.node))):
        if needed.intersection(node.output):
            needed.update(node.input)
        else:
            del graph.node[index]
    for index in reversed([index for index, one in enumerate(graph.initializer) if one.name not in needed]):
        del graph.initializer[index]


def _free_batch(graph: GraphProto, batch: int) -> None:
    """In a shape, 0 copies the input's side."""
    constants = {one.name: one for one in graph.initializer}
    constants |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    for node in graph.node:
        if node.op_type == "Reshape" and node.input[1] in constants:
            first, *others = numpy_helper.to_array(constants[node.input[1]])
            if first == batch:
                node.input[1] = f"{node.output[0]}.shape"
                graph.initializer.append(numpy_helper.from_array(np.array([0, *others], np.int64), node.input[1]))


def _check_batches(model: ModelProto, path: Path) -> None:
    pair = pictures(2, 96, 64).numpy()
    try:
        graph = Session(model.SerializeToString())
        for together, alone in zip(graph(pair), graph(pair[1:]), strict=True):
            np.testing.assert_allclose(together[1:], alone, atol=TOLERANCE * np.abs(alone).max())
    except Exception:  # onnxruntime's errors share no base class
        raise HullprintError(f"{path} cannot be made to take other sizes and batches", REMEDY) from None
