"""The training loop, on a network that is small enough to train in the test."""

import pytest
import torch
from torch import nn

from trainer.engine.loop import LoopSettings, Objective, StageSchedule, fit

STEPS = 6
OPTIMISERS = {
    "fused AdamW": lambda weights: torch.optim.AdamW(weights, 0.01, fused=True),
    "fused SGD": lambda weights: torch.optim.SGD(weights, 0.01, momentum=0.9, fused=True),
    "AdamW": lambda weights: torch.optim.AdamW(weights, 0.01),
}


class Convolutions(Objective):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Conv2d(4, 2, 1))

    def forward(self, batch):
        return {"size": self.layers(batch["pictures"]).square().mean()}


def train(out, optimiser, layout, interrupt_at=None):
    def make_batch(number, _process):
        if number == interrupt_at:
            raise KeyboardInterrupt
        return {"pictures": torch.randn(2, 3, 8, 8, generator=torch.Generator().manual_seed(number))}

    torch.manual_seed(0)
    objective = Convolutions().to(memory_format=layout)
    settings = LoopSettings(precision="no", save_every_s=1e-9)
    fit(
        objective,
        OPTIMISERS[optimiser](objective.parameters()),
        make_batch,
        StageSchedule("t", STEPS, 1, 0, {}),
        settings,
        out,
    )
    return objective.state_dict()


@pytest.mark.parametrize("layout", [torch.channels_last, torch.contiguous_format], ids=str)
@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(tmp_path, optimiser, layout):
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "resumed", optimiser, layout, interrupt_at=3)
    # A run that started again from the first step would be interrupted.
    resumed = train(tmp_path / "resumed", optimiser, layout, interrupt_at=0)
    torch.testing.assert_close(resumed, train(tmp_path / "unbroken", optimiser, layout), atol=0, rtol=0)
