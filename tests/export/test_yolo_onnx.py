import numpy as np
import pytest
import torch

from edge.app.models import Models
from edge.core.errors import HullprintError
from edge.core.settings import Site
from edge.inference.backends.onnx_runtime import Session
from edge.inference.bundle import STARTER
from export.bundle import write_bundle
from export.graphs import Exporter
from export.parity import pictures
from export.yolo_onnx import detector_from_onnx
from tests.export.yolo import SIDE, as_onnx, save_yolo
from trainer.detector.yolo import YoloDetector, open_yolo


@pytest.mark.parametrize("options", [{}, {"dynamic": True, "opset": 12}])
def test_an_onnx_file_gives_what_its_checkpoint_gives(tmp_path, options):
    checkpoint = save_yolo(tmp_path)
    model, side, _ = detector_from_onnx(as_onnx(checkpoint, **options), ["barge"])
    graph = Session(model.SerializeToString(), 1)
    given = pictures(2, SIDE, 96)
    margin = 0 if options else (SIDE - 96) // 2  # a file of one size gets the picture centred on grey
    with torch.no_grad():
        padded = torch.nn.functional.pad(given, (0, 0, 0, 0, margin, margin), value=114)
        boxes, scores = YoloDetector(checkpoint, ["barge"]).eval()(padded)
    found_boxes, found_scores = graph(given.numpy())
    assert side == SIDE and scores.max() > 0.2 and scores.min() == 0
    np.testing.assert_allclose(found_boxes, boxes.numpy() - [0, margin, 0, margin], atol=0.1)
    np.testing.assert_allclose(found_scores, scores, atol=0.01)
    if not options:
        doubled = given.numpy().repeat(2, 1).repeat(2, 2)
        np.testing.assert_allclose(graph(doubled)[0], 2 * found_boxes, atol=0.2)


@pytest.mark.parametrize("kind", ["pt", "onnx"])
def test_a_detector_with_several_classes_says_which_a_vessel_is(tmp_path, kind):
    yolo = open_yolo(str(checkpoint := save_yolo(tmp_path, varied=False)))
    for *_, layer in yolo.model.model[-1].cv3:
        layer.bias.data[3], layer.bias.data[8] = 2, -4
    yolo.save(checkpoint)
    source = checkpoint if kind == "pt" else as_onnx(checkpoint, dynamic=True)
    write_bundle(tmp_path / "bundle", None, source, classes=["boat", "barge"], exporter=Exporter(fp16=False))
    detector = Models(Site(models=tmp_path / "bundle", backend="cpu")).detector
    picture = pictures(1, SIDE, SIDE)[0].numpy()
    assert detector.classes == ["boat", "Barge"]
    assert detector.class_of(picture, detector(picture, 0.5).boxes[len(detector(picture, 0.5)) // 2]) == "Barge"
    assert detector.class_of(picture, np.array([0, 0, 0.01, 0.01])) is None


def test_another_onnx_file_is_refused():
    with pytest.raises(HullprintError, match="not an ONNX file that Ultralytics has exported"):
        detector_from_onnx(STARTER / "correlate.onnx", [])
