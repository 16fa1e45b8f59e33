"""The identity loss that MCFormer and completion are trained with: Eq. 20 and 21 of the completion paper."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer.recipes.identity import IdentityLoss


def _pairs(vessel: Tensor) -> tuple[Tensor, Tensor]:
    same = vessel[:, None] == vessel
    return same & ~torch.eye(len(vessel), dtype=torch.bool, device=vessel.device), ~same


def batch_hard_triplet(similarity: Tensor, vessel: Tensor, margin: float) -> Tensor:
    positive, negative = _pairs(vessel)
    distance = (2 - 2 * similarity).clamp(min=1e-6).sqrt()
    farthest = distance.masked_fill(~positive, 0).amax(1)
    nearest = distance.masked_fill(~negative, 2).amin(1)
    return functional.relu(farthest - nearest + margin).mean()


def contrastive(similarity: Tensor, vessel: Tensor, temperature: float) -> Tensor:
    """InfoNCE: each positive pair competes with all negative pairs of its row."""
    positive, negative = _pairs(vessel)
    logits = similarity.float() / temperature
    negatives = logits.masked_fill(~negative, -1e4).logsumexp(1, keepdim=True)
    return functional.softplus(negatives - logits)[positive].mean()


class IdentityCriterion(nn.Module):
    def __init__(self, settings: IdentityLoss, width: int, vessels: int, steps: int) -> None:
        super().__init__()
        self.settings = settings
        self.steps = steps
        self.classifier_share = settings.start
        self.centres = nn.Parameter(0.02 * torch.randn(vessels, width))

    def begin_step(self, step: int) -> None:
        """Eq. 21: the share of cross-entropy decays. Unlike in the paper, it stops at a floor."""
        decayed = self.settings.start * (1 - step / (self.settings.decay_share * self.steps))
        self.classifier_share = max(self.settings.floor, decayed)

    def forward(self, embeddings: Tensor, vessel: Tensor, similarity: Tensor | None = None) -> Tensor:
        """Eq. 20. `similarity` [n, n] defaults to the cosine similarity of `embeddings`, which have unit length."""
        similarity = embeddings @ embeddings.T if similarity is None else similarity
        if self.settings.metric == "triplet":
            metric = batch_hard_triplet(similarity, vessel, self.settings.margin)
        else:
            metric = contrastive(similarity, vessel, self.settings.temperature)
        logits = embeddings @ functional.normalize(self.centres, dim=-1).T / self.settings.temperature
        return self.classifier_share * functional.cross_entropy(logits, vessel) + (1 - self.classifier_share) * metric
