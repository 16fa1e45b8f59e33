"""A study is tables of rows. Each row changes one recipe a little, and is trained from one seed or several."""

import hashlib
import json
import logging
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import PositiveInt

from edge.errors import HullprintError
from edge.settings_file import Strict, read_yaml, validated
from trainer.ablation.contestants import CONTESTANTS
from trainer.data.backdrops import Backdrops
from trainer.data.catalogue import Sighting, by_vessel
from trainer.engine.loop import start_accelerator
from trainer.evaluation.ranking import UNKNOWN_CAMERA, Labels, rank
from trainer.identity.recipe import IdentityRecipe
from trainer.identity.school import School
from trainer.identity.windows import Window, survey
from trainer.identity.workflow import Material
from trainer.networks.trunks import FrozenTrunk
from trainer.recipe_file import merged, read_recipe

log = logging.getLogger(__name__)

PAPERS = Path(__file__).with_name("papers.yaml")
Model = Literal["plain", "mcformer", "completion"]
Scores = dict[str, dict[str, float]]  # by method, by metric
WHOLE_WINDOWS = 2  # of each vessel, beside all of its sliding ones


class Table(Strict):
    model: Model
    seeds: PositiveInt = 1
    rows: dict[str, dict[str, Any]]  # the changes to the model's section of the recipe, or to `window`


class Study(Strict):
    recipe: str = "edge"
    changes: dict[str, Any] = {}
    tables: dict[str, Table]

    @classmethod
    def read(cls, path: Path) -> Self:
        return validated(cls, read_yaml(path), path, "docs/training.md")

    def recipe_of(self, model: Model = "plain", row: dict[str, Any] | None = None, seed: int = 0) -> IdentityRecipe:
        section = dict(row or {})
        shared = {"seed": seed} | ({"window": section.pop("window")} if "window" in section else {})
        changes = shared | {"completion" if model == "completion" else "mcformer": section}
        return read_recipe(IdentityRecipe, self.recipe, merged(self.changes, changes))


def run_study(study: Study, sightings: list[Sighting], backdrops: Backdrops, out: Path) -> str:
    """The tables, in Markdown. Each result is kept in `out`, and a row that two tables share is trained once."""
    base = study.recipe_of()
    if not base.frozen_trunk:
        cause = f"Recipe {study.recipe} has no frozen trunk for the rows to share"
        raise HullprintError(cause, "Use `train` and `evaluate` for each row.")
    material, device = Material(base, by_vessel(sightings), backdrops), start_accelerator(base.loop).device
    trunk = FrozenTrunk(base.frozen_trunk, base.crop).to(device)
    stock, (learning, aside) = material.cached(trunk, out / "tokens"), material.divided()
    test = hard_windows(list(survey(stock, aside)))
    labels = Labels(np.array([one.vessel for one in test]), np.full(len(test), UNKNOWN_CAMERA), np.arange(len(test)))

    def scores(model: Model, recipe: IdentityRecipe) -> Scores:
        own = recipe.model_dump_json(exclude={"loop", "mcformer" if model == "completion" else "completion"})
        run = out / "rows" / f"{model}-{hashlib.sha256(own.encode()).hexdigest()[:12]}"
        if not (result := run.with_suffix(".json")).exists():
            torch.manual_seed(recipe.seed)
            rankings = rank(CONTESTANTS[model](School(recipe, learning, stock, run), trunk, test), labels, labels)
            (run / "result").write_text(json.dumps({method: one.metrics() for method, one in rankings.items()}))
            (run / "result").replace(result)
            shutil.rmtree(run)
        return dict(json.loads(result.read_text()))

    return "\n\n".join(_markdown(title, table, study, scores) for title, table in study.tables.items())


def hard_windows(windows: list[Window]) -> list[Window]:
    """Mostly stretches of hulls, some of which have nothing in common. Whole views alone are all but solved."""
    whole: dict[int, list[Window]] = {}
    for window in windows:
        if window.source.kind != "sliding":
            whole.setdefault(window.vessel, []).append(window)
    partial = [window for window in windows if window.source.kind == "sliding"]
    return partial + [window for each in whole.values() for window in each[:WHOLE_WINDOWS]]


def _markdown(title: str, table: Table, study: Study, scores: Callable[[Model, IdentityRecipe], Scores]) -> str:
    methods = ("single", "transductive") if table.model == "mcformer" else ("single",)
    columns = [(method, metric) for method in methods for metric in ("map", "rank1")]
    names = ["mAP", "Rank-1", "mAP, transductive", "Rank-1, transductive"][: len(columns)]
    lines = [f"### {title}", "", f"| | {' | '.join(names)} |", "| --- " * (1 + len(columns)) + "|"]
    rows: list[tuple[str, Model, dict[str, Any]]] = [("plain head", "plain", {})]
    for name, model, row in rows + [(name, table.model, row) for name, row in table.rows.items()]:
        log.info("%s: %s", title, name)
        runs = [scores(model, study.recipe_of(model, row, seed)) for seed in range(table.seeds)]
        cells = (_spread([run[method][metric] for run in runs if method in run]) for method, metric in columns)
        lines.append(f"| {name} | {' | '.join(cells)} |")
    return "\n".join(lines)


def _spread(values: list[float]) -> str:
    """In per cent: the mean, and the standard deviation over seeds."""
    deviation = f" ± {100 * np.std(values, ddof=1):.1f}" if values[1:] else ""
    return f"{100 * np.mean(values):.1f}{deviation}" if values else ""
