from dataclasses import replace

import numpy as np
import pytest
import torch

from edge.app.models import Models
from edge.core.errors import HullprintError
from edge.core.settings import Site
from edge.inference.backends.onnx_runtime import Session
from edge.inference.bundle import STARTER, Bundle
from edge.window.crop import Crop, Placement
from export import graphs
from export.bundle import write_bundle
from export.fp16 import in_fp16
from export.int8 import linear_layers_in_int8
from export.onnx_graph import trace
from export.parity import pictures
from tests.support import refusal
from tests.trainer.tiny import recipe
from trainer.identity.embedding import embed_windows
from trainer.identity.token_cache import Sample
from trainer.identity.trained import TrainedIdentity
from trainer.identity.windows import Window
from trainer.networks.adapters import AdaptedLinear
from trainer.networks.identifier import Identifier

ALL_OFF = {
    "mcformer": {"global_correlation": False, "local_correlation": False},
    "completion": {"streams": "single", "temporal": False, "graph_prior": False, "variational": False},
}


@pytest.mark.parametrize(("profile", "changes"), [("edge", {}), ("paper", {}), ("paper", ALL_OFF | {"window": 1})])
def test_the_daemon_embeds_a_window_as_training_does(tiny_run, tmp_path, profile, changes):
    trained = TrainedIdentity.load(tiny_run)
    if profile == "paper":
        trained = replace(trained, identifier=Identifier(recipe(profile, **changes)).eval())
    write_bundle(tmp_path, trained)
    crops = pictures(2, *trained.identifier.recipe.crop, seed=5)
    places = [Placement(0, 0.5, 0.2, False, True), Placement(0.3, 0.8, 0.2, True, True)]
    source = Sample("given", {"crops": crops, "seen": torch.ones(2, 60)}, places)
    expected = embed_windows(trained.identifier, [Window(source, 0, 2)]).embeddings.arrays()
    found = Models(Site(models=tmp_path, backend="cpu")).embedder.embed([*map(Crop, crops.numpy(), places)]).arrays()
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=1e-3, err_msg=name)
    assert (tmp_path / "detector.onnx").read_bytes() == (STARTER / "detector.onnx").read_bytes()


def test_a_graph_that_disagrees_with_pytorch_is_refused_and_nothing_is_written(tiny_run, tmp_path, monkeypatch):
    def trace_then_drift(network, *arguments):
        model = trace(network, *arguments)
        network.completion.neck.project.bias.data += 0.1
        return model

    monkeypatch.setattr(graphs, "trace", trace_then_drift)
    with pytest.raises(HullprintError, match="crop graph differs from PyTorch"):
        write_bundle(tmp_path / "bundle", TrainedIdentity.load(tiny_run))
    assert not (tmp_path / "bundle").exists()


def test_a_damaged_checkpoint_is_refused(tmp_path):
    (tmp_path / "identity.safetensors").write_text("not one")
    assert "not a sound Hullprint checkpoint" in refusal("export", "--identity", tmp_path, "--out", tmp_path / "bundle")


def test_a_graph_in_16_bits_that_is_wrong_is_refused(tiny_run, tmp_path, monkeypatch):
    def overflowing(model, **options):
        model = in_fp16(model, **options)
        largest = max(model.graph.initializer, key=lambda tensor: len(tensor.raw_data))
        largest.raw_data = np.full(len(largest.raw_data) // 2, np.inf, np.float16).tobytes()
        return model

    monkeypatch.setattr(graphs, "in_fp16", overflowing)
    with pytest.raises(HullprintError, match=r"crop graph in fp16 differs.*--no-fp16"):
        write_bundle(tmp_path / "bundle", TrainedIdentity.load(tiny_run))
    assert not (tmp_path / "bundle").exists()


@pytest.mark.parametrize("adapted", [False, True])
def test_outlier_channels_do_not_spoil_a_layer_in_8_bits(adapted):
    class Layer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.linear = torch.nn.Linear(384, 384)
            self.magnitude = torch.tensor([100.0] * 2 + [1] * 382)
            self.linear.weight.data /= self.magnitude
            if adapted:  # by much more than the weight itself, so that steps that suit only that would be too small
                self.linear = AdaptedLinear(self.linear, 8)
                self.linear.up.data.normal_()
                self.linear.down.data /= self.magnitude

        def forward(self, crops):
            return self.linear((crops.float().reshape(1, -1, 384) - 128) * self.magnitude)

    layer = Layer()
    crops = np.random.default_rng(0).integers(256, size=(9, 32, 32, 3), dtype=np.uint8)
    model = trace(layer, layer.forward, {"crops": torch.from_numpy(crops[:1])}, ["out"], {})
    quantised = linear_layers_in_int8(model, None, list(crops[1:]))
    assert [node.op_type for node in quantised.graph.node].count("QuantizeLinear") == 2
    exact, found = (Session(one.SerializeToString())(crops[:1])[0] for one in (model, quantised))
    assert 0 < np.linalg.norm(found - exact) < 0.03 * np.linalg.norm(exact)


def test_the_crop_graph_in_8_bits_is_calibrated_on_a_folder_of_crops(tiny_run, photographs, tmp_path):
    trained = TrainedIdentity.load(tiny_run)
    write_bundle(tmp_path, trained, exporter=graphs.Exporter(fp16=False, int8_crops=photographs / "vessel 0"))
    assert Bundle.open(tmp_path).precisions("crop") == ["fp32", "int8"]
    with pytest.raises(HullprintError, match="fewer than two pictures"):
        write_bundle(tmp_path, trained, exporter=graphs.Exporter(fp16=False, int8_crops=photographs))


def test_engines_are_refused_where_tensorrt_is_not_active(tiny_run, tmp_path):
    assert "tensorrt is not active" in refusal(
        "export", "--identity", tiny_run, "--out", tmp_path / "bundle", "--engines", CUDA_VISIBLE_DEVICES=""
    )
