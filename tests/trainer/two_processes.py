"""Run under torchrun. It trains, and saves each process's weights and memory bank to a separate file."""

import os
import sys
from datetime import timedelta
from pathlib import Path

import torch

from tests.trainer.tiny import recipe
from trainer.data.backdrops import Backdrops
from trainer.data.catalogue import read_catalogue
from trainer.identity import context
from trainer.identity.workflow import train_identity

data, out = map(Path, sys.argv[1:3])
states = {}
fit = context.fit


def fit_and_keep(objective, optimiser, batches, schedule, *rest):
    before = {name: value.clone() for name, value in objective.state_dict().items()}
    fit(objective, optimiser, batches, schedule, *rest)
    states[schedule.name] = before, {name: value.clone() for name, value in objective.state_dict().items()}


context.fit = fit_and_keep
train_identity(read_catalogue(data).train, Backdrops(), recipe(sys.argv[3], loop={"accumulate": 2}), out)
assert torch.distributed.group.WORLD._get_backend(torch.device("cpu")).options._timeout >= timedelta(days=1)
torch.save(states, out / f"process-{os.environ['RANK']}.pt")
