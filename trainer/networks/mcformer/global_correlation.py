"""Eq. 4 to 8: mixes each global feature with those of its reciprocal nearest neighbours in the set."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# The most entries of the affinity matrix to hold at once, so that memory grows linearly with the set's size.
CHUNK_ENTRIES = 1 << 24


@torch.no_grad()
def nearest(rows: Tensor, columns: Tensor, count: int) -> Tensor:
    """[len(rows), count]: the columns with the largest product with each row."""
    found = rows.new_empty(len(rows), count, dtype=torch.long)
    step = max(CHUNK_ENTRIES // len(columns), 1)
    for first in range(0, len(rows), step):
        found[first : first + step] = (rows[first : first + step] @ columns.T).topk(count).indices
    return found


def reciprocal_attention(queries: Tensor, keys: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Eq. 8, sparse: for each row, [n, 1 + count] columns and their weights. The first is the row itself.

    The paper prints exp(-A), which would weight the least similar most.
    """
    itself = torch.arange(len(queries), device=queries.device)[:, None]
    count = min(count, len(queries))
    chosen = nearest(queries, keys, count)
    chosen_by = nearest(keys, queries, count)
    mutual = torch.stack([(chosen_by[column] == itself).any(1) for column in chosen.unbind(1)], 1)
    columns = torch.cat([itself, chosen], 1)
    kept = torch.cat([torch.ones_like(itself, dtype=torch.bool), mutual & (chosen != itself)], 1)
    affinity = torch.stack([(queries * keys[column]).sum(1) for column in columns.unbind(1)], 1)
    return columns, affinity.masked_fill(~kept, -1e4).softmax(1)


class GlobalCorrelation(nn.Module):
    landmarks: Tensor

    def __init__(self, width: int, landmarks: int, neighbours: int) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(width, width, bias=False)
        self.value = nn.Linear(width, width, bias=False)
        for projection in (self.query, self.key, self.value):
            nn.init.eye_(projection.weight)
        self.log_sharpness = nn.Parameter(torch.tensor(2.0))
        self.mix = nn.Parameter(torch.tensor(0.0))
        self.register_buffer("landmarks", functional.normalize(torch.randn(landmarks, width), dim=-1))

    def draw_landmarks(self, features: Tensor) -> Tensor:
        return features[torch.randperm(len(features))[torch.arange(len(self.landmarks)) % len(features)]]

    def in_landmark_space(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 7's q' and k'. Landmarks are random in training, and fixed afterwards so that results are repeatable.

        Products of unit vectors divided by √d would all be near 0, so the rows are normalised and scaled instead.
        """
        landmarks = self.draw_landmarks(features) if self.training else self.landmarks
        queries = functional.normalize(self.query(features) @ self.key(landmarks).T, dim=-1)
        keys = functional.normalize(self.key(features) @ self.query(landmarks).T, dim=-1)
        return queries * self.log_sharpness.exp(), keys

    def forward(self, features: Tensor) -> Tensor:
        """[n, width] -> [n, width], both of unit length."""
        columns, weights = reciprocal_attention(*self.in_landmark_space(features), self.neighbours)
        values = self.value(features)
        aggregated = torch.zeros_like(features)
        for column, weight in zip(columns.unbind(1), weights.unbind(1), strict=True):
            aggregated = aggregated + weight[:, None] * values[column]  # Eq. 5
        share = self.mix.sigmoid()
        return functional.normalize((1 - share) * features + share * aggregated, dim=-1)
