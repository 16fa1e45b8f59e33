"""Writes the findings: a page for people, and JSON for programs."""

import json
from html import escape
from pathlib import Path

from trainer.evaluation import figures
from trainer.evaluation.findings import Findings
from trainer.evaluation.ranking import FALSE_MATCH_RATES, Ranking
from trainer.evaluation.trial import Trial
from trainer.identity.trained import Trained

FORMAT_VERSION = 1
COLUMNS = ["mAP", "Rank-1", "Rank-5", "Rank-10", *(f"true@{rate:g}" for rate in FALSE_MATCH_RATES)]


def summary(findings: Findings) -> str:
    """`true@0.01` is the share of true pairs accepted at the threshold that accepts 0.01 of false ones."""
    tables = {"single query": findings.single_query, "transductive": findings.transductive}
    tables |= {f"{share:.0%} of the hull hidden": one for share, one in findings.by_hidden_share.items()}
    return "\n\n".join(_table(title, rankings) for title, rankings in tables.items())


def write_report(out: Path, trained: Trained, trial: Trial, findings: Findings) -> Path:
    out.mkdir(parents=True, exist_ok=True)
    queries = len(findings.single_query["fused"])
    metrics = {
        "format_version": FORMAT_VERSION,
        "method": trial.method,
        "queries": queries,
        "gallery": len(trial.gallery),
        "single_query": _metrics(findings.single_query),
        "transductive": _metrics(findings.transductive),
        "by_hidden_share": {share: _metrics(one) for share, one in findings.by_hidden_share.items()},
    }
    (out / "metrics.json").write_text(json.dumps(metrics, indent=1))
    pictures = {
        "retrievals": ("Ranked retrievals, fused; green is right", figures.retrievals(trained, trial, findings)),
        "cmc": ("CMC", figures.cmc(findings)),
        "calibration": ("Calibration", figures.reliability(trained.calibration, findings.single_query["fused"])),
        "attention": ("MCFormer's attention", figures.attention(trained, trial)),
        "visibility": ("Completion's visibility", figures.visibility(trained, trial)),
    }
    page = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Hullprint evaluation</title>',
        "<style>body { font-family: sans-serif; max-width: 70em; margin: auto } img { max-width: 100% }</style>",
        f"<h1>{queries} queries, {len(trial.gallery)} in the gallery</h1><p>{escape(trial.method)}",
        "<p>true@0.01 is the share of true pairs that pass the threshold which 0.01 of false pairs pass.",
        f"<pre>{escape(summary(findings))}</pre>",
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
