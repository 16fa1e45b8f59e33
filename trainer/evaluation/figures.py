"""The figures of an evaluation report."""

from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy.special import expit

from edge.core.pictures import Picture
from edge.inference.calibration import Calibration
from edge.reid.comparison import compare, nearest_pairs
from trainer.evaluation.evaluation_set import EvaluationSet
from trainer.evaluation.ranking import SCORE_EDGES, Ranking
from trainer.evaluation.results import PATCH_SHORTLIST, EvaluationResults
from trainer.identity.embedding import embed_windows
from trainer.identity.trained import TrainedIdentity

EXAMPLES = 6
RETRIEVED = 6
RIGHT = "#1a9850"
WRONG = "#d73027"


def retrievals(trained: TrainedIdentity, test_set: EvaluationSet, results: EvaluationResults) -> Figure:
    """Some queries, each beside its best matches in the gallery."""
    figure, axes = _grid(1 + RETRIEVED, ["query", *(f"rank {n + 1}" for n in range(RETRIEVED))])
    labels = test_set.labels()
    examples = _examples(test_set)
    queries = results.embeddings[examples]
    gallery = results.embeddings[test_set.gallery]
    comparison = compare(queries, gallery, nearest_pairs(queries, gallery, PATCH_SHORTLIST))
    for row, query, scores in zip(axes, examples, trained.calibration.similarity(comparison), strict=False):
        counted = ~labels[test_set.gallery].too_easy_for(labels[query])
        row[0].imshow(_picture(test_set, query))
        for cell, found in zip(row[1:], test_set.gallery[counted][np.argsort(-scores[counted])], strict=False):
            cell.imshow(_picture(test_set, found))
            colour = RIGHT if labels.vessel[found] == labels.vessel[query] else WRONG
            cell.spines[:].set(visible=True, color=colour, linewidth=4)
    return figure


def cmc(results: EvaluationResults) -> Figure:
    """The cumulative matching characteristic: the share of queries with a true match within each rank."""
    figure = Figure((6, 4), layout="constrained")
    plot = figure.subplots()
    ranks = range(1, 21)
    for method, ranking in results.single_query.items():
        plot.plot(ranks, [ranking.within(rank) for rank in ranks], label=method)
    plot.plot(ranks, [results.transductive["mcformer"].within(rank) for rank in ranks], "--", label="transductive")
    plot.set(xlabel="rank", ylabel="share of queries answered", xticks=[1, 5, 10, 15, 20])
    plot.legend()
    return figure


def reliability(calibration: Calibration, fused: Ranking) -> Figure:
    """Stated against observed probability. The prior is the test set's own share of true pairs."""
    true = fused.true_scores
    pairs = fused.true_scores + fused.false_scores
    log_ratios = SCORE_EDGES * sum(calibration.whole.cues.values()) + calibration.whole.bias
    stated = expit(log_ratios + np.log(true.sum() / fused.false_scores.sum()))
    count, claimed, found = (np.histogram(stated, 10, (0, 1), weights=one)[0] for one in (pairs, pairs * stated, true))
    figure = Figure((5, 4), layout="constrained")
    plot = figure.subplots()
    used = count > 0
    plot.plot([0, 1], [0, 1], color="lightgrey")
    plot.plot(claimed[used] / count[used], found[used] / count[used], "o-")
    plot.set(xlabel="stated probability", ylabel="share of pairs that show one vessel")
    return figure


@torch.no_grad()
def attention(trained: TrainedIdentity, test_set: EvaluationSet) -> Figure:
    """MCFormer's attention maps for some queries."""
    identifier = trained.identifier
    parts = trained.identifier.recipe.mcformer.parts
    figure, axes = _grid(2 + parts, ["crop", "class token", *(f"part {n + 1}" for n in range(parts))])
    pictures = np.stack([_picture(test_set, item) for item in _examples(test_set)])
    crops = torch.from_numpy(pictures).to(next(identifier.parameters()).device)
    maps = identifier.mcformer.encoder.attention(identifier.trunk(crops)[0] if identifier.trunk else crops)
    for row, picture, token_maps in zip(axes, pictures, maps.cpu().numpy(), strict=False):
        row[0].imshow(picture)
        for cell, token_map in zip(row[1:], token_maps, strict=True):
            extent = cell.imshow(picture).get_extent()
            cell.imshow(token_map, "inferno", alpha=0.6, interpolation="bilinear", extent=extent)
    return figure


def visibility(trained: TrainedIdentity, test_set: EvaluationSet) -> Figure:
    """The estimated visibility of each hull component, for some whole queries and for halves of them."""
    figure, axes = _grid(4, ["whole", "seen, by component", "half cut away", "seen, by component"])
    for row, item in zip(axes, _examples(test_set), strict=False):
        for (shown, bars), hidden in zip(row.reshape(2, 2), (0, 0.5), strict=True):
            (seen,) = embed_windows(trained.identifier, [test_set.window(item, hidden)]).embeddings.seen
            shown.imshow(_picture(test_set, item, hidden))
            bars.bar(range(len(seen)), seen)
            bars.set_ylim(0, 1)
    return figure


def _examples(test_set: EvaluationSet) -> list[int]:
    """Choose the example queries at random, so that the figures do not show only good cases."""
    return [int(item) for item in np.random.default_rng(0).permutation(test_set.queries)[:EXAMPLES]]


def _picture(test_set: EvaluationSet, item: int, hidden: float = 0) -> Picture:
    return np.asarray(test_set.window(item, hidden).source.tensors["crops"][0])


def _grid(columns: int, titles: list[str]) -> tuple[Figure, Any]:
    figure = Figure((1.9 * columns, 1.1 * EXAMPLES), layout="constrained")
    axes = figure.subplots(EXAMPLES, columns, subplot_kw={"xticks": [], "yticks": []})
    for cell in axes.flat:
        cell.spines[:].set_visible(False)
    for cell, title in zip(axes[0], titles, strict=True):
        cell.set_title(title)
    return figure, axes
