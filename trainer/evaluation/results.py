"""Ranks a test set by each cue alone and by all cues fused, also with parts of the query's hull cut away."""

from dataclasses import dataclass

import numpy as np
import torch
from accelerate import PartialState

from edge.core.errors import HullprintError
from edge.core.pictures import Floats
from edge.inference.calibration import Calibration
from edge.reid.comparison import compare, nearest_pairs
from edge.reid.embeddings import Embeddings
from trainer.evaluation.evaluation_set import EvaluationSet
from trainer.evaluation.ranking import Integers, Ranking, RankingLabels, rank
from trainer.identity.embedding import embed_windows
from trainer.identity.trained import TrainedIdentity

HIDDEN_SHARES = (0.0, 0.2, 0.4, 0.6)
# Patches are matched for this many nearest gallery items of each query. All others rank below them.
PATCH_SHORTLIST = 500
MOST_OCCLUDED_QUERIES = 1000


@dataclass(frozen=True)
class EvaluationResults:
    embeddings: Embeddings  # one row for each passage of the test set
    single_query: dict[str, Ranking]  # by method
    transductive: dict[str, Ranking]
    by_hidden_share: dict[float, dict[str, Ranking]]


def evaluate_models(trained: TrainedIdentity, test_set: EvaluationSet) -> EvaluationResults:
    identifier = trained.identifier.to(PartialState().device)
    labels = test_set.labels()
    embedded = embed_windows(identifier, map(test_set.window, range(len(labels)))).embeddings
    gallery = embedded[test_set.gallery], labels[test_set.gallery]
    single = rank_single_query(trained.calibration, embedded[test_set.queries], labels[test_set.queries], *gallery)
    if not len(single["fused"]):
        cause = "No query's vessel is in the gallery on another camera"
        raise HullprintError(cause, "Give each test vessel passages from two cameras, or name no cameras.")
    transductive = rank_transductive(trained, embedded, labels, test_set.queries, test_set.gallery)

    sampled = np.random.default_rng(0).permutation(test_set.queries)[:MOST_OCCLUDED_QUERIES]
    occluded = {}
    for share in HIDDEN_SHARES:
        cut = (
            embed_windows(identifier, (test_set.window(one, share) for one in sampled)).embeddings
            if share
            else embedded[sampled]
        )
        occluded[share] = rank_single_query(trained.calibration, cut, labels[sampled], *gallery)
    return EvaluationResults(embedded, single, transductive, occluded)


def rank_single_query(
    calibration: Calibration,
    queries: Embeddings,
    query_labels: RankingLabels,
    gallery: Embeddings,
    gallery_labels: RankingLabels,
) -> dict[str, Ranking]:
    """Rank as the daemon does: the score of a pair does not depend on any other window."""

    def score(rows: slice) -> dict[str, Floats]:
        comparison = compare(queries[rows], gallery, nearest_pairs(queries[rows], gallery, PATCH_SHORTLIST))
        return comparison.cues | {"fused": calibration.similarity(comparison)}

    return rank(score, query_labels, gallery_labels)


@torch.no_grad()
def rank_transductive(
    trained: TrainedIdentity, embedded: Embeddings, labels: RankingLabels, queries: Integers, gallery: Integers
) -> dict[str, Ranking]:
    """Rank as the MCFormer paper does: global correlation runs over all queries and the gallery at once."""
    device = next(trained.identifier.parameters()).device
    embeddings = trained.identifier.correlate(torch.from_numpy(embedded.tokens).to(device)).cpu().numpy()
    query_embeddings = embeddings[queries]
    gallery_embeddings = embeddings[gallery]
    return rank(
        lambda rows: {"mcformer": query_embeddings[rows] @ gallery_embeddings.T}, labels[queries], labels[gallery]
    )
