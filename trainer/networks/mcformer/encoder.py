"""Eq. 1 to 3: a class token that attends to the whole crop, and part tokens that each attend to one strip.

Both encoders return tokens [n, 1 + parts, channels] and a map [n, rows, columns]. Hulls are wide, so the strips lie
side by side. No token attends to a part token, which allows a frozen trunk to be shared.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer.networks.neck import Neck
from trainer.networks.trunks import Transformer

HEADS = 4
MASKED = -1e4  # not -inf, so that it is safe in half precision


def strips(grid: tuple[int, int], parts: int) -> Tensor:
    """[1 + parts, patches]: which patches the class token and each part token may attend to."""
    rows, columns = grid
    strip = ((torch.arange(columns) + 0.5) * parts / columns).long().repeat(rows)
    return torch.cat([torch.ones(1, rows * columns, dtype=torch.bool), strip == torch.arange(parts)[:, None]])


def attention_mask(grid: tuple[int, int], parts: int) -> Tensor:
    """Which token (row) may attend to which (column). The order is: class token, part tokens, patches."""
    readable = strips(grid, parts)
    mask = torch.eye(1 + parts + readable.shape[1], dtype=torch.bool)
    mask[: 1 + parts, 1 + parts :] = readable
    mask[1 + parts :, 1 + parts :] = True
    mask[1 + parts :, 0] = True
    return mask


class ThroughTrunk(nn.Module):
    """The paper's encoder: the part tokens run through every layer of the ViT.

    The map is each patch's cosine similarity to the class token.
    """

    mask: Tensor

    def __init__(self, trunk: Transformer, parts: int) -> None:
        super().__init__()
        self.trunk = trunk
        self.parts = parts
        self.channels = trunk.channels
        self.part_tokens = nn.Parameter(0.02 * torch.randn(1, parts, trunk.channels))
        self.register_buffer("mask", ~attention_mask(trunk.grid, parts) * MASKED, persistent=False)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        tokens = self.trunk.backbone.norm(self._through(self.trunk.backbone.blocks, crops))
        similarity = functional.cosine_similarity(tokens[:, 1 + self.parts :], tokens[:, :1], dim=-1)
        return tokens[:, : 1 + self.parts], similarity.unflatten(1, self.trunk.grid)

    def attention(self, crops: Tensor) -> Tensor:
        """[n, 1 + parts, rows, columns]: each token's attention in the last layer, averaged over the heads."""
        *blocks, last = self.trunk.backbone.blocks
        projected = last.attn.qkv(last.norm1(self._through(blocks, crops)))
        queries, keys, _ = projected.unflatten(-1, (3, last.attn.num_heads, -1)).permute(2, 0, 3, 1, 4)
        weights = (queries @ keys.mT * last.attn.scale + self.mask).softmax(-1).mean(1)
        return weights[:, : 1 + self.parts, 1 + self.parts :].unflatten(-1, self.trunk.grid)

    def _through(self, blocks: Iterable[nn.Module], crops: Tensor) -> Tensor:
        tokens = self.trunk.embed(crops)
        tokens = torch.cat([tokens[:, :1], tokens[:, :1] + self.part_tokens, tokens[:, 1:]], 1)  # Eq. 1
        for block in blocks:
            tokens = block(tokens, attn_mask=self.mask)  # Eq. 2 and 3 at once
        return tokens


class ReadingLayer(nn.Module):
    """Cross-attention from a few tokens to many patches, then a feed-forward block (`think`).

    The key and value projections are applied to the tokens and not to the patches. The result is the same, for much
    less work.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.before = nn.LayerNorm(channels)
        self.query = nn.Linear(channels, channels)
        self.out = nn.Linear(channels, channels)
        self.key = nn.Parameter(torch.randn(HEADS, channels // HEADS, channels) / channels**0.5)
        self.value = nn.Parameter(torch.randn(HEADS, channels // HEADS, channels) / channels**0.5)
        self.think = nn.Sequential(nn.LayerNorm(channels), nn.Linear(channels, channels // 2), nn.GELU())
        self.think.append(nn.Linear(channels // 2, channels))

    def attend(self, tokens: Tensor, patches: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """tokens [n, t, channels], patches [n, p, channels], bias [n, t, p] -> the attention's output and weights."""
        queries = torch.einsum("nthd,hdc->nthc", self.query(tokens).unflatten(-1, (HEADS, -1)), self.key)
        scores = torch.einsum("nthc,npc->nthp", queries, patches) / self.key.shape[1] ** 0.5
        weights = (scores + bias[:, :, None]).softmax(-1)
        read = torch.einsum("nthp,npc->nthc", weights, patches)
        return self.out(torch.einsum("nthc,hdc->nthd", read, self.value).flatten(2)), weights

    def forward(self, tokens: Tensor, patches: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        read, weights = self.attend(self.before(tokens), patches, bias)
        tokens = tokens + read
        return tokens + 0.1 * self.think(tokens), weights


class OverTrunk(nn.Module):
    """The `edge` profile's encoder: a few layers on top of a frozen trunk. The map is the neck's hull logits."""

    mask: Tensor

    def __init__(self, neck: Neck, grid: tuple[int, int], parts: int, layers: int) -> None:
        super().__init__()
        self.neck = neck
        self.channels = neck.project.out_features
        self.tokens = nn.Parameter(0.02 * torch.randn(1 + parts, self.channels))
        self.layers = nn.ModuleList(ReadingLayer(self.channels) for _ in range(layers))
        self.register_buffer("mask", ~strips(grid, parts) * MASKED, persistent=False)

    def forward(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        tokens, logits, _ = self._read(patches)
        return tokens, logits

    def attention(self, patches: Tensor) -> Tensor:
        """[n, 1 + parts, rows, columns]: each token's attention in the last layer, averaged over the heads."""
        return self._read(patches)[2].mean(2).unflatten(-1, patches.shape[1:3])

    def _read(self, patches: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features, logits = self.neck(patches)
        features = features.flatten(1, 2)
        bias = self.mask - functional.softplus(-logits.flatten(1))[:, None]
        tokens = self.tokens + bias.softmax(-1) @ features
        for layer in self.layers:
            tokens, weights = layer(tokens, features, bias)
        return tokens, logits, weights
