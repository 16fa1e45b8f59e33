"""What all stages of identity training share: the vessels, the batches, the optimiser and the loop."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import torch
from accelerate import PartialState
from torch import nn

from trainer.data.catalogue import RecordedPassage
from trainer.engine.loop import MakeBatch, Objective, StageSchedule, fit
from trainer.identity.losses import IdentityCriterion
from trainer.identity.sample_source import SampleSource
from trainer.identity.token_cache import fingerprint
from trainer.identity.windows import SourceSampler, WindowBatches
from trainer.recipes.identity import IdentityRecipe, ModelSettings, PatchSettings, Schedule


@dataclass(frozen=True)
class TrainingContext:
    recipe: IdentityRecipe
    vessels: dict[str, list[RecordedPassage]]
    samples: SampleSource
    out: Path
    look_alikes: dict[str, list[str]] = field(default_factory=dict)  # as in `WindowBatches`

    def sampler(self, schedule: Schedule) -> SourceSampler:
        return SourceSampler.of(self.vessels, schedule.vessels, PartialState().num_processes, self.recipe.seed)

    def steps(self, schedule: Schedule) -> int:
        return self.sampler(schedule).steps(schedule, self.recipe.loop.accumulate)

    def criterion(self, model: ModelSettings, schedule: Schedule, width: int | None = None) -> IdentityCriterion:
        torch.manual_seed(self.recipe.seed)  # so that the result is the same after a resume
        return IdentityCriterion(model.loss, width or model.width, len(self.vessels), self.steps(schedule))

    def window_batches(self, model: ModelSettings | PatchSettings, schedule: Schedule | None = None) -> WindowBatches:
        schedule = schedule or model.schedule
        sampler = self.sampler(schedule)
        return WindowBatches(
            self.samples,
            self.vessels,
            sampler,
            schedule.windows,
            self.recipe.window,
            model.partial_share,
            self.look_alikes,
        )

    def train_stage(self, name: str, objective: Objective, schedule: Schedule, batches: MakeBatch) -> None:
        steps = self.steps(schedule)
        stage = StageSchedule(
            name, steps, int(steps * schedule.warm_up_share), self.recipe.seed, self._origin | {"steps": steps}
        )
        fit(objective, _optimiser(objective, schedule), batches, stage, self.recipe.loop, self.out)

    @cached_property
    def _origin(self) -> dict[str, object]:
        """The recipe and the data, as a checkpoint must have them to be resumed."""
        return self.recipe.model_dump(mode="json", exclude={"loop", "turning", "defaults"}) | {
            "data": fingerprint(self.vessels)
        }


def _optimiser(objective: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, weight in objective.named_parameters():
        rate = schedule.trunk_rate if schedule.trunk_rate and ".backbone." in name else schedule.rate
        groups.setdefault((rate, schedule.weight_decay if weight.dim() > 1 else 0), []).append(weight)
    parameter_groups = [
        {"params": weights, "lr": rate, "weight_decay": decay} for (rate, decay), weights in groups.items()
    ]
    if schedule.optimiser == "sgd":
        return torch.optim.SGD(parameter_groups, momentum=0.9)
    return (torch.optim.AdamW if schedule.optimiser == "adamw" else torch.optim.Adam)(parameter_groups, fused=True)
