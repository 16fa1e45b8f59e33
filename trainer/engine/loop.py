"""One training loop for every model, built on `accelerate`.

All randomness is derived from the seed, the step and the process index. A resumed run therefore needs only the
weights and the optimiser's state to give the same result as an uninterrupted one.
"""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, InitProcessGroupKwargs
from accelerate.utils import broadcast, send_to_device
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from edge.core.errors import HullprintError
from edge.core.settings_file import Strict
from trainer.engine.checkpoint import Checkpoint

log = logging.getLogger(__name__)

Batch = dict[str, Tensor]
MakeBatch = Callable[[int, int], Batch]  # (batch index, process index) -> that process's batch
MAX_GRADIENT_NORM = 10.0


class LoopSettings(Strict):
    """Settings that suit training to the hardware: precision, gradient accumulation, data loading and saving."""

    precision: Literal["auto", "no", "fp16", "bf16"] = "auto"
    accumulate: PositiveInt = 1
    workers: NonNegativeInt = 0
    save_every_s: PositiveFloat = 60


class Objective(nn.Module):
    """A network with its losses. `forward` returns the loss terms by name, already weighted."""

    def begin_step(self, step: int) -> None:
        """Called before each step, to update whatever changes during training, such as the weight of a loss."""

    def end_batch(self, accelerator: Accelerator) -> None:
        """Called after each backward pass, to update state that the optimiser does not, such as a memory bank."""


@dataclass(frozen=True)
class StageSchedule:
    """The length and the learning-rate schedule of one stage. A run resumes only if its `recipe` is unchanged."""

    name: str
    steps: int
    warm_up_steps: int
    seed: int
    recipe: dict[str, Any]

    def rate_factor(self, step: int) -> float:
        """A linear warm-up, then a cosine down to zero."""
        if step < self.warm_up_steps:
            return (step + 1) / self.warm_up_steps
        return (1 + math.cos(math.pi * (step - self.warm_up_steps) / (self.steps - self.warm_up_steps))) / 2


class _Batches(Dataset[Batch]):
    def __init__(self, make: MakeBatch, process: int) -> None:
        self.make = make
        self.process = process

    def __getitem__(self, number: int) -> Batch:
        return self.make(number, self.process)


def start_accelerator(settings: LoopSettings) -> Accelerator:
    return Accelerator(
        cpu=not torch.cuda.is_available(),
        mixed_precision=_fastest_precision() if settings.precision == "auto" else settings.precision,
        # Some stages freeze parts of a network, so parameters may be unused. Buffers are not broadcast at each step,
        # because the memory bank is too large.
        kwargs_handlers=[
            DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False),
            # The others wait while the first process labels frames or fills a cache. NCCL would give up in 10 minutes.
            InitProcessGroupKwargs(timeout=timedelta(days=1)),
        ],
    )


def _fastest_precision() -> str:
    """Use half precision only where the hardware supports it. Emulated, it is many times slower than 32 bits."""
    if torch.cuda.is_available():
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if torch.cpu.get_capabilities().get("avx512_bf16") else "no"


