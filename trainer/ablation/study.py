"""Runs an ablation study: tables whose rows each change one recipe a little, and train from one or more seeds."""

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

from edge.core.errors import HullprintError
from edge.core.settings_file import Strict, read_yaml, validated
from trainer.ablation.held_out import HeldOutSet, Scores
from trainer.ablation.models import TRAINERS
from trainer.data.backdrops import Backdrops
from trainer.data.catalogue import RecordedPassage
from trainer.engine.loop import start_accelerator
from trainer.identity.context import TrainingContext
from trainer.identity.workflow import TrainingData
from trainer.networks.trunks import FrozenTrunk
from trainer.recipe_file import merged, read_recipe
from trainer.recipes.identity import IdentityRecipe

log = logging.getLogger(__name__)

PAPERS = Path(__file__).with_name("papers.yaml")
Model = Literal["plain", "mcformer", "completion", "patches"]


class Table(Strict):
    model: Model
    seeds: PositiveInt = 1
    # Each row's changes to the model's section of the recipe. A row may also change `window`.
    rows: dict[str, dict[str, Any]]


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
        changes = shared | {_section(model): section}
        return read_recipe(IdentityRecipe, self.recipe, merged(self.changes, changes))


def run_study(study: Study, passages: list[RecordedPassage], backdrops: Backdrops, out: Path) -> str:
    """Return the tables in Markdown. Results are cached in `out`, so a row that two tables share is trained once."""
    base = study.recipe_of()
    if not base.frozen_trunk:
        cause = f"Recipe {study.recipe} has no frozen trunk for the rows to share"
        raise HullprintError(cause, "Use `train` and `evaluate` for each row.")
    data = TrainingData.of(base, passages, backdrops)
    device = start_accelerator(base.loop).device
    trunk = FrozenTrunk(base.frozen_trunk, base.crop).to(device)
    samples = data.cached(trunk, out)
    training, set_aside = data.split()
    test = HeldOutSet.of(samples, {name: each for name, each in set_aside.items() if each[0].source == 0})

    def scores(model: Model, recipe: IdentityRecipe) -> Scores:
        own = recipe.model_dump_json(exclude={"loop", "mcformer", "completion", "patches"} - {_section(model)})
        run = out / "rows" / f"{model}-{hashlib.sha256(own.encode()).hexdigest()[:12]}"
        if not (result := run.with_suffix(".json")).exists():
            torch.manual_seed(recipe.seed)
            scorer = TRAINERS[model](TrainingContext(recipe, training, samples, run), trunk, test.windows)
            (run / "result").write_text(json.dumps(test.scores(scorer)))
            (run / "result").replace(result)
            shutil.rmtree(run)
        return dict(json.loads(result.read_text()))

    return "\n\n".join(_markdown(title, table, study, scores) for title, table in study.tables.items())


def _section(model: Model) -> str:
    """The section of the recipe that configures this model. The plain head uses MCFormer's."""
    return "mcformer" if model == "plain" else model


def _markdown(title: str, table: Table, study: Study, scores: Callable[[Model, IdentityRecipe], Scores]) -> str:
    columns = {"mAP": ("whole", "map"), "Rank-1": ("whole", "rank1"), "mAP, partial": ("partial", "map")}
    if table.model == "mcformer":
        columns["mAP, transductive"] = ("transductive", "map")
    lines = [f"### {title}", "", f"| | {' | '.join(columns)} |", "| --- " * (1 + len(columns)) + "|"]
    rows: list[tuple[str, Model, dict[str, Any]]] = [("plain head", "plain", {})]
    for name, model, row in rows + [(name, table.model, row) for name, row in table.rows.items()]:
        log.info("%s: %s", title, name)
        runs = [scores(model, study.recipe_of(model, row, seed)) for seed in range(table.seeds)]
        cells = (_spread([run[method][metric] for run in runs if method in run]) for method, metric in columns.values())
        lines.append(f"| {name} | {' | '.join(cells)} |")
    return "\n".join(lines)


def _spread(values: list[float]) -> str:
    """Format the mean and the standard deviation over seeds, in per cent."""
    deviation = f" ± {100 * np.std(values, ddof=1):.1f}" if values[1:] else ""
    return f"{100 * np.mean(values):.1f}{deviation}" if values else ""
