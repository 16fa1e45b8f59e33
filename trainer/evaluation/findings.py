"""Runs a trial: each model alone, both fused, and again with more and more of the query's hull cut away."""

from dataclasses import dataclass

import numpy as np
import torch
from accelerate import PartialState

from edge.core.errors import HullprintError
from edge.core.pictures import Floats
from edge.reid.embeddings import Embeddings
from edge.reid.fusion import Calibration, compare, nearest_pairs
from trainer.evaluation.ranking import Integers, Labels, Ranking, rank
from trainer.evaluation.trial import Trial
from trainer.identity.describing import describe
from trainer.identity.trained import Trained

HIDDEN_SHARES = (0.0, 0.2, 0.4, 0.6)
MATCHED_BY_PATCH = 500  # for each query; the rest of a larger gallery ranks below these
MOST_OCCLUDED_QUERIES = 1000


@dataclass(frozen=True)
class Findings:
    descriptions: Embeddings  # of the trial's sightings
    single_query: dict[str, Ranking]  # by method
    transductive: dict[str, Ranking]
    by_hidden_share: dict[float, dict[str, Ranking]]


def examine(trained: Trained, trial: Trial) -> Findings:
    identifier, labels = trained.identifier.to(PartialState().device), trial.labels()
    described = describe(identifier, map(trial.window, range(len(labels)))).descriptions
    gallery = described[trial.gallery], labels[trial.gallery]
    single = rank_alone(trained.calibration, described[trial.queries], labels[trial.queries], *gallery)
    if not len(single["fused"]):
        cause = "No query's vessel is in the gallery on another camera"
        raise HullprintError(cause, "Give each test vessel sightings from two cameras, or name no cameras.")
    together = rank_together(trained, described, labels, trial.queries, trial.gallery)

    some = np.random.default_rng(0).permutation(trial.queries)[:MOST_OCCLUDED_QUERIES]
    occluded = {}
    for share in HIDDEN_SHARES:
        cut = (
            describe(identifier, (trial.window(one, share) for one in some)).descriptions if share else described[some]
        )
        occluded[share] = rank_alone(trained.calibration, cut, labels[some], *gallery)
    return Findings(described, single, together, occluded)


def rank_alone(
    calibration: Calibration, queries: Embeddings, query_labels: Labels, gallery: Embeddings, gallery_labels: Labels
) -> dict[str, Ranking]:
    """No score depends on any third window."""

    def score(rows: slice) -> dict[str, Floats]:
        comparison = compare(queries[rows], gallery, nearest_pairs(queries[rows], gallery, MATCHED_BY_PATCH))
        return comparison.cues | {"fused": calibration.similarity(comparison)}

    return rank(score, query_labels, gallery_labels)


@torch.no_grad()
def rank_together(
    trained: Trained, described: Embeddings, labels: Labels, queries: Integers, gallery: Integers
) -> dict[str, Ranking]:
    """As in the paper, global correlation runs over all the queries and the gallery at once."""
    device = next(trained.identifier.parameters()).device
    embeddings = trained.identifier.correlate(torch.from_numpy(described.tokens).to(device)).cpu().numpy()
    asked, known = embeddings[queries], embeddings[gallery]
    return rank(lambda rows: {"mcformer": asked[rows] @ known.T}, labels[queries], labels[gallery])
