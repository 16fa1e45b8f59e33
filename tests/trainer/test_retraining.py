"""From a gallery to a bundle, and the advice on it."""

import json
from itertools import product

import numpy as np
import pytest

from edge.app.models import Models
from edge.core.settings import Site
from edge.inference.bundle import Bundle
from edge.inference.calibration import Comparison
from edge.store.database import open_state
from tests.edge.painted import BLUE, CALIBRATION, CUES, GREEN, RED, Harbour, PaintedEmbedder, description
from tests.support import refusal, run
from trainer.identity.trained import TrainedIdentity
from trainer.identity.warm_start import identifier_of
from trainer.retraining.calibration import TrackPairs, recalibrated
from trainer.retraining.labels import read_labels
from trainer.retraining.model_comparison import BundleScores, ModelComparison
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


def relations(harbour):
    """By the order of the tracks' starts: which are one vessel, and which are known to be two."""
    labels = read_labels(harbour.gallery, 100)
    started = [one["track_id"] for one in harbour.of_kind("track.started")]
    vessel = labels.vessel[list(map(labels.tracks.index, started))]
    return tuple(
        set(zip(*np.nonzero(np.triu(one, 1)), strict=True))
        for one in (vessel[:, None] == vessel, labels.apart[np.ix_(vessel, vessel)])
    )


def test_a_sure_match_is_one_vessel_and_tracks_in_view_together_are_two(state):
    harbour = Harbour(state)
    for together in ([RED], [RED], [GREEN, BLUE]):
        harbour.sail(*together)
    assert relations(harbour) == ({(0, 1)}, {(2, 3)})


def test_boats_in_one_snapshot_are_two(state):
    harbour = Harbour(state)
    harbour.sail(RED, GREEN)
    with state:
        state.execute("UPDATE passages SET first_s = 5, last_s = 5")
    assert relations(harbour) == (set(), {(0, 1)})


@pytest.mark.parametrize(
    ("colours", "mmsis", "other_hull", "expected"),
    [
        ([RED, GREEN, BLUE], [1, 1, 2], False, ({(0, 1)}, {(0, 2), (1, 2)})),  # a return that the models missed
        ([RED, RED], [1, 2], False, (set(), {(0, 1)})),  # a match that they got wrong
        ([RED, GREEN], [1, 1], True, (set(), set())),
    ],
)
def test_an_mmsi_is_a_label_unless_it_has_come_with_two_hulls(state, colours, mmsis, other_hull, expected):
    harbour = Harbour(state)
    for colour in colours:
        harbour.sail(colour)
    tracks = [one["track_id"] for one in harbour.of_kind("track.started")]
    with state:
        state.executemany("UPDATE passages SET mmsi = ? WHERE track_id = ?", zip(mmsis, tracks, strict=True))
        if other_hull:
            harbour.gallery.alerts.add(tracks[-1], "other_hull", "")
    assert relations(harbour) == expected


def test_calibration_finds_the_true_shift_though_returns_were_missed():
    """The score's true log ratio is 4 (score - 2), and the old calibration gives 4 less."""
    rng = np.random.default_rng(0)
    same = np.arange(20_000) < 150
    true_ratios = 4 * (rng.normal(4 * same) - 2)
    nothing = np.zeros(len(same), int)
    comparison = Comparison(dict.fromkeys(CUES, (true_ratios - 4 + 40) / 60), nothing + 1, nothing, nothing, nothing)
    pairs = TrackPairs(comparison, same & (rng.random(len(same)) < 0.6), nothing > 0, nothing)
    near_threshold = np.abs(true_ratios - 8) < 1
    assert pairs.scores(recalibrated(CALIBRATION, pairs))[near_threshold].mean() == pytest.approx(8, abs=1.5)


def test_calibration_gives_weight_to_a_cue_that_is_useful_at_this_site():
    rng = np.random.default_rng(0)
    same = np.arange(20_000) < 300
    nothing = np.zeros(len(same), int)
    cues = {name: rng.normal(0.6 + 0.15 * same, 0.05) for name in CUES}
    cues |= {"mcformer": rng.normal(0.7, 0.1, len(same)), "patches": rng.normal(0.2 * same, 0.1)}
    pairs = TrackPairs(Comparison(cues, nothing + 1, nothing, nothing, nothing), same, ~same, nothing)
    weights = recalibrated(CALIBRATION, pairs).whole.cues
    assert weights["mcformer"] < 8 < weights["patches"]


@pytest.mark.parametrize(
    ("gains", "true_and_false", "advice"),
    [
        ([0.2] * 11 + [-0.2], (5, 0), "switch"),
        ([0.2] * 11 + [-0.2], (4, 0), "switch with care"),
        ([0.2] * 11 + [-0.2], (5, 1), "keep"),
        ([3] * 7 + [-0.1] * 5, (5, 0), "keep"),
        ([0] * 12, (5, 0), "keep"),
        ([0.2] * 9, (5, 0), "too few"),
    ],
)
def test_the_advice_is_to_switch_only_for_a_clear_gain_without_more_false_matches(gains, true_and_false, advice):
    present = BundleScores(np.ones(len(gains)), 5, 0)
    new = BundleScores(1 + np.array(gains), *true_and_false)
    assert ModelComparison(present, new, np.arange(len(gains))).advice == advice


def test_a_bundle_gives_back_the_networks_that_it_was_made_from(state, tiny_run, tmp_path):
    harbour = Harbour(state)
    harbour.sail(RED, GREEN)
    labels = read_labels(harbour.gallery, 100)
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
    assert "pictures of 1 vessels" in refusal("trainer", "train", "--data", tmp_path / "state", "--out", out)
    for colour in FLEET * 2:
        harbour.sail(colour)
    run("edge", "gallery", "backup", backup, "--state", tmp_path / "state")
    recipe = tmp_path / "short.yaml"
    recipe.write_text("{extends: retraining, least_steps: 4}")
    options = ["--data", backup, "--out", out, "--models", tiny_run / "bundle", "--epochs", 2, "--recipe", recipe]
    assert "Keep the present bundle" in run("trainer", "retrain", *options).stdout

    trained = TrainedIdentity.load(out)
    before = TrainedIdentity.load(tiny_run)
    ids = harbour.ids()
    assert (len(ids), json.loads((out / "contest.json").read_text())["returning_vessels"] > 0) == (13, True)
    old, new = (one.identifier.mcformer.state_dict() for one in (before, trained))
    assert any(not old[name].equal(new[name]) for name in old)
    assert trained.identifier.cohort.members.any(1).sum() == len(trained.trained_on)
    assert not trained.identifier.patches.project.weight.equal(before.identifier.patches.project.weight)
    retrained = Models(Site(models=out / "bundle", backend="cpu")).embedder
    for embedder in (retrained, DistinctColourEmbedder()):
        switched = Harbour(state, lambda embedder=embedder: embedder)
        assert switched.gallery.model_id == embedder.model_id
        assert all(switched.gallery.observations.get(switched.gallery.observations.views(one)[0]) for one in ids)
    switched.sail(FLEET[0])
    assert [one["vessel_id"] for one in switched.of_kind("identity.matched")] == [ids[1]]
