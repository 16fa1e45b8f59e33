"""Low-rank adapters (LoRA, Hu and others, 2021). They tune a trunk while its own weights stay those of the hub."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

ADAPTER_WEIGHTS = (".down", ".up")  # how the names of their weights end


class AdaptedLinear(nn.Linear):
    """A linear layer whose weight is the pretrained one plus `up @ down`. It starts out unchanged."""

    def __init__(self, layer: nn.Linear, rank: int) -> None:
        super().__init__(layer.in_features, layer.out_features, device="meta")
        self.weight = layer.weight
        self.bias = layer.bias
        self.down = nn.Parameter(torch.randn(rank, layer.in_features) / layer.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(layer.out_features, rank))

    def forward(self, inputs: Tensor) -> Tensor:
        if self.training:  # no gradient of the full weight is then needed
            return super().forward(inputs) + inputs @ self.down.T @ self.up.T
        # An exported graph adds the weights once, on loading, so the adapters cost no time at the edge.
        return functional.linear(inputs, self.weight + self.up @ self.down, self.bias)


def add_adapters(transformer: Any, rank: int) -> None:
    """Adapt the attention's input and the feed-forward layer's output, in every block of a timm ViT."""
    for block in transformer.blocks:
        block.attn.qkv = AdaptedLinear(block.attn.qkv, rank)
        block.mlp.fc2 = AdaptedLinear(block.mlp.fc2, rank)
