"""The bundle and the checkpoint of release a751c78 still give its results. a751c78/record_models.py made them."""

import json
from pathlib import Path

import numpy as np
import pytest

from export.bundle import write_bundle
from export.graphs import Exporter
from tests.releases.stored import hullprint, unpacked
from trainer.identity.trained import TrainedIdentity

RELEASE = Path(__file__).with_name("a751c78")
RESULTS = json.loads((RELEASE / "models.json").read_bytes())


@pytest.fixture
def stored(tmp_path):
    (tmp_path / "cpu.yaml").write_text("backend: cpu")
    return unpacked(RELEASE / "models.tar.xz", tmp_path)


def assert_gives_the_released_results(bundle, stored):
    pictures = sorted((stored / "pictures").iterdir())
    options = ["--json", "--models", bundle, "--config", stored / "cpu.yaml"]
    similarity = json.loads(hullprint("compare", *pictures, *options))["similarity"]
    assert similarity == pytest.approx(np.array(RESULTS["similarity"]), abs=1e-3)
    best = json.loads(hullprint("detect", pictures[0], *options))["vessels"][0]
    assert best == {name: pytest.approx(value, abs=1e-3) for name, value in RESULTS["best_detection"].items()}


def test_the_bundle_gives_the_same_scores_and_boxes_and_is_not_changed(stored):
    files = {path: path.read_bytes() for path in (stored / "bundle").iterdir()}
    assert_gives_the_released_results(stored / "bundle", stored)
    assert {path: path.read_bytes() for path in (stored / "bundle").iterdir()} == files


def test_the_checkpoint_is_exported_to_a_bundle_that_gives_the_same_scores(stored):
    identity = TrainedIdentity.load(stored / "run")
    write_bundle(stored / "new", identity, base=stored / "bundle", exporter=Exporter(fp16=False))
    assert_gives_the_released_results(stored / "new", stored)
