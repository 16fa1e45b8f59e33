from dataclasses import replace

import numpy as np
import pytest
import torch

from edge.errors import HullprintError
from edge.models.bundle import STARTER, Bundle
from edge.models.describer import Describer
from edge.window.crop import Crop, Placement
from export import graphs
from export.bundle import write_bundle
from export.parity import pictures
from tests.support import refusal
from tests.trainer.tiny import recipe
from trainer.identity.describing import describe
from trainer.identity.token_cache import Pass
from trainer.identity.trained import Trained
from trainer.identity.windows import Window
from trainer.networks.identifier import Identifier

ALL_OFF = {
    "mcformer": {"global_correlation": False, "local_correlation": False},
    "completion": {"streams": "single", "temporal": False, "graph_prior": False, "variational": False},
}


@pytest.mark.parametrize(("profile", "changes"), [("edge", {}), ("paper", {}), ("paper", ALL_OFF | {"window": 1})])
def test_the_daemon_describes_a_window_as_training_does(tiny_run, tmp_path, profile, changes):
    trained = Trained.load(tiny_run)
    if profile == "paper":
        trained = replace(trained, identifier=Identifier(recipe(profile, **changes)).eval())
    write_bundle(tmp_path, trained)
    crops = pictures(2, *trained.identifier.recipe.crop, seed=5)
    places = [Placement(0, 0.5, 0.2, False, True), Placement(0.3, 0.8, 0.2, True, True)]
    source = Pass("given", {"crops": crops, "seen": torch.ones(2, 60)}, places)
    expected = describe(trained.identifier, [Window(source, 0, 2)]).descriptions.arrays()
    found = Describer(Bundle.open(tmp_path)).describe([*map(Crop, crops.numpy(), places)]).arrays()
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=1e-3, err_msg=name)
    assert (tmp_path / "detector.onnx").read_bytes() == (STARTER / "detector.onnx").read_bytes()


def test_a_graph_that_disagrees_with_pytorch_is_refused_and_nothing_is_written(tiny_run, tmp_path, monkeypatch):
    trace = graphs.trace

    def trace_then_drift(network, *arguments):
        model = trace(network, *arguments)
        network.completion.neck.project.bias.data += 0.1
        return model

    monkeypatch.setattr(graphs, "trace", trace_then_drift)
    with pytest.raises(HullprintError, match="crop graph differs from PyTorch"):
        write_bundle(tmp_path / "bundle", Trained.load(tiny_run))
    assert not (tmp_path / "bundle").exists()


def test_a_damaged_checkpoint_is_refused(tmp_path):
    (tmp_path / "identity.safetensors").write_text("not one")
    assert "not a sound Hullprint checkpoint" in refusal("export", "--identity", tmp_path, "--out", tmp_path / "bundle")
