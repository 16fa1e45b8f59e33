"""From a gallery to a bundle, and the advice on it."""

import json
from itertools import product

import numpy as np
import pytest

from edge.app.models import Models
from edge.core.settings import IdentitySettings, Site
from edge.identity.corrections import Corrections
from edge.identity.labels import SiteLabels
from edge.inference.bundle import Bundle
from edge.inference.decision import Decision, Linear
from edge.reid.known import Observed
from edge.reid.scorer import Scorer
from edge.reid.tally import Checked, Tally
from edge.store.database import open_state
from tests.edge.painted import GREEN, RED, Harbour, PaintedEmbedder, description
from tests.support import run
from trainer.identity.replay import Traffic
from trainer.identity.trained import TrainedIdentity
from trainer.identity.warm_start import identifier_of
from trainer.retraining import workflow
from trainer.retraining.contest import Contest, Judged, judged_replay
from trainer.retraining.labels import Split, TrainingLabels
from trainer.retraining.recipe import RetrainingRecipe
from trainer.retraining.windows import read_windows

FLEET = list(product((40, 140, 240), (40, 240), (40, 240)))


class DistinctColourEmbedder(PaintedEmbedder):
    """No two colours are alike."""

    def embed(self, crops):
        colour = np.median(crops[0].picture.reshape(-1, 3), 0).astype(int) // 50
        return description(np.random.default_rng(colour).normal(size=64))


@pytest.fixture
def state(tmp_path):
    with open_state(tmp_path / "state") as database:
        yield database


def label_returns(harbour):
    """As an operator who confirms each match."""
    for one in harbour.of_kind("identity.matched"):
        Corrections(harbour.gallery).assign(one["track_id"], one["vessel_id"])


def outcomes(pattern, strangers=0):
    """One return of each vessel: r is recognised, w is matched wrongly, and a dash is missed."""
    kinds = {"r": ("recognised", 0.02), "w": ("wrong", 4), "-": ("unmatched", 0.8)}
    return [Judged(Checked(str(n), True, kinds[one][0]), kinds[one][1], n < strangers) for n, one in enumerate(pattern)]


@pytest.mark.parametrize(
    ("new", "strangers", "advice"),
    [
        ("rr" + "r" * 30, 2, "switch"),
        ("rw" + "r" * 30, 0, "keep"),  # a wrong match more
        ("-r" + "r" * 30, 2, "keep"),  # worse at strangers
        ("rrr" + "-" * 29, 0, "keep"),  # it may be luck
        ("rr" + "-" * 30, 0, "keep"),
    ],
)
def test_the_advice_is_to_switch_only_for_a_clear_gain_that_loses_nothing(new, strangers, advice):
    assert Contest(outcomes("rr" + "-" * 30, strangers), outcomes(new, strangers)).advice == advice


def test_a_replay_is_judged_by_labels_on_tracks_that_are_not_trained_on(state):
    harbour = Harbour(state, DistinctColourEmbedder)
    for colour in FLEET[:5] * 3:
        harbour.sail(colour)
    label_returns(harbour)
    labels = SiteLabels(harbour.gallery)
    split = Split.of(labels, RetrainingRecipe())
    trained = [one for tracks in split.training.values() for one in tracks]
    assert (len(split.strangers), len(split.asked), len(set(trained) - split.asked)) == (3, 7, 8)
    observed = [harbour.gallery.observations.get(one.track_id) for one in labels.tracks]
    traffic = Traffic([Observed(one.track_id, None, one.embedding) for one in observed], {})

    def tally(bias):
        link = Linear(weights={"likeness": 1}, bias=bias)
        manifest = PaintedEmbedder.manifest.model_copy(update={"decision": Decision(link=link)})
        settings = IdentitySettings()
        return Tally.of(
            [one.checked for one in judged_replay(traffic, Scorer(manifest, settings), settings, labels, split)]
        )

    right, strict, loose = map(tally, (-4, -100, 100))
    assert (right.returns, right.recognised, right.wrong, strict.recognised) == (6, 6, 0, 0)
    assert loose.wrong > 3


def test_a_bundle_gives_back_the_networks_that_it_was_made_from(state, tiny_run, tmp_path):
    harbour = Harbour(state)
    harbour.sail(RED, GREEN)
    site = SiteLabels(harbour.gallery)
    labels = TrainingLabels.of(harbour.gallery, site, {one.track_id: [one.track_id] for one in site.tracks})
    embedded = []
    for identifier in (
        TrainedIdentity.load(tiny_run).identifier,
        identifier_of(Bundle.open(tiny_run / "bundle"), brighten=False),
    ):
        windows = read_windows(labels, identifier, RetrainingRecipe(), tmp_path / str(len(embedded)), "tiny")
        embedded.append(windows.embedded(identifier, np.arange(len(windows.track))))
    for name, trained in embedded[0].arrays().items():
        np.testing.assert_allclose(embedded[1].arrays()[name], trained, atol=1e-4, err_msg=name)


def test_a_backup_gives_a_bundle_that_the_daemon_switches_to_and_back_from(state, tiny_run, tmp_path):
    harbour = Harbour(state, DistinctColourEmbedder)
    backup = tmp_path / "backup"
    out = tmp_path / "run"
    harbour.sail(RED)
    for colour in FLEET * 2:
        harbour.sail(colour)
    recipe = tmp_path / "short.yaml"
    recipe.write_text("{extends: retraining, least_steps: 4, fewest_returning: 2}")
    options = ["--out", out, "--models", tiny_run / "bundle", "--epochs", 2, "--recipe", recipe]
    unreviewed = workflow.retrain(tmp_path / "state", tiny_run / "bundle", RetrainingRecipe(fewest_returning=2), out)
    assert "Nothing was trained" in unreviewed
    assert (json.loads((out / "contest.json").read_text())["advice"], (out / "bundle").exists()) == ("too few", False)
    label_returns(harbour)
    run("edge", "gallery", "backup", backup, "--state", tmp_path / "state")
    assert "Keep the present bundle" in run("trainer", "retrain", "--data", backup, *options).stdout

    trained = TrainedIdentity.load(out)
    before = TrainedIdentity.load(tiny_run)
    ids = harbour.ids()
    assert (len(ids), json.loads((out / "contest.json").read_text())["returning_vessels"] > 0) == (13, True)
    assert trained.calibration == before.calibration
    assert not trained.identifier.patches.project.weight.equal(before.identifier.patches.project.weight)
    retrained = Models(Site(models=out / "bundle", backend="cpu")).embedder
    for embedder in (retrained, DistinctColourEmbedder()):
        switched = Harbour(state, lambda embedder=embedder: embedder)
        assert switched.gallery.model_id == embedder.model_id
        assert all(switched.gallery.observations.get(switched.gallery.observations.views(one)[0]) for one in ids)
    switched.sail(FLEET[0])
    assert [one["vessel_id"] for one in switched.of_kind("identity.matched")] == [ids[1]]
