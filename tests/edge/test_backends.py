import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from edge.app import models as loading
from edge.app.models import Models
from edge.core.errors import HullprintError
from edge.core.settings import Site
from edge.inference.backends import choice, onnx_runtime
from edge.inference.backends.engines import cached_engine, engine_path, with_symmetric_ranges
from edge.inference.backends.interface import UnavailableError, Workload
from edge.inference.backends.onnx_runtime import Session
from edge.inference.backends.timing import fastest_backend
from edge.inference.batcher import Batcher
from edge.inference.bundle import Bundle
from edge.inference.parity import check_agreement, probes
from tests.support import ROOT, free_port, of_kind, read_events, refusal, run, wait_for

GPU_BACKENDS = ("tensorrt", "tensorrt-rtx", "cuda")
ON_GPU = [
    pytest.param(backend, precision, marks=pytest.mark.gpu)
    for backend in GPU_BACKENDS
    for precision in ("fp32", "fp16", "int8")
    if (backend, precision) != ("cuda", "int8")
]


@pytest.fixture
def installed(backend):
    """A GPU machine seldom has all three. One that is installed has to work."""
    try:
        choice.start_backend(backend)
    except choice.NotInstalledError as reason:
        (pytest.skip if backend in GPU_BACKENDS else pytest.fail)(str(reason))


@pytest.mark.parametrize(
    ("backend", "precision"), [("cpu", "int8"), ("openvino", "fp32"), ("openvino", "int8"), *ON_GPU]
)
def test_a_back_end_agrees_with_the_exact_graphs_at_any_size(installed, backend, precision):
    models = Models(Site(backend=backend, precision=precision))
    assert models.backend.name == backend
    for name, sizes in (("detector", [(96, 96), (640, 352)]), ("crop", [Bundle.open().manifest.identity.crop])):
        models.check(name, graph := models.load(name))
        for size in sizes:
            pictures = np.stack(probes(name, *size))
            np.testing.assert_allclose(graph(pictures)[1][2:3], graph(pictures[2:3])[1], atol=0.1)


@pytest.mark.parametrize("backend", ["cpu", *(pytest.param(one, marks=pytest.mark.gpu) for one in GPU_BACKENDS)])
def test_the_daemon_runs_on_the_back_end_that_is_asked_for(installed, harbour, tmp_path, backend):
    (tmp_path / "site.yaml").write_text("mqtt: {embedded_port: 0}")
    place = ["--config", tmp_path / "site.yaml", "--state", tmp_path, "--events", tmp_path / "events.jsonl", "--no-web"]
    assert f" on {backend} " in run("edge", "run", harbour / "quay.mp4", "--backend", backend, *place).stderr
    assert len(of_kind(read_events(tmp_path / "events.jsonl"), "identity.new")) == 3


@pytest.mark.parametrize("backend", GPU_BACKENDS)
def test_a_back_end_that_is_asked_for_and_not_active_is_an_error(harbour, tmp_path, backend):
    line = refusal(
        "edge", "run", harbour / "quay.mp4", "--backend", backend, "--state", tmp_path, CUDA_VISIBLE_DEVICES=""
    )
    assert f"{backend} is not active" in line


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_onnxruntime_may_not_fall_back_to_the_cpu_silently():
    if onnx_runtime.has_cuda():
        pytest.skip("this onnxruntime has CUDA")
    with pytest.raises(UnavailableError, match="could not start its CUDA"):
        onnx_runtime.Cuda()


@pytest.mark.parametrize("name", ["detector", "crop"])
@pytest.mark.parametrize("fault", [lambda values: 0.5 * values, lambda values: np.nan * values])
def test_a_back_end_that_gives_wrong_output_is_refused(name, fault):
    models = Models(Site(backend="cpu", precision="fp32"))
    graph = models.load(name)
    with pytest.raises(HullprintError, match="differs from the exact one"):
        models.check(name, lambda pictures: [fault(output) for output in graph(pictures)])


