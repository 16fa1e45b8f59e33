"""The whole model of temporal variational completion."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge.reid.cues.components import Hulls
from trainer.networks.completion.graph_prior import GraphPrior
from trainer.networks.completion.locator import Locator, pool_components
from trainer.networks.completion.streams import StreamGate, Streams, standardised
from trainer.networks.completion.temporal import ComponentLSTM, Visibility
from trainer.networks.completion.variational import Gaussian, Posterior
from trainer.networks.neck import Neck
from trainer.networks.trunks import FrozenTrunk, ResNet
from trainer.recipes.identity import CompletionSettings


@dataclass(frozen=True)
class CompletionOutput:
    """The completed hulls, and the intermediate values that the losses need."""

    hulls: Hulls
    spans: Tensor  # [n, K, 2]
    appearance: Tensor  # [n, K, C, width]
    structure: Tensor
    visibility_logits: Tensor  # [n, K, C]
    observed: Tensor  # [n, C, width]
    prior: Gaussian
    posterior: Gaussian


class Completion(nn.Module):
    def __init__(self, settings: CompletionSettings, shared: FrozenTrunk | None) -> None:
        super().__init__()
        self.settings = settings
        width = settings.width
        self.trunk = ResNet(settings.trunk) if settings.trunk else None
        source = self.trunk or shared
        assert source
        self.neck = Neck(settings.channels or source.channels, settings.hidden, settings.dropout)
        self.locator = Locator(settings.hidden)
        self.streams = Streams(settings.hidden, width, separate=settings.streams != "single")
        self.appearance_lstm = ComponentLSTM(width, settings.memory)
        self.structure_lstm = ComponentLSTM(width, settings.memory)
        self.visibility = Visibility()
        self.gate = StreamGate(width)
        self.graph_prior = GraphPrior(width, settings.components)
        self.posterior = Posterior(width, settings.memory)

    def read_crops(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Crops, or a frozen trunk's patches -> columns [n, columns, hidden + 1], and the neck's hull logits.

        A column is the mean of its patches, each multiplied by its gate. The last channel is the mean of the gates,
        which is called the column's mass.
        """
        features, logits = self.neck(self.trunk(inputs) if self.trunk else inputs)
        gate = logits.sigmoid()[..., None]
        return torch.cat([(gate * features).mean(1), gate.mean(1)], -1), logits

    def forward(self, columns: Tensor, layout: Tensor) -> CompletionOutput:
        """columns [n, K, columns, hidden + 1], layout [n, K, 5]."""
        settings = self.settings
        mass = columns[..., -1]
        columns = columns[..., :-1]
        spans = self.locator(columns.detach(), layout)
        features, within, hull = pool_components(columns, mass, spans.detach(), settings.components)
        present = (3 * within).clamp(max=1)
        appearance, structure = (stream * present[..., None] for stream in self.streams(features))
        pair = (
            (self.appearance_lstm(appearance), self.structure_lstm(structure))
            if settings.temporal
            else (appearance, structure)
        )

        logits = self.visibility(*pair, within, hull)
        visible = (logits.sigmoid() * present).detach()
        joint = self.gate(*pair) if settings.stream_gate else (pair[0] + pair[1]) / 2
        observed = standardised((joint * visible[..., None]).sum(1) / (visible.sum(1)[..., None] + 1e-2))
        seen = visible.amax(1)

        enhanced = joint
        prior = Gaussian(torch.zeros_like(observed), torch.zeros_like(observed))
        if settings.graph_prior:
            enhanced = self.graph_prior.enhance(joint, visible)
            prior = self.graph_prior(enhanced)
        if settings.variational:
            posterior = self.posterior(enhanced, observed, seen, prior)
        else:
            share = seen[..., None].expand_as(observed)
            posterior = Gaussian(share * observed + (1 - share) * prior.mean, -1.5 * share)
        doubt = posterior.log_variance.exp().mean(-1).square()
        hulls = Hulls(functional.normalize(posterior.mean, dim=-1), doubt, seen)
        return CompletionOutput(hulls, spans, appearance, structure, logits, observed, prior, posterior)
