"""The pretrained trunks: where each comes from, and how the hub's names for its weights map to timm's."""

import re
from dataclasses import dataclass
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from torch import nn

from edge.inference.trunk import HubWeights
from trainer.recipes.identity import TrunkSettings

_EMBEDDINGS = {
    "cls_token": "embeddings.cls_token",
    "pos_embed": "embeddings.position_embeddings",
    "patch_embed.proj": "embeddings.patch_embeddings.projection",
    r"^norm\.": "layernorm.",
    r"^blocks": "encoder.layer",
    "attn.qkv": "attention.attention.{}",
    "attn.proj": "attention.output.dense",
}
_DINO = _EMBEDDINGS | {r"ls(\d).gamma": r"layer_scale\1.lambda1"}
_VIT = _EMBEDDINGS | {"norm1": "layernorm_before", "norm2": "layernorm_after"}
_VIT |= {"mlp.fc1": "intermediate.dense", "mlp.fc2": "output.dense", "^": "vit."}


@dataclass(frozen=True)
class PretrainedTrunk:
    architecture: str
    weights: HubWeights
    renames: dict[str, str]

    def hub_names(self, name: str) -> list[str]:
        """The names of the hub's tensors that make up timm's tensor `name`, when joined along their first axis."""
        for pattern, replacement in self.renames.items():
            name = re.sub(pattern, replacement, name)
        return [name.format(part) for part in ("query", "key", "value")] if "{}" in name else [name]


PRETRAINED = {
    "dinov2-small": PretrainedTrunk(
        "vit_small_patch14_dinov2",
        HubWeights(
            repository="facebook/dinov2-small",
            revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
            sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        ),
        _DINO,
    ),
    "vit-base": PretrainedTrunk(
        "vit_base_patch16_224",
        HubWeights(
            repository="google/vit-base-patch16-224",
            revision="3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3",
            sha256="1cea07110a4a47edc51420b2dda6f3b8b58e7256e8f44b4ea6aa9696162ccb5d",
        ),
        _VIT,
    ),
    "resnet50": PretrainedTrunk(
        "resnet50.a1_in1k",
        HubWeights(
            repository="timm/resnet50.a1_in1k",
            revision="767268603ca0cb0bfe326fa87277f19c419566ef",
            sha256="773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
        ),
        {},
    ),
}


def build_backbone(settings: TrunkSettings, **options: Any) -> Any:
    """Build the timm model without its classifier. The type is `Any` because callers use model-specific attributes."""
    pretrained = PRETRAINED[settings.name]
    backbone: nn.Module = timm.create_model(pretrained.architecture, num_classes=0, **options | settings.options)
    if settings.pretrained:
        stored = load_file(pretrained.weights.fetch())
        parts = {name: [stored[part] for part in pretrained.hub_names(name)] for name in backbone.state_dict()}
        backbone.load_state_dict({name: torch.cat(each) if each[1:] else each[0] for name, each in parts.items()})
    return backbone