def fit(
    objective: Objective,
    optimiser: torch.optim.Optimizer,
    make_batch: MakeBatch,
    schedule: StageSchedule,
    settings: LoopSettings,
    out: Path,
) -> None:
    """Train `objective` in place. If `out` holds a checkpoint of this stage, resume from it."""
    accelerator = start_accelerator(settings)
    path = out / "progress" / f"{schedule.name}.safetensors"
    rates = [group["lr"] for group in optimiser.param_groups]
    objective.to(accelerator.device)
    first = _resume(path, schedule, objective, optimiser, accelerator) if path.exists() else 0
    network, prepared_optimiser = accelerator.prepare(objective, optimiser)
    numbers = range(first * settings.accumulate, schedule.steps * settings.accumulate)
    source = _Batches(make_batch, accelerator.process_index)
    batches = iter(DataLoader(source, batch_size=None, sampler=numbers, num_workers=settings.workers))
    is_main = accelerator.is_main_process
    curves = SummaryWriter(out / "curves" / schedule.name, purge_step=first) if is_main else None
    progress = tqdm(
        range(first, schedule.steps), schedule.name, schedule.steps, initial=first, disable=not is_main, mininterval=2
    )
    saved_at = time.monotonic()
    for step in progress:
        torch.manual_seed(np.random.default_rng([schedule.seed, step, accelerator.process_index]).integers(2**31))
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * schedule.rate_factor(step)
        objective.train()
        objective.begin_step(step)
        terms: dict[str, float] = defaultdict(float)
        for _ in range(settings.accumulate):
            losses = network(send_to_device(next(batches), accelerator.device))
            accelerator.backward(sum(losses.values()) / settings.accumulate)
            objective.end_batch(accelerator)
            for name, loss in losses.items():
                terms[name] += loss.item() / settings.accumulate
        if not math.isfinite(sum(terms.values())):
            raise HullprintError(f"The loss of {schedule.name} diverged at step {step}", "Lower the learning rate.")
        accelerator.clip_grad_norm_(objective.parameters(), MAX_GRADIENT_NORM)
        prepared_optimiser.step()
        prepared_optimiser.zero_grad()
        if curves:
            progress.set_postfix(terms, refresh=False)
            for name, value in terms.items():
                curves.add_scalar(f"{schedule.name}/{name}", value, step)
            if step + 1 == schedule.steps or time.monotonic() - saved_at > settings.save_every_s:
                _snapshot(step + 1, schedule, objective, optimiser, accelerator).save(path)
                saved_at = time.monotonic()
    if curves:
        curves.close()
    for name, buffer in objective.named_buffers():
        # Batch-norm statistics differ between processes. Use the first process's, as the checkpoint does.
        if ".running_" in name:
            broadcast(buffer)
    accelerator.wait_for_everyone()
    accelerator.unwrap_model(network, keep_fp32_wrapper=False).eval()


def _snapshot(
    done: int, schedule: StageSchedule, objective: Objective, optimiser: torch.optim.Optimizer, accelerator: Accelerator
) -> Checkpoint:
    tensors = {f"objective.{name}": value for name, value in objective.state_dict().items()}
    if done < schedule.steps:
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser.{index}.{name}": value for name, value in state.items() if value is not None}
    scaler = accelerator.scaler.state_dict() if accelerator.scaler else None
    return Checkpoint(tensors, schedule.recipe, {"done": done, "scaler": scaler})


def _resume(
    path: Path,
    schedule: StageSchedule,
    objective: Objective,
    optimiser: torch.optim.Optimizer,
    accelerator: Accelerator,
) -> int:
    checkpoint = Checkpoint.load(path)
    if not checkpoint.was_made_with(schedule.recipe):
        cause = f"{path} belongs to a run with another recipe or other data"
        raise HullprintError(cause, "Choose a new --out folder, or delete this one to start again.")
    objective.load_state_dict(checkpoint.under("objective."))
    state: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for key, value in checkpoint.under("optimiser.").items():
        index, name = key.split(".")
        state[int(index)][name] = value
    optimiser.load_state_dict({"state": state, "param_groups": optimiser.state_dict()["param_groups"]})
    _match_memory_layout(optimiser)
    if accelerator.scaler and checkpoint.metadata["scaler"]:
        accelerator.scaler.load_state_dict(checkpoint.metadata["scaler"])
    log.info("%s: %d of %d steps are already done", schedule.name, checkpoint.metadata["done"], schedule.steps)
    return int(checkpoint.metadata["done"])


def _match_memory_layout(optimiser: torch.optim.Optimizer) -> None:
    """A checkpoint stores every tensor contiguously, but a weight may be channels-last.

    A fused optimiser reads a weight and its moments as flat memory, so they must have the same strides.
    """
    for weight, state in optimiser.state.items():
        for name, value in state.items():
            if value.dim() and value.shape == weight.shape:
                state[name] = torch.empty_like(weight, dtype=value.dtype).copy_(value)
