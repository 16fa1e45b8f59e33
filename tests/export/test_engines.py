"""Builds real engines with TensorRT for RTX. Without a GPU none can be loaded, so their networks are checked."""

import importlib.util
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from PIL import Image

from edge.app.models import Models
from edge.core.errors import HullprintError
from edge.core.settings import Site
from edge.inference.backends.engine_builder import EngineBuilder
from edge.inference.backends.engines import stored_engine
from edge.inference.backends.gpu_access import access_advice
from edge.inference.backends.onnx_runtime import Session
from edge.inference.bundle import Bundle
from export.bundle import write_bundle
from export.engines import builder_for, gpu_graphs
from export.graphs import Exporter
from export.parity import pictures
from tests.export.yolo import SIDE, as_onnx, save_yolo
from tests.support import ROOT, need, text_models

WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from export.cli import main; main()"


@pytest.fixture
def builder():
    need(importlib.util.find_spec("tensorrt_rtx"), "TensorRT for RTX is not installed")
    return EngineBuilder("tensorrt-rtx", "8.6", "GeForce RTX 3060")


def check_tensors(builder, model, workload):
    """TensorRT's are onnxruntime's, and their sizes follow from the input's, as the back end's buffers need."""
    trt = builder.trt
    owner = trt.Builder(builder.logger)
    network, _parser = builder.parse(owner, model, workload.name)
    given = np.zeros(workload.smallest, np.uint8)
    names = [one.name for one in onnx.load_from_string(model).graph.output]
    outputs = [network.get_output(number) for number in range(network.num_outputs)]
    assert (network.num_inputs, [one.name for one in outputs]) == (1, names)
    for tensor, array in zip([network.get_input(0), *outputs], [given, *Session(model, 1)(given)], strict=True):
        assert trt.nptype(tensor.dtype) == array.dtype
        assert all(side in (-1, true) for side, true in zip(tuple(tensor.shape), array.shape, strict=True))
    kinds = {network.get_layer(number).type for number in range(network.num_layers)}
    assert not kinds & {trt.LayerType.NMS, trt.LayerType.NON_ZERO}


def test_a_machine_without_torch_or_gpu_builds_every_engine_where_a_daemon_finds_it(builder, tmp_path, monkeypatch):
    need(text_models(), "rapidocr is not installed")
    bundle = Bundle.open()
    trunk = bundle.manifest.identity.trunk.weights.fetch(None).parent
    for name, value in {"HULLPRINT_TEXT_MODELS": text_models(), "HULLPRINT_TRUNK": trunk}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    line = [sys.executable, "-c", WITHOUT_TORCH, "--engines", "--gpu", "8.6", "--out", bundle.folder]
    subprocess.run(line, cwd=ROOT, check=True)
    names = []
    for model, workload in gpu_graphs(None):
        size = stored_engine(model, workload, builder.target, lambda *_: pytest.fail("it was not built"), len)
        assert size > len(model) / 8
        check_tensors(builder, model, workload)
        names.append(workload.name)
    assert names == ["detector"] * 3 + ["crop"] * 3 + ["text-detector", "text-recogniser"]


def test_a_card_that_it_cannot_build_for_is_refused(builder):
    with pytest.raises(HullprintError, match=r"builds for 7\.5, .*8\.6, .*not for 6\.1"):
        builder_for("6.1")


def test_a_device_file_that_may_not_be_opened_is_named(tmp_path, monkeypatch):
    (tmp_path / "dri").mkdir()
    (tmp_path / "dri/renderD128").touch()
    assert not access_advice(tmp_path)
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may open anything
    assert "renderD128: add it to that file's group" in access_advice(tmp_path)


@pytest.mark.parametrize("suffix", [".pt", ".onnx"])
def test_an_ultralytics_detector_is_built_in_every_precision(builder, tmp_path, suffix):
    checkpoint = save_yolo(tmp_path, varied=False)  # random features would not survive 8 bits
    for part in ("images", "labels"):
        (tmp_path / part / "train").mkdir(parents=True)
    for number, picture in enumerate(pictures(2, SIDE, SIDE).numpy()):
        Image.fromarray(picture).save(tmp_path / f"images/train/{number}.jpg")
        (tmp_path / f"labels/train/{number}.txt").write_text("0 0.5 0.5 0.2 0.2")
    given = checkpoint if suffix == ".pt" else as_onnx(checkpoint)
    write_bundle(tmp_path / "bundle", None, given, exporter=Exporter(int8_frames=tmp_path))
    models = Models(Site(models=tmp_path / "bundle", backend="cpu"))
    for precision in ("fp32", "fp16", "int8"):
        model = models.bundle.graph("detector", precision)
        assert builder.build(model, models.workload("detector"))
        check_tensors(builder, model, models.workload("detector"))
