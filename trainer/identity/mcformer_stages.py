"""MCFormer's stages of training: the encoder, the two correlations, the fusion, and all of them together."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from accelerate import Accelerator, PartialState
from accelerate.utils import broadcast
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from trainer.engine.loop import Batch, Objective
from trainer.identity.context import TrainingContext
from trainer.identity.losses import IdentityCriterion
from trainer.identity.windows import SourceSampler, fixed_windows, in_batches, inputs_of
from trainer.networks.mcformer.local_correlation import PartBank
from trainer.networks.mcformer.model import MCFormer
from trainer.networks.neck import cover_loss

CLUSTERING_WEIGHT = 0.1


def train_mcformer(model: MCFormer, context: TrainingContext) -> None:
    settings = model.settings
    encoding = EncoderStage(model, context.criterion(settings, settings.schedule))
    context.train_stage("mcformer-encoder", encoding, settings.schedule, context.window_batches(settings))
    if not (settings.global_correlation or settings.local_correlation):
        return

    # The encoder is frozen in the next two stages, so compute its tokens once.
    tokens, vessel = _encode_all(model, context)
    rows = [(vessel == one).nonzero()[:, 0] for one in range(len(context.vessels))]
    schedule = settings.correlation_schedule
    sampler = context.sampler(schedule)
    others = max((settings.correlation_set or len(rows)) - sampler.count, 0)
    batches = TokenBatches(tokens, vessel, rows, sampler, schedule.windows, others)
    bank = PartBank(tokens[:, 1:], settings.bank_neighbours, settings.bank_momentum, settings.bank_temperature)
    context.train_stage(
        "mcformer-correlation", CorrelationStage(model, context.criterion(settings, schedule), bank), schedule, batches
    )
    torch.manual_seed(context.recipe.seed)
    model.global_correlation.landmarks.copy_(model.global_correlation.draw_landmarks(tokens[:, 0]))

    width = settings.width * (2 if settings.local_correlation and settings.fusion == "concatenation" else 1)
    if settings.local_correlation:
        schedule = settings.fusion_schedule
        batches = replace(batches, sampler=context.sampler(schedule), windows=schedule.windows, others=0)
        context.train_stage(
            "mcformer-fusion", FusionStage(model, context.criterion(settings, schedule, width)), schedule, batches
        )
    model.requires_grad_(True)
    if joint := settings.joint_schedule:
        objective = JointStage(model, context.criterion(settings, joint, width))
        context.train_stage("mcformer-joint", objective, joint, context.window_batches(settings, joint))


class _Stage(Objective):
    def __init__(self, model: MCFormer, criterion: IdentityCriterion) -> None:
        super().__init__()
        self.model = model
        self.criterion = criterion

    def begin_step(self, step: int) -> None:
        self.criterion.begin_step(step)

    def both_scales(self, whole: Tensor, parts: Tensor, vessel: Tensor) -> Tensor:
        """The mean identity loss of the global feature, the local feature and their sum."""
        embeddings = [whole]
        if self.model.settings.local_correlation:
            local = self.model.local_correlation(parts).mean(1)
            embeddings += [local, functional.normalize(whole + local, dim=-1)]
        return torch.stack([self.criterion(one, vessel) for one in embeddings]).mean()


class EncoderStage(_Stage):
    """Stage 1: trains the encoder."""

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        tokens, patch_map = self.model.read_crops(inputs_of(batch))
        tokens = self.model.pool(tokens[batch["slots"]], batch["layout"])
        losses = {"identity": self.both_scales(tokens[:, 0], tokens[:, 1:], batch["vessel"])}
        return losses if self.model.settings.trunk else losses | {"cover": cover_loss(patch_map, batch["cover"])}


class CorrelationStage(_Stage):
    """Stage 2: trains global and local correlation, with the encoder frozen."""

    def __init__(self, model: MCFormer, criterion: IdentityCriterion, bank: PartBank) -> None:
        super().__init__(model, criterion)
        self.bank = bank
        self.latest: tuple[Tensor, Tensor] | None = None
        model.encoder.requires_grad_(False)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        anchors = len(batch["vessel"])
        whole = batch["tokens"][:, 0]
        if self.model.settings.global_correlation:
            whole = self.model.global_correlation(whole)
        parts = batch["tokens"][:anchors, 1:]
        losses = {"identity": self.both_scales(whole[:anchors], parts, batch["vessel"])}
        if self.model.settings.local_correlation:
            aligned = self.model.local_correlation.aligned(parts)
            losses["clustering"] = CLUSTERING_WEIGHT * self.bank.clustering_loss(batch["samples"], aligned)
            self.latest = batch["samples"], aligned.detach().float()
        return losses

    def end_batch(self, accelerator: Accelerator) -> None:
        if self.latest:  # every process applies every process's update, so the banks stay equal
            self.bank.update(*accelerator.gather(self.latest))


class FusionStage(_Stage):
    """Stage 3: trains the fusion of the global and the local feature."""

    def begin_step(self, step: int) -> None:
        super().begin_step(step)
        self.model.global_correlation.eval()

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        # Train with and without global correlation, because the daemon also embeds single queries.
        variants = (self.model.embed(batch["tokens"], correlated) for correlated in (False, True))
        return {"identity": torch.stack([self.criterion(one, batch["vessel"]) for one in variants]).mean()}


class JointStage(FusionStage):
    """Stage 4, optional: like stage 3, but the encoder is trained too."""

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        tokens, _ = self.model.read_crops(inputs_of(batch))
        return super().forward(batch | {"tokens": self.model.pool(tokens[batch["slots"]], batch["layout"])})


@dataclass(frozen=True)
class TokenBatches:
    """A `MakeBatch` of cached tokens.

    The first P × K rows are the anchors, on which the losses are computed. The other rows only take part in global
    correlation.
    """

    tokens: Tensor
    vessel: Tensor
    rows: list[Tensor]  # for each vessel, its rows in `tokens`
    sampler: SourceSampler
    windows: int
    others: int  # how many further vessels take part in global correlation

    def __call__(self, number: int, process: int) -> Batch:
        rng = np.random.default_rng([self.sampler.seed, number, process])
        chosen = self.sampler(number, process)
        anchors = torch.from_numpy(
            np.concatenate([np.resize(rng.permutation(self.rows[one].numpy()), self.windows) for one in chosen])
        )
        members = anchors
        if self.others:
            further = rng.permutation(np.setdiff1d(np.arange(len(self.rows)), chosen))[: self.others]
            rest = torch.cat([self.rows[one] for one in (*chosen, *further)])
            members = torch.cat([anchors, rest[~torch.isin(rest, anchors)]])
        return {"tokens": self.tokens[members], "samples": anchors, "vessel": self.vessel[anchors]}


@torch.no_grad()
def _encode_all(model: MCFormer, context: TrainingContext) -> tuple[Tensor, Tensor]:
    state = PartialState()
    tokens = []
    vessel = []
    batches = in_batches(fixed_windows(context.samples, context.vessels), context.recipe.window)
    for batch in tqdm(batches, "encoding", delay=2, disable=not state.is_main_process):
        crops, _ = model.read_crops(inputs_of(batch).to(state.device))
        tokens.append(model.pool(crops[batch["slots"]], batch["layout"].to(state.device)))
        vessel.append(batch["vessel"])
    return broadcast(torch.cat(tokens)).cpu(), torch.cat(vessel)
