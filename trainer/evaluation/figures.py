"""The pictures of a report."""

from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy.special import expit

from edge.core.pictures import Picture
from edge.reid.fusion import Calibration, compare, nearest_pairs
from trainer.evaluation.findings import MATCHED_BY_PATCH, Findings
from trainer.evaluation.ranking import SCORE_EDGES, Ranking
from trainer.evaluation.trial import Trial
from trainer.identity.describing import describe
from trainer.identity.trained import Trained

EXAMPLES = 6
RETRIEVED = 6
RIGHT, WRONG = "#1a9850", "#d73027"


def retrievals(trained: Trained, trial: Trial, findings: Findings) -> Figure:
    figure, axes = _sheet(1 + RETRIEVED, ["query", *(f"rank {n + 1}" for n in range(RETRIEVED))])
    labels, examples = trial.labels(), _examples(trial)
    queries, gallery = findings.descriptions[examples], findings.descriptions[trial.gallery]
    comparison = compare(queries, gallery, nearest_pairs(queries, gallery, MATCHED_BY_PATCH))
    for row, query, scores in zip(axes, examples, trained.calibration.similarity(comparison), strict=False):
        counted = ~labels[trial.gallery].too_easy_for(labels[query])
        row[0].imshow(_picture(trial, query))
        for cell, found in zip(row[1:], trial.gallery[counted][np.argsort(-scores[counted])], strict=False):
            cell.imshow(_picture(trial, found))
            colour = RIGHT if labels.vessel[found] == labels.vessel[query] else WRONG
            cell.spines[:].set(visible=True, color=colour, linewidth=4)
    return figure


def cmc(findings: Findings) -> Figure:
    figure = Figure((6, 4), layout="constrained")
    plot, ranks = figure.subplots(), range(1, 21)
    for method, ranking in findings.single_query.items():
        plot.plot(ranks, [ranking.within(rank) for rank in ranks], label=method)
    plot.plot(ranks, [findings.transductive["mcformer"].within(rank) for rank in ranks], "--", label="transductive")
    plot.set(xlabel="rank", ylabel="share of queries answered", xticks=[1, 5, 10, 15, 20])
    plot.legend()
    return figure


def reliability(calibration: Calibration, fused: Ranking) -> Figure:
    """Pairs grouped by their probability, with the trial's own share of true pairs as the prior."""
    true, pairs = fused.true_scores, fused.true_scores + fused.false_scores
    log_ratios = SCORE_EDGES * sum(calibration.whole.cues.values()) + calibration.whole.bias
    stated = expit(log_ratios + np.log(true.sum() / fused.false_scores.sum()))
    count, claimed, found = (np.histogram(stated, 10, (0, 1), weights=one)[0] for one in (pairs, pairs * stated, true))
    figure = Figure((5, 4), layout="constrained")
    plot, used = figure.subplots(), count > 0
    plot.plot([0, 1], [0, 1], color="lightgrey")
    plot.plot(claimed[used] / count[used], found[used] / count[used], "o-")
    plot.set(xlabel="stated probability", ylabel="share of pairs that show one vessel")
    return figure


@torch.no_grad()
def attention(trained: Trained, trial: Trial) -> Figure:
    identifier, parts = trained.identifier, trained.identifier.recipe.mcformer.parts
    figure, axes = _sheet(2 + parts, ["crop", "class token", *(f"part {n + 1}" for n in range(parts))])
    pictures = np.stack([_picture(trial, item) for item in _examples(trial)])
    crops = torch.from_numpy(pictures).to(next(identifier.parameters()).device)
    maps = identifier.mcformer.encoder.attention(identifier.trunk(crops)[0] if identifier.trunk else crops)
    for row, picture, looks in zip(axes, pictures, maps.cpu().numpy(), strict=False):
        row[0].imshow(picture)
        for cell, look in zip(row[1:], looks, strict=True):
            extent = cell.imshow(picture).get_extent()
            cell.imshow(look, "inferno", alpha=0.6, interpolation="bilinear", extent=extent)
    return figure


def visibility(trained: Trained, trial: Trial) -> Figure:
    figure, axes = _sheet(4, ["whole", "seen, by component", "half cut away", "seen, by component"])
    for row, item in zip(axes, _examples(trial), strict=False):
        for (shown, bars), hidden in zip(row.reshape(2, 2), (0, 0.5), strict=True):
            (seen,) = describe(trained.identifier, [trial.window(item, hidden)]).descriptions.seen
            shown.imshow(_picture(trial, item, hidden))
            bars.bar(range(len(seen)), seen)
            bars.set_ylim(0, 1)
    return figure


def _examples(trial: Trial) -> list[int]:
    """Drawn at random, and so not the best."""
    return [int(item) for item in np.random.default_rng(0).permutation(trial.queries)[:EXAMPLES]]


def _picture(trial: Trial, item: int, hidden: float = 0) -> Picture:
    return np.asarray(trial.window(item, hidden).source.tensors["crops"][0])


def _sheet(columns: int, titles: list[str]) -> tuple[Figure, Any]:
    figure = Figure((1.9 * columns, 1.1 * EXAMPLES), layout="constrained")
    axes = figure.subplots(EXAMPLES, columns, subplot_kw={"xticks": [], "yticks": []})
    for cell in axes.flat:
        cell.spines[:].set_visible(False)
    for cell, title in zip(axes[0], titles, strict=True):
        cell.set_title(title)
    return figure, axes
