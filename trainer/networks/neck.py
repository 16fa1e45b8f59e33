"""The first trained layer of a model. It gives each patch's features, and a gate that says whether it is hull."""

from torch import Tensor, nn
from torch.nn import functional


class Neck(nn.Module):
    """Neither paper has this gate. Without it, water and quay would count as part of the vessel."""

    def __init__(self, channels: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.project = nn.Linear(channels, hidden)
        self.gate = nn.Linear(hidden, 1)
        self.dropout = nn.Dropout(dropout)

    def forward(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """[n, rows, columns, channels] -> features [n, rows, columns, hidden] and hull logits [n, rows, columns]."""
        patches = patches[..., : self.project.in_features].to(self.project.weight.dtype)
        # Drop whole channels of a crop. A separate mask for each patch would cost more than the layer itself.
        if self.training:
            patches = patches * self.dropout(patches.new_ones(len(patches), 1, 1, patches.shape[-1]))
        features = functional.relu(self.project(patches))
        return features, self.gate(features).squeeze(-1)


def cover_loss(logits: Tensor, cover: Tensor) -> Tensor:
    """Train the gate on cut-outs. For photographs the outline is unknown, so `cover` is negative and is ignored."""
    cover = functional.interpolate(cover[:, None], logits.shape[1:], mode="area")[:, 0]
    loss = functional.binary_cross_entropy_with_logits(logits, cover.clamp(min=0), reduction="none")
    return (loss * (cover >= 0)).mean()


def window_mean(features: Tensor, layout: Tensor) -> Tensor:
    """[n, K, ...] -> [n, ...]: the mean over the crops, weighted by the length of hull that each shows."""
    length = layout[..., 1] - layout[..., 0]
    share = length / length.sum(1, keepdim=True)
    return (features * share[(..., *[None] * (features.dim() - 2))]).sum(1)
