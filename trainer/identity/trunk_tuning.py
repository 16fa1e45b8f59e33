"""Tunes the shared trunk's adapters on real returns, before its tokens are cached for the other stages.

A step costs a hundred times as much as one on cached tokens. So the patch head is trained first, and each batch
pairs its vessels with their look-alikes, which leaves few easy pairs.
"""

import logging
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from trainer.data.synthesis import PassageSynthesiser
from trainer.engine.loop import Batch, start_accelerator
from trainer.identity.context import TrainingContext
from trainer.identity.patch_objective import PatchObjective, pooled_similarity
from trainer.identity.sample_source import CachedSampleSource
from trainer.identity.token_cache import TokenCache
from trainer.identity.windows import SourceSampler
from trainer.networks.patch_head import PatchHead
from trainer.networks.trunks import FrozenTrunk

log = logging.getLogger(__name__)

FEWEST_RETURNING = 4  # vessels in a data set
LOOK_ALIKES = 5  # a vessel's partner in a batch is one of this many nearest
UNTUNED_SAMPLES = {"passes": {}, "passes_of_sighting": {"given": 1, "whole": 1}}


class TrunkObjective(PatchObjective):
    def __init__(self, trunk: FrozenTrunk, head: PatchHead) -> None:
        super().__init__(head, query_patches=None)
        self.trunk = trunk

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return super().forward(batch | {"patches": self.trunk(batch["crops"])[0]})


@dataclass(frozen=True)
class LookAlikeSampler(SourceSampler):
    """Half of a batch's vessels are chosen as usual. The others each look like one of those."""

    nearest: dict[int, list[int]]  # for each vessel, the others of its data set, the most alike first

    def __call__(self, number: int, process: int) -> list[int]:
        rng = np.random.default_rng([self.seed, number, process, 1])
        usual = super().__call__(number, process)
        chosen = usual[: len(usual) // 2]
        for vessel in tuple(chosen):
            chosen.append(int(rng.choice([one for one in self.nearest[vessel] if one not in chosen][:LOOK_ALIKES])))
        return chosen


def tune_trunk(trunk: FrozenTrunk, head: PatchHead, context: TrainingContext, synthesiser: PassageSynthesiser) -> None:
    """`context` gives fresh crops. Views that are made from one photograph would teach the trunk only that picture."""
    settings = context.recipe.frozen_trunk
    assert settings and settings.tuning_schedule
    context = _of_returning_vessels(context)
    if not context.vessels:
        log.warning("The trunk is not tuned: no data set has %d vessels with several passages.", FEWEST_RETURNING)
        return
    folder = context.out / "untuned-tokens"
    cache = TokenCache(folder, context.vessels, settings.model_copy(update=UNTUNED_SAMPLES), synthesiser)
    untuned = CachedSampleSource(cache.samples(trunk, start_accelerator(context.recipe.loop)))
    batches = replace(context.window_batches(head.settings), samples=untuned, partial_share=0, look_alikes={})
    context.train_stage("untuned-patches", PatchObjective(head), head.settings.schedule, batches)

    batches = context.window_batches(head.settings, settings.tuning_schedule)
    sampler = LookAlikeSampler(**vars(batches.sampler), nearest=_nearest(head, untuned, batches.sampler))
    batches = replace(batches, sampler=sampler, partial_share=0)
    with trunk.transformer.quick_gradients():
        context.train_stage("trunk", TrunkObjective(trunk, head), settings.tuning_schedule, batches)


def _of_returning_vessels(context: TrainingContext) -> TrainingContext:
    returning = {name: passages for name, passages in context.vessels.items() if passages[1:]}
    sources = [passages[0].source for passages in returning.values()]
    kept = {name: each for name, each in returning.items() if sources.count(each[0].source) >= FEWEST_RETURNING}
    return replace(context, vessels=kept)


@torch.no_grad()
def _nearest(head: PatchHead, untuned: CachedSampleSource, sampler: SourceSampler) -> dict[int, list[int]]:
    """Compares the vessels by the first crop of each."""
    device = head.row_bias.device
    crops = [samples[0].tensors["patches"][:1] for samples in untuned.samples.values()]
    nearest: dict[int, list[int]] = {}
    for members in sampler.members:
        read = torch.stack([head.read_crops(crops[one].to(device)) for one in members])
        whole_hulls = torch.tensor([0.0, 1.0], device=device).expand(len(members), 1, 2)
        order = pooled_similarity(head(read, whole_hulls))[0].argsort(descending=True).cpu().numpy()
        nearest |= dict(zip(members, np.array(members)[order].tolist(), strict=True))
    return nearest