def test_openvino_is_used_without_its_usage_reports():
    script = (
        "import sys, edge.inference.backends.open_vino as o; o.OpenVino(); print('openvino_telemetry' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True).stdout == "False\n"


@pytest.mark.parametrize(("name", "size"), [("detector", (640, 352)), ("crop", Bundle.open().manifest.identity.crop)])
def test_graphs_keep_to_what_tensorrt_documents(name, size):
    """Bytes go only into a cast, and 8-bit ranges are signed and centred on zero. They still agree."""
    stored = with_symmetric_ranges(Bundle.open().graph(name, "int8"))
    graph = onnx.load_from_string(stored).graph
    constants = {one.name: one for one in graph.initializer}
    zeros = [
        onnx.numpy_helper.to_array(constants[node.input[2]]) for node in graph.node if "uantizeLinear" in node.op_type
    ]
    assert zeros
    assert all(zero.dtype == np.int8 and not zero.any() for zero in zeros)
    assert {node.op_type for node in graph.node if graph.input[0].name in node.input} == {"Cast"}
    check_agreement(name, "int8", Session(Bundle.open().graph(name)), Session(stored), probes(name, *size), "")


def test_engines_are_kept_by_model_shapes_and_device(tmp_path):
    usual = Workload("crop", (1, 8, 8, 3), (1, 8, 8, 3), (4, 8, 8, 3))
    keys = [(b"a", usual, "Orin, 10.3"), (b"b", usual, "Orin, 10.3"), (b"a", usual, "Orin, 11.0")]
    keys.append((b"a", replace(usual, largest=(8, 8, 8, 3)), "Orin, 10.3"))
    assert len({engine_path(tmp_path, *key) for key in keys}) == 4
    assert engine_path(tmp_path, b"a", replace(usual, threads=9), "Orin, 10.3") == engine_path(tmp_path, *keys[0])


def test_an_engine_is_built_once_and_again_if_it_is_damaged_or_no_longer_loads(tmp_path):
    path = tmp_path / "cache/crop.engine"
    plans = iter([b"first", b"second", b"third"])

    def engine(load=bytes.decode):
        return cached_engine(path, lambda: next(plans), load)

    assert engine() == engine() == "first"
    path.write_bytes(path.read_bytes()[:-1])
    assert engine() == "second"
    assert engine(lambda plan: None if plan == b"second" else plan.decode()) == "third"


def test_the_faster_back_end_is_measured_once_for_each_model(tmp_path, monkeypatch):
    clock, costs = [0], {"openvino": 3, "cpu": 2}
    monkeypatch.setattr("time.process_time", lambda: clock[-1])

    def backend(name):
        def run(_):
            is_lost = len(clock) == 3  # the clock gives OpenVINO's second round no time
            clock.append(clock[-1] + costs[name] * (not is_lost))

        return SimpleNamespace(name=name, device="", load=lambda *_: run)

    def fastest(model):
        workload = Workload("crop", *[(1, 8, 8, 3)] * 3)
        return fastest_backend(list(map(backend, costs)), model, workload, tmp_path / "cache").name

    assert fastest(b"first") == "cpu"
    costs["openvino"] = 1
    assert (fastest(b"first"), fastest(b"second")) == ("cpu", "openvino")


def test_pictures_of_one_size_that_wait_together_are_one_batch():
    batches = []
    go_on = threading.Event()

    def graph(pictures):
        batches.append(pictures[:, 0].tolist())
        go_on.wait()
        return [2 * pictures]

    turns = Batcher(graph, 1, 2)
    answers = []
    with ThreadPoolExecutor(5) as cameras:
        for number, size in enumerate((1, 1, 2, 1, 1)):
            answers.append(cameras.submit(turns, np.full((1, size), number)))
            wait_for(lambda number=number: batches and len(turns._waiting) == number)
        go_on.set()
    assert batches == [[0], [1, 3], [2], [4]]
    assert [answer.result()[0][0, 0] for answer in answers] == [0, 2, 4, 6, 8]


def test_doctor_checks_back_ends_cameras_and_the_broker(harbour, mosquitto, tmp_path):
    mosquitto.start()
    cameras = [
        {"name": "quay", "source": str(harbour / "quay.mp4")},
        {"name": "down", "source": f"rtsp://me:hunter2@127.0.0.1:{free_port()}/live"},
    ]
    (tmp_path / "site.yaml").write_text(
        json.dumps({"backend": "cpu", "cameras": cameras, "mqtt": {"url": mosquitto.url}})
    )
    done = run(
        "edge", "doctor", "--config", tmp_path / "site.yaml", "--json", "--watch", 2, "--out", tmp_path, succeeds=False
    )
    status = {one["subject"]: one["status"] for one in map(json.loads, done.stdout.splitlines())}
    working = ["models", "cpu detector", "cpu crop", "decoders", "camera quay", "broker"]
    assert status.pop("placement quay") in ("ok", "warning")
    assert status == dict.fromkeys(working, "ok") | {"camera down": "failed"}
    assert "hunter2" not in done.stdout + done.stderr


class FaultyGpu:
    """A back end that starts, and then fails with one graph."""

    name = "tensorrt"
    device = "a GPU"
    on_gpu = True

    def __init__(self, graph, fault):
        self.graph = graph
        self.fault = fault

    def load(self, model, workload):
        if workload.name == self.graph and self.fault == "build":
            raise HullprintError(f"TensorRT could not build the {workload.name} engine", "Set another `backend`.")
        session = Session(model, 1)
        return (lambda pictures: [np.nan * one for one in session(pictures)]) if self.fault == "output" else session


@pytest.fixture
def with_gpu(monkeypatch):
    def install(gpu):
        def start(name):
            if name not in ("tensorrt", "cpu"):
                raise choice.NotInstalledError(name)
            return gpu if name == "tensorrt" else onnx_runtime.Cpu()

        monkeypatch.setattr(choice, "start_backend", start)
        monkeypatch.setattr(loading, "probes", lambda name, *_: probes(name, 96, 96)[:1])

    return install


@pytest.mark.parametrize(("fault", "cause"), [("build", "could not build"), ("output", "differs from the exact")])
def test_auto_takes_the_next_back_end_when_one_fails_and_a_named_one_is_an_error(with_gpu, caplog, fault, cause):
    with_gpu(FaultyGpu("detector", fault))
    models = Models(Site(), live=True)
    assert len(models.detector(np.zeros((90, 160, 3), np.uint8), 0))
    assert (models.backend.name, models.precisions["detector"], models.detector._whole_frames) == ("cpu", "int8", False)
    assert cause in caplog.text
    with pytest.raises(HullprintError, match=cause):
        assert Models(Site(backend="tensorrt")).detector


def test_the_log_names_each_graphs_back_end_when_they_differ(with_gpu):
    with_gpu(FaultyGpu("crop", "build"))
    models = Models(Site(precision="fp32"))
    assert models.detector._whole_frames
    assert models.embedder
    assert "on tensorrt (a GPU): detector in fp32, crop in fp32 on cpu" in str(models)


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_what_onnxruntime_prints_goes_to_the_log(monkeypatch, capsys, caplog):
    monkeypatch.setattr("onnxruntime.preload_dlls", lambda: print("Failed to load libcudart.so.13"))
    with suppress(UnavailableError):
        onnx_runtime.Cuda()
    assert capsys.readouterr().out == ""
    assert "libcudart.so.13" in caplog.text
