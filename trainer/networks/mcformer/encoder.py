"""Eq. 1 to 3: a class token that reads the whole crop, and part tokens that each read one strip.

Both encoders give tokens [n, 1 + parts, channels], and a map [n, rows, columns]. Hulls are wide, so
the strips lie side by side. Nothing reads a part token, which lets a frozen trunk be shared.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer.networks.neck import Neck
from trainer.networks.trunks import Transformer

HEADS = 4
MASKED = -1e4  # finite, for half precision


def strips(grid: tuple[int, int], parts: int) -> Tensor:
    """[1 + parts, patches]: which patches the class token and each part token may read."""
    rows, columns = grid
    strip = ((torch.arange(columns) + 0.5) * parts / columns).long().repeat(rows)
    return torch.cat([torch.ones(1, rows * columns, dtype=torch.bool), strip == torch.arange(parts)[:, None]])


def attention_mask(grid: tuple[int, int], parts: int) -> Tensor:
    """Who may read whom, among [class, parts, patches]."""
    readable = strips(grid, parts)
    mask = torch.eye(1 + parts + readable.shape[1], dtype=torch.bool)
    mask[: 1 + parts, 1 + parts :] = readable
    mask[1 + parts :, 1 + parts :] = mask[1 + parts :, 0] = True
    return mask


class ThroughTrunk(nn.Module):
    """As in the paper: the part tokens run through every layer of the ViT. The map is likeness to the class token."""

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
        """[n, 1 + parts, rows, columns]: where each token looks in the last layer, averaged over the heads."""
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
    """Attention from a few tokens to many patches.

    The key and value projections are applied on the tokens' side of the product, which gives the
    same result as projecting every patch, for a fraction of the work.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.before = nn.LayerNorm(channels)
        self.query = nn.Linear(channels, channels)
        self.out = nn.Linear(channels, channels)
        self.key, self.value = (
            nn.Parameter(torch.randn(HEADS, channels // HEADS, channels) / channels**0.5) for _ in "kv"
        )
        self.think = nn.Sequential(nn.LayerNorm(channels), nn.Linear(channels, channels // 2), nn.GELU())
        self.think.append(nn.Linear(channels // 2, channels))

    def attend(self, tokens: Tensor, patches: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """tokens [n, t, channels], patches [n, p, channels], bias [n, t, p] -> what is read, and the weights."""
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
    """For the `edge` profile: a few layers over a frozen trunk's patches. The map is the neck's hull logits."""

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
        """[n, 1 + parts, rows, columns]: where each token looks in the last layer, averaged over the heads."""
        return self._read(patches)[2].mean(2).unflatten(-1, patches.shape[1:3])

    def _read(self, patches: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features, logits = self.neck(patches)
        features = features.flatten(1, 2)
        bias = self.mask - functional.softplus(-logits.flatten(1))[:, None]
        tokens = self.tokens + bias.softmax(-1) @ features
        for layer in self.layers:
            tokens, weights = layer(tokens, features, bias)
        return tokens, logits, weights
