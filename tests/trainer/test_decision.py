"""The fitting of the decision, the labels that it learns from, and the verifier that goes with new models."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

from edge.core.settings import IdentitySettings
from edge.inference.decision import Decision
from edge.inference.verifier import Verifier
from edge.reid.known import Observed
from edge.reid.regression import LINK_TERMS, Case, regression
from edge.reid.scorer import Scorer
from tests.edge.painted import PaintedEmbedder, description
from tests.trainer.tiny import recipe, write_fleet
from trainer.data.backdrops import Backdrops
from trainer.data.catalogue import RecordedPassage, read_catalogue
from trainer.data.synthesis import Augmentation
from trainer.identity.cases import Compared
from trainer.identity.context import TrainingContext
from trainer.identity.decision import fit_decision
from trainer.identity.replay import Label, Traffic, replay
from trainer.identity.training_data import TrainingData
from trainer.identity.windows import UNNAMED
from trainer.verifier.transfer import reading_other_tokens

MANIFEST = PaintedEmbedder.manifest
SETTINGS = IdentitySettings(match_probability=0.8)


def traffic(seed, is_asked=True):
    """Vessels that are told apart more finely than the painted calibration believes."""
    rng = np.random.default_rng(seed)
    colours = rng.normal(size=(25, 6))
    vessels = rng.integers(len(colours), size=75)
    embeddings = [description(colours[one] + rng.normal(0, 0.6, 6)) for one in vessels]
    passages = [Observed(f"{seed}/{number}", None, one) for number, one in enumerate(embeddings)]
    labels = {one.track_id: Label(str(vessel), set(), is_asked) for one, vessel in zip(passages, vessels, strict=True)}
    return Traffic(passages, labels)


def wrong_matches(decision, unseen):
    owners, wrong = {}, 0
    for step in replay(unseen, Scorer(MANIFEST.model_copy(update={"decision": decision}), SETTINGS), SETTINGS):
        vessel = unseen.labels[step.track_id].vessel
        wrong += owners.setdefault(step.vessel_id, vessel) != vessel
    return wrong


def test_a_fitted_decision_makes_fewer_wrong_matches_among_other_vessels(monkeypatch):
    monkeypatch.setattr("trainer.identity.cases.SMALL_GALLERIES", (3, 8))
    decision = fit_decision(MANIFEST, [(traffic(0), Compared())])
    assert wrong_matches(decision, traffic(1)) < wrong_matches(Decision(), traffic(1)) / 2


def test_vessels_that_were_trained_on_teach_the_decision_nothing():
    assert fit_decision(MANIFEST, [(traffic(0, is_asked=False), Compared())]) == MANIFEST.decision


def test_the_fitted_probabilities_are_those_of_the_cases():
    rng = np.random.default_rng(0)
    ratios, near = rng.normal(6, 4, 4000), rng.uniform(0, 9, 4000)
    truth = expit(0.6 * ratios - 0.4 * near - 2)
    terms = [{"likeness": ratio, "near": level} for ratio, level in zip(ratios, near, strict=True)]
    cases = [Case(one, rng.random() < p, str(n), 1) for n, (one, p) in enumerate(zip(terms, truth, strict=True))]
    link = regression(cases, LINK_TERMS, Decision().link, offset=1)
    found = [expit(1 + link(one)) for one in terms]
    assert found == pytest.approx(truth, abs=0.05)


def test_an_unnamed_look_alike_is_a_negative_only_for_vessels_that_it_surely_is_not(tmp_path):
    named = read_catalogue(write_fleet(tmp_path / "data", range(8))).train
    rows = [f"{one.frames[0]},{one.vessel},f.{one.vessel[-1]}" for one in named]
    rows += [f"{write_fleet(tmp_path / 'more', [20 + n])}/vessel {20 + n}/port.png,,f.{n}" for n in range(8)]
    (tmp_path / "looks.csv").write_text("\n".join(["path,vessel,look", *rows]))
    data = TrainingData.of(recipe(), read_catalogue(tmp_path / "looks.csv").train, Backdrops())
    training, _ = data.split()

    def looks(passages: list[RecordedPassage]):
        return {one.look for one in passages}

    for vessel, passages in data.vessels.items():
        others = {look for name in data.look_alikes[vessel] for look in looks(data.sampled[name])}
        assert others == {f"f.{n}" for n in range(8)} - looks(passages)

    context = TrainingContext(data.recipe, training, data.fresh(Augmentation()), Path(), data.look_alikes)
    batch = context.window_batches(data.recipe.patches)(0, 0)
    unnamed = batch["vessel"] == UNNAMED
    assert batch["different"][unnamed].any(1).all()
    assert unnamed.any()
    assert not batch["different"][unnamed][:, unnamed].any()


def test_a_verifier_says_the_same_from_the_tokens_of_another_trunk():
    rng = np.random.default_rng(0)
    verifier = Verifier(*(rng.normal(size=shape) for shape in ((6, 5), 5, (5, 4), 4, 6)))
    old = rng.normal(size=(300, 6))
    new = old @ np.linalg.qr(rng.normal(size=(6, 6)))[0] + 1
    assert reading_other_tokens(verifier, old[:200], new[:200])(new[200:]) == pytest.approx(
        verifier(old[200:]), abs=0.01
    )
