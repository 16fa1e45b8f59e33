"""Writes evaluation results as an HTML page and as JSON."""

import json
from html import escape
from pathlib import Path

from trainer.evaluation import figures
from trainer.evaluation.evaluation_set import EvaluationSet
from trainer.evaluation.ranking import FALSE_MATCH_RATES, Ranking
from trainer.evaluation.results import EvaluationResults
from trainer.identity.trained import TrainedIdentity

FORMAT_VERSION = 1
COLUMNS = ["mAP", "Rank-1", "Rank-5", "Rank-10", *(f"true@{rate:g}" for rate in FALSE_MATCH_RATES)]


def summary(results: EvaluationResults) -> str:
    """Format the results as text. `true@0.01` is the true-match rate at a false-match rate of 0.01."""
    tables = {"single query": results.single_query, "transductive": results.transductive}
    tables |= {f"{share:.0%} of the hull hidden": one for share, one in results.by_hidden_share.items()}
    return "\n\n".join(_table(title, rankings) for title, rankings in tables.items())


def write_report(out: Path, trained: TrainedIdentity, test_set: EvaluationSet, results: EvaluationResults) -> Path:
    out.mkdir(parents=True, exist_ok=True)
    queries = len(results.single_query["fused"])
    metrics = {
        "format_version": FORMAT_VERSION,
        "method": test_set.method,
        "queries": queries,
        "gallery": len(test_set.gallery),
        "single_query": _metrics(results.single_query),
        "transductive": _metrics(results.transductive),
        "by_hidden_share": {share: _metrics(one) for share, one in results.by_hidden_share.items()},
    }
    (out / "metrics.json").write_text(json.dumps(metrics, indent=1))
    pictures = {
        "retrievals": ("Ranked retrievals, fused; green is right", figures.retrievals(trained, test_set, results)),
        "cmc": ("CMC", figures.cmc(results)),
        "calibration": ("Calibration", figures.reliability(trained.calibration, results.single_query["fused"])),
        "attention": ("MCFormer's attention", figures.attention(trained, test_set)),
        "visibility": ("Completion's visibility", figures.visibility(trained, test_set)),
    }
    page = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Hullprint evaluation</title>',
        "<style>body { font-family: sans-serif; max-width: 70em; margin: auto } img { max-width: 100% }</style>",
        f"<h1>{queries} queries, {len(test_set.gallery)} in the gallery</h1><p>{escape(test_set.method)}",
        "<p>true@0.01 is the share of true pairs that pass the threshold which 0.01 of false pairs pass.",
        f"<pre>{escape(summary(results))}</pre>",
    ]
    for name, (title, figure) in pictures.items():
        figure.savefig(out / f"{name}.png")
        page.append(f'<h2>{escape(title)}</h2><img src="{name}.png" alt="{escape(title)}">')
    (out / "report.html").write_text("\n".join(page), "utf-8")
    return out / "report.html"


def _metrics(rankings: dict[str, Ranking]) -> dict[str, dict[str, float | None]]:
    return {method: ranking.metrics() for method, ranking in rankings.items()}


def _table(title: str, rankings: dict[str, Ranking]) -> str:
    rows = [[title, *COLUMNS]]
    for method, metrics in _metrics(rankings).items():
        rows.append([f"  {method}", *("-" if value is None else f"{value:.3f}" for value in metrics.values())])
    return "\n".join(f"{name:24}" + "".join(f"{cell:>12}" for cell in cells) for name, *cells in rows)
