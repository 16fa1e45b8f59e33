import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_curve, top_k_accuracy_score

from trainer.evaluation import ranking
from trainer.evaluation.ranking import UNKNOWN_CAMERA, RankingLabels, rank


def ranked(scores, queries, gallery):
    return rank(lambda rows: {"method": scores[rows]}, queries, gallery)["method"]


def test_map_and_true_match_rates_agree_with_scikit_learn(monkeypatch):
    monkeypatch.setattr(ranking, "CHUNK_ENTRIES", 1)
    rng = np.random.default_rng(0)
    labels = RankingLabels(rng.integers(20, size=400), rng.integers(3, size=400), np.arange(400))
    queries = labels[:100]
    gallery = labels[100:]
    same = queries.vessel[:, None] == gallery.vessel
    counted = ~(same & (queries.camera[:, None] == gallery.camera))
    scores = rng.normal(0.4 * same, 0.2)
    found = ranked(scores, queries, gallery).metrics()
    precisions = [average_precision_score(same[row, kept], scores[row, kept]) for row, kept in enumerate(counted)]
    assert found["map"] == pytest.approx(np.mean(precisions))
    false, true, _ = roc_curve(same[counted], scores[counted], drop_intermediate=False)
    for rate in (0.01, 0.001):
        assert found[f"true_at_{rate}_false"] == pytest.approx(true[false <= rate].max(), abs=0.004)


def test_ranks_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    nowhere = np.full(230, UNKNOWN_CAMERA)
    labels = RankingLabels(np.r_[np.arange(30), rng.integers(30, size=200)], nowhere, np.arange(230))
    scores = rng.normal(0.3 * np.eye(30)[labels.vessel[30:]], 0.2)
    found = ranked(scores, labels[30:], labels[:30]).metrics()
    for k in (1, 5, 10):
        assert found[f"rank{k}"] == pytest.approx(top_k_accuracy_score(labels.vessel[30:], scores, k=k))
    assert found["true_at_0.0001_false"] is None


def test_a_model_that_scores_everything_alike_gains_nothing():
    labels = RankingLabels(np.array([0, 0, 1, 1]), np.full(4, UNKNOWN_CAMERA), np.arange(4))
    found = ranked(np.ones((4, 4)), labels, labels).metrics()
    assert (found["rank1"], found["map"]) == (0, pytest.approx(1 / 3))
