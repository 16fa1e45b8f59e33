"""Eq. 19: the posterior over each component's features, and the two terms of its ELBO."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from trainer.networks.completion.temporal import ComponentLSTM

LOG_VARIANCE_RANGE = 4.0


class Gaussian(NamedTuple):
    """A diagonal Gaussian, [n, C, width]. Its losses average the channels, so they do not grow with the width."""

    mean: Tensor
    log_variance: Tensor

    @classmethod
    def of(cls, heads: Tensor) -> "Gaussian":
        mean, log_variance = heads.chunk(2, -1)
        return cls(mean, LOG_VARIANCE_RANGE * (log_variance / LOG_VARIANCE_RANGE).tanh())

    def negative_log_likelihood(self, target: Tensor) -> Tensor:
        """Without the constant term. The paper also leaves out log σ, but then σ would only grow."""
        return ((target - self.mean).square() / self.log_variance.exp() + self.log_variance).mean(-1) / 2

    def kl_divergence(self, prior: "Gaussian") -> Tensor:
        spread = (self.log_variance.exp() + (self.mean - prior.mean).square()) / prior.log_variance.exp()
        return (spread - 1 + prior.log_variance - self.log_variance).mean(-1) / 2


class Posterior(nn.Module):
    """Corrects a first estimate: the observed features of a visible component, or the prior's mean for a hidden one."""

    def __init__(self, width: int, memory: int) -> None:
        super().__init__()
        self.context = ComponentLSTM(width, memory)
        self.heads = nn.Sequential(nn.Linear(2 * width + 1, width // 2), nn.ReLU(), nn.Linear(width // 2, 2 * width))
        # The change in log variance when a component is fully visible.
        self.sight = nn.Parameter(torch.tensor(-1.5))

    def forward(self, enhanced: Tensor, observed: Tensor, seen: Tensor, prior: Gaussian) -> Gaussian:
        """enhanced [n, K, C, width], observed [n, C, width], seen [n, C]."""
        seen = seen[..., None]
        start = seen * observed + (1 - seen) * prior.mean
        change = Gaussian.of(self.heads(torch.cat([self.context(enhanced).mean(1), start, seen], -1)))
        return Gaussian(start + (1 - 0.8 * seen) * change.mean, change.log_variance + self.sight * seen)
