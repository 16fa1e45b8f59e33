"""Trains the patch head with the daemon's own patch matching, against each window's hardest negatives."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from edge.reid.cues.patches import SEEN, PatchGrids, distance_costs
from trainer.engine.loop import Batch, Objective
from trainer.identity.context import TrainingContext
from trainer.identity.windows import UNNAMED
from trainer.networks.patch_head import PatchHead

HARD_NEGATIVES = 5  # for each window; matching every pair of a batch would cost ten times as much
QUERY_PATCHES = 48  # how many of a window's patches are matched in one step
POOLED_GRID = (3, 6)
POOLED_TEMPERATURE = 0.05
WEIGHTS = {"pooled": 0.3, "in_place": 1.0, "anywhere": 0.3}
# Noise on the place of a partial view, in hull lengths. The daemon has only an estimate of that place.
LOCATOR_ERROR = 0.04


def train_patches(head: PatchHead, context: TrainingContext, stage: str = "patches") -> None:
    context.train_stage(stage, PatchObjective(head), head.settings.schedule, context.window_batches(head.settings))


class PatchObjective(Objective):
    def __init__(self, head: PatchHead, query_patches: int | None = QUERY_PATCHES) -> None:
        super().__init__()
        self.head = head
        self.query_patches = query_patches

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        partial = batch["layout"][..., 2:4].amax(-1, keepdim=True)
        spans = known_spans(batch) + partial * LOCATOR_ERROR * torch.randn_like(batch["spans"][:, :1])
        grids = self.head(self.head.read_crops(batch["patches"])[batch["slots"]], spans)
        same = (batch["vessel"][:, None] == batch["vessel"]) & (batch["vessel"] != UNNAMED)
        others = ~torch.eye(len(same), dtype=torch.bool, device=same.device)
        return patch_losses(
            grids, same & others, batch["different"], self.head.settings.temperature, self.query_patches
        )


def known_spans(batch: Batch) -> Tensor:
    """Each crop's start and end [n, K, 2], in hull lengths.

    They are the tracker's values if the window reaches both ends of the hull, and the ground truth otherwise.
    """
    partial = batch["layout"][..., 2:4].amax(-1, keepdim=True) > 0
    return torch.where(partial, batch["spans"].clamp(0, 1), batch["layout"][..., :2])


def patch_losses(
    grids: PatchGrids, same: Tensor, different: Tensor, temperature: float, queries: int | None = QUERY_PATCHES
) -> dict[str, Tensor]:
    """`same` and `different` [n, n] mark the positive and the negative pairs. A pair may be neither.

    `queries` patches of each window are matched, or all of them if it is None.
    """
    pooled, opposite = pooled_similarity(grids)
    positive = (torch.rand_like(pooled) + same).argmax(1, keepdim=True)
    negatives = pooled.detach().masked_fill(~different, -2).topk(min(HARD_NEGATIVES, len(pooled) - 1)).indices
    candidates = torch.cat([positive, negatives], 1)
    query_patches = torch.randperm(grids.weights[0].numel(), device=pooled.device)[:queries]
    in_place, anywhere = sampled_match(grids, candidates, opposite.gather(1, candidates), query_patches)
    is_true = same.gather(1, candidates)
    is_false = different.gather(1, candidates)
    losses = {
        "pooled": _contrast(pooled / POOLED_TEMPERATURE, same, different),
        "in_place": _contrast(in_place / temperature, is_true, is_false),
        "anywhere": _contrast(anywhere / temperature, is_true, is_false),
    }
    return {name: WEIGHTS[name] * loss for name, loss in losses.items()}


def _contrast(logits: Tensor, is_true: Tensor, is_false: Tensor) -> Tensor:
    """Each positive pair competes with the negatives of all rows, because all vessels share one threshold."""
    negatives = logits.float().masked_fill(~is_false, -1e4).logsumexp((0, 1)) - math.log(len(logits))
    return functional.softplus(negatives - logits.float()[is_true]).mean()


def sampled_match(
    grids: PatchGrids, candidates: Tensor, opposite: Tensor, query_patches: Tensor
) -> tuple[Tensor, Tensor]:
    """A differentiable `match_patches`, in one direction only and for a sample of the patches.

    It matches the `query_patches` of each window against its `candidates` [n, r]. It returns the in-place and the
    anywhere similarity, [n, r] each.
    """
    _, rows, columns = grids.weights.shape
    features = grids.features.flatten(1, 2)
    queries = features[:, None, query_patches]
    costs = torch.from_numpy(distance_costs(rows, columns)).to(features.device)[:, query_patches][opposite.long()]
    seen = (grids.weights.amax(1) > SEEN)[candidates]
    seen = torch.where(opposite[..., None], seen.flip(-1), seen)[..., query_patches % columns]
    weights = grids.weights.flatten(1)[:, None, query_patches] * seen
    weights = weights / (weights.sum(-1, keepdim=True) + 1e-2)
    # Only the best match has a gradient. So search without gradients, and compute that one product again below.
    with torch.no_grad():
        products = queries @ features[candidates].mT
        nearby = (products - costs).max(-1).indices
        anywhere = products.max(-1).indices

    def similarity(best: Tensor) -> Tensor:
        matched = functional.embedding(candidates[..., None] * rows * columns + best, features.flatten(0, 1))
        return (matched * queries).sum(-1)

    in_place = similarity(nearby) - costs.gather(-1, nearby[..., None])[..., 0]
    return (weights * in_place).sum(-1), (weights * similarity(anywhere)).sum(-1)


def pooled_similarity(grids: PatchGrids) -> tuple[Tensor, Tensor]:
    """A cheap similarity [n, n] for finding hard negatives, and whether each two hulls face opposite ways."""
    weighted = (grids.features * grids.weights[..., None]).permute(0, 3, 1, 2)
    cells = functional.normalize(functional.adaptive_avg_pool2d(weighted, POOLED_GRID), dim=1, eps=1e-3)
    filled = (cells.detach().norm(dim=1, keepdim=True) > 0.5).float()
    same_way, opposite = (
        cells.flatten(1) @ cells.flip(axes).flatten(1).T / (filled.flatten(1) @ filled.flip(axes).flatten(1).T + 2)
        for axes in ([], [3])
    )
    return torch.maximum(same_way, opposite), opposite > same_way
