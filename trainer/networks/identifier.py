"""Both identity models behind the three functions that a bundle holds."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer.identity.recipe import IdentityRecipe
from trainer.networks.cohort import Cohort
from trainer.networks.completion.model import Completion
from trainer.networks.mcformer.model import MCFormer
from trainer.networks.neck import window_mean
from trainer.networks.texture import Texture
from trainer.networks.trunks import FrozenTrunk


class Identifier(nn.Module):
    BACKBONE = "trunk.transformer.backbone."

    def __init__(self, recipe: IdentityRecipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.trunk = FrozenTrunk(recipe.frozen_trunk, recipe.crop) if recipe.frozen_trunk else None
        self.mcformer = MCFormer(recipe.mcformer, recipe.crop, self.trunk)
        self.completion = Completion(recipe.completion, self.trunk)
        self.cohort = Cohort(recipe.mcformer.width)
        self.texture = Texture(self.trunk.channels, self.trunk.transformer.channels) if self.trunk else None

    @torch.no_grad()
    def fit_texture(self, crops: Tensor) -> None:
        """From a sample of crops, once completion has learnt which patches are hull."""
        assert self.trunk and self.texture
        patches, middle = (
            torch.cat(each) for each in zip(*map(self.trunk.with_middle_tap, crops.split(16)), strict=True)
        )
        self.texture.fit(patches, self.completion.read_crops(patches)[1].sigmoid(), middle)

    def read_crops(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """All the work that is done once for each crop: MCFormer's tokens, completion's columns, the summary."""
        if self.trunk:
            return self.read_patches(*self.trunk(crops))
        tokens, _ = self.mcformer.encoder(crops)
        return self.mcformer.project(tokens), self.completion.read_crops(crops)[0], tokens[:, 0]

    def read_patches(self, patches: Tensor, summary: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        assert self.texture
        columns, hull_logits = self.completion.read_crops(patches)
        cues = self.texture(patches, hull_logits.sigmoid()), functional.normalize(summary, dim=-1)
        return self.mcformer.read_crops(patches)[0], columns, torch.cat(cues, -1)

    def describe(self, tokens: Tensor, columns: Tensor, summary: Tensor, layout: Tensor) -> tuple[Tensor, ...]:
        """What `read_crops` gave, in windows [n, K, ...] -> the fields of `Descriptions`, in order."""
        tokens = self.mcformer.pool(tokens, layout)
        trunk = functional.normalize(window_mean(summary, layout), dim=-1)
        embedding = self.mcformer.embed(tokens)
        return (embedding, tokens, trunk, *self.completion(columns, layout).hulls, self.cohort(embedding))

    def correlate(self, tokens: Tensor) -> Tensor:
        """MCFormer's embeddings of a set of windows, each informed by the others."""
        return self.mcformer.embed(tokens, correlated=True)

    def published_weights(self) -> set[str]:
        """The weights that are still as the model hub has them, and so are neither saved nor shipped."""
        untouched = self.recipe.frozen_trunk and self.recipe.frozen_trunk.pretrained
        return {name for name in self.state_dict() if untouched and name.startswith(self.BACKBONE)}
