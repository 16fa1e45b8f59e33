"""Puts the text models on a back end. For that, PP-OCR's graphs get the interface of every other graph."""

import logging

import cv2
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edge.core.errors import HullprintError
from edge.core.settings import Site
from edge.inference.backends.choice import choose_backend
from edge.inference.backends.interface import Backend, Workload
from edge.text.finder import LARGEST_SIDE_PX, TextFinder
from edge.text.kinds import Classifier
from edge.text.model_files import REMEDY, TextModels, load_text_models
from edge.text.reader import Region, TextReader
from edge.text.recogniser import STRIP_HEIGHT_PX, STRIP_WIDTHS_PX, Recogniser

log = logging.getLogger(__name__)

PROBE_TEXT = "HULL"

TOP_CLASSES = 24  # of the recogniser's 18,710, for each step along a line


def load_reader(site: Site, backend: Backend, threads: int) -> TextReader:
    """With `backend: auto`, models that fail on one back end go to the next."""
    models = load_text_models(site.text.models)
    if site.backend == "auto" and backend.name == "openvino":
        backend = choose_backend("cpu")  # nearly every input has a new shape, for which OpenVINO builds new kernels
    while True:
        try:
            return _checked_reader(models, backend, threads, Classifier(site.text.registrations, site.text.ignore))
        except HullprintError as error:
            if site.backend != "auto" or backend.name == "cpu":
                raise
            failed = backend.name
            backend = choose_backend("auto", after=failed)
            log.warning("The text models go to %s instead of %s: %s", backend.name, failed, error)


def text_graphs(models: TextModels, threads: int = 1) -> list[tuple[bytes, Workload]]:
    """The detector's, and the recogniser's."""
    pictures = (1, 32, 32, 3), (1, 192, 640, 3), (1, LARGEST_SIDE_PX, LARGEST_SIDE_PX, 3)
    narrowest, usual, widest = ((1, STRIP_HEIGHT_PX, width, 3) for width in sorted((192, *STRIP_WIDTHS_PX)))
    return [
        (_detector_graph(models), Workload("text-detector", *pictures, threads=threads)),
        (_recogniser_graph(models), Workload("text-recogniser", narrowest, usual, widest, threads=threads)),
    ]


def _checked_reader(models: TextModels, backend: Backend, threads: int, classifier: Classifier) -> TextReader:
    try:
        detector, recogniser = (backend.load(*one) for one in text_graphs(models, threads))
    except HullprintError:
        raise
    except Exception as error:  # onnxruntime's errors share no base class
        raise HullprintError(f"The text models cannot be loaded ({str(error)[:200]})", REMEDY) from None
    reader = TextReader(TextFinder(detector), Recogniser(recogniser, models.characters), classifier)
    probe = np.full((64, 128, 3), 230, np.uint8)
    cv2.putText(probe, PROBE_TEXT, (24, 40), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (20, 20, 20), 2, cv2.LINE_AA)
    if [one.reading.key for one in reader.read(probe, [Region((0, 0, 128, 64), 1)], 1)] != [PROBE_TEXT]:
        cause = f"The text models cannot read a test picture on {backend.name}"
        raise HullprintError(cause, "Check that they are PP-OCR's detector and recogniser, or set another `backend`.")
    return reader


def _detector_graph(models: TextModels) -> bytes:
    """From RGB bytes to the probability [n, 1, height, width] that a pixel is in the middle of a line."""
    return _with_byte_input(models.detector).SerializeToString()


def _recogniser_graph(models: TextModels) -> bytes:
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
