"""Trains the patch head through the comparison that the daemon makes, against each window's nearest strangers."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from edge.reid.cues.patches import SEEN, PatchGrids, distance_costs
from trainer.engine.loop import Batch, Objective
from trainer.identity.school import School
from trainer.networks.patch_head import PatchHead

STRANGERS = 5  # for each window; matching every pair of a batch would cost ten times as much
ASKING = 48  # patches of a window that look for a match in one step
POOLED_GRID = (3, 6)
POOLED_TEMPERATURE = 0.05
WEIGHTS = {"pooled": 0.3, "in_place": 1.0, "anywhere": 0.3}
LOCATOR_ERROR = 0.04  # hull lengths; the daemon has to estimate where a partial view lies


def train_patches(head: PatchHead, school: School) -> None:
    school.teach("patches", PatchMatching(head), head.settings.schedule, school.windows(head.settings))


class PatchMatching(Objective):
    def __init__(self, head: PatchHead) -> None:
        super().__init__()
        self.head = head

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        partial = batch["layout"][..., 2:4].amax(-1, keepdim=True)
        spans = known_spans(batch) + partial * LOCATOR_ERROR * torch.randn_like(batch["spans"][:, :1])
        grids = self.head(self.head.read_crops(batch["patches"])[batch["slots"]], spans)
        same = batch["vessel"][:, None] == batch["vessel"]
        others = ~torch.eye(len(same), dtype=torch.bool, device=same.device)
        return patch_losses(grids, same & others, ~same, self.head.settings.temperature)


def known_spans(batch: Batch) -> Tensor:
    """[n, K, 2]: as the tracker gives them if a window reaches both ends of its hull, and else the true ones."""
    partial = batch["layout"][..., 2:4].amax(-1, keepdim=True) > 0
    return torch.where(partial, batch["spans"].clamp(0, 1), batch["layout"][..., :2])


def patch_losses(grids: PatchGrids, same: Tensor, different: Tensor, temperature: float) -> dict[str, Tensor]:
    """`same` and `different` [n, n] are the pairs that are one vessel, and those that are two."""
    pooled, opposite = _pooled_similarity(grids)
    partner = (torch.rand_like(pooled) + same).argmax(1, keepdim=True)
    strangers = pooled.detach().masked_fill(~different, -2).topk(min(STRANGERS, len(pooled) - 1)).indices
    rivals = torch.cat([partner, strangers], 1)
    asking = torch.randperm(grids.weights[0].numel(), device=pooled.device)[:ASKING]
    in_place, anywhere = sampled_match(grids, rivals, opposite.gather(1, rivals), asking)
    is_true, is_false = same.gather(1, rivals), different.gather(1, rivals)
    losses = {
        "pooled": _contrast(pooled / POOLED_TEMPERATURE, same, different),
        "in_place": _contrast(in_place / temperature, is_true, is_false),
        "anywhere": _contrast(anywhere / temperature, is_true, is_false),
    }
    return {name: WEIGHTS[name] * loss for name, loss in losses.items()}


def _contrast(logits: Tensor, is_true: Tensor, is_false: Tensor) -> Tensor:
    """Each true pair against the strangers of every row, since the daemon has one threshold for all vessels."""
    strangers = logits.float().masked_fill(~is_false, -1e4).logsumexp((0, 1)) - math.log(len(logits))
    return functional.softplus(strangers - logits.float()[is_true]).mean()


def sampled_match(grids: PatchGrids, rivals: Tensor, opposite: Tensor, asking: Tensor) -> tuple[Tensor, Tensor]:
    """One half of `match_patches`: the `asking` patches of each window against its `rivals` [n, r] -> [n, r] twice."""
    _, rows, columns = grids.weights.shape
    features = grids.features.flatten(1, 2)
    queries = features[:, None, asking]
    costs = torch.from_numpy(distance_costs(rows, columns)).to(features.device)[:, asking][opposite.long()]
    seen = (grids.weights.amax(1) > SEEN)[rivals]
    seen = torch.where(opposite[..., None], seen.flip(-1), seen)[..., asking % columns]
    weights = grids.weights.flatten(1)[:, None, asking] * seen
    weights = weights / (weights.sum(-1, keepdim=True) + 1e-2)
    with torch.no_grad():  # only the best match has a gradient, so only that product is taken again
        products = queries @ features[rivals].mT
        nearby, anywhere = (products - costs).max(-1).indices, products.max(-1).indices

    def similarity(best: Tensor) -> Tensor:
        return (functional.embedding(rivals[..., None] * rows * columns + best, features.flatten(0, 1)) * queries).sum(
            -1
        )

    in_place = similarity(nearby) - costs.gather(-1, nearby[..., None])[..., 0]
    return (weights * in_place).sum(-1), (weights * similarity(anywhere)).sum(-1)


def _pooled_similarity(grids: PatchGrids) -> tuple[Tensor, Tensor]:
    """[n, n] each: a cheap similarity that picks the strangers, and whether two hulls head opposite ways."""
    weighted = (grids.features * grids.weights[..., None]).permute(0, 3, 1, 2)
    cells = functional.normalize(functional.adaptive_avg_pool2d(weighted, POOLED_GRID), dim=1, eps=1e-3)
    filled = (cells.detach().norm(dim=1, keepdim=True) > 0.5).float()
    same_way, opposite = (
        cells.flatten(1) @ cells.flip(turn).flatten(1).T / (filled.flatten(1) @ filled.flip(turn).flatten(1).T + 2)
        for turn in ([], [3])
    )
    return torch.maximum(same_way, opposite), opposite > same_way
