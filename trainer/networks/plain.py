"""The baseline that the ablations compare both papers' models with."""

from torch import Tensor, nn
from torch.nn import functional

from trainer.networks.neck import Neck
from trainer.recipes.identity import ModelSettings


class PlainHead(nn.Module):
    """Gated patches, pooled over the upper and the lower half of all K crops."""

    def __init__(self, settings: ModelSettings, channels: int) -> None:
        super().__init__()
        self.neck = Neck(settings.channels or channels, settings.hidden, settings.dropout)
        self.project = nn.Linear(2 * settings.hidden, settings.width)

    def forward(self, patches: Tensor, slots: Tensor) -> tuple[Tensor, Tensor]:
        """Embeddings [windows, width] of the crops that `slots` [windows, K] lists, and the hull logits."""
        features, logits = self.neck(patches)
        gate = logits.sigmoid().flatten(1).unflatten(1, (2, 1, -1))
        halves = (gate @ features.flatten(1, 2).unflatten(1, (2, -1)))[slots].sum(1)
        halves = halves / (gate.sum(-1, keepdim=True)[slots].sum(1) + 1e-3)
        return functional.normalize(self.project(halves.flatten(1)), dim=-1), logits
