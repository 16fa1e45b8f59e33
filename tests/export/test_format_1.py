"""Files of format 1 still give the same scores. Release 8d60a84 wrote those in format-1/, with tiny networks."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from edge.app.models import Models
from edge.core.settings import BundleDefaults, Site
from edge.inference.bundle import MANIFEST
from edge.reid.photographs import similarities
from export.bundle import write_bundle
from export.graphs import Exporter
from tests.trainer.tiny import write_fleet
from trainer.engine import checkpoint
from trainer.identity.trained import TrainedIdentity

STORED = Path(__file__).with_name("format-1")


def test_a_checkpoint_and_a_manifest_of_format_1_give_the_scores_that_they_gave(tmp_path):
    released = json.loads((STORED / "released.json").read_text())
    bundle = tmp_path / "bundle"
    write_bundle(bundle, TrainedIdentity.load(STORED), exporter=Exporter(fp16=False))
    manifest = json.loads((bundle / MANIFEST).read_text()) | {"format_version": 1, "identity": released["identity"]}
    (bundle / MANIFEST).write_text(json.dumps(manifest))

    embedder = Models(Site(models=bundle, backend="cpu")).embedder
    photographs = sorted(write_fleet(tmp_path / "fleet", range(20, 22)).glob("*/*"))
    assert similarities(photographs, embedder) == pytest.approx(np.array(released["similarity"]), abs=1e-3)
    assert embedder.manifest.defaults == BundleDefaults()


@pytest.mark.parametrize(("recipe", "network"), [({}, "starter"), ({"network": "wide-context"}, "wide-context")])
def test_a_detector_that_names_no_network_is_of_the_first_kind(tmp_path, monkeypatch, recipe, network):
    monkeypatch.setattr(checkpoint, "FORMAT_VERSION", 1)
    checkpoint.Checkpoint({"weight": torch.zeros(1)}, recipe, {"model": "detector"}).save(tmp_path / "detector")
    assert checkpoint.Checkpoint.load(tmp_path / "detector").recipe == {"network": network}
