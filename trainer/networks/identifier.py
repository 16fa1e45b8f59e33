"""All identity networks in one module. `read_crops`, `embed` and `correlate` become the bundle's three graphs."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer.networks.adapters import ADAPTER_WEIGHTS
from trainer.networks.cohort import Cohort
from trainer.networks.completion.model import Completion
from trainer.networks.mcformer.model import MCFormer
from trainer.networks.neck import window_mean
from trainer.networks.patch_head import PatchHead
from trainer.networks.texture import Texture
from trainer.networks.trunks import FrozenTrunk
from trainer.recipes.identity import IdentityRecipe


class Identifier(nn.Module):
    BACKBONE = "trunk.transformer.backbone."

    def __init__(self, recipe: IdentityRecipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.trunk = FrozenTrunk(recipe.frozen_trunk, recipe.crop) if recipe.frozen_trunk else None
        self.mcformer = MCFormer(recipe.mcformer, recipe.crop, self.trunk)
        self.completion = Completion(recipe.completion, self.trunk)
        self.cohort = Cohort(recipe.mcformer.width)
        self.texture: Texture | None = None
        self.patches: PatchHead | None = None
        if self.trunk and recipe.texture:
            self.texture = Texture(self.trunk.channels, self.trunk.transformer.channels)
        if self.trunk and recipe.patches:
            self.patches = PatchHead(recipe.patches, self.trunk.channels, self.trunk.transformer.grid)

    @contextmanager
    def using(self, head: PatchHead | None) -> Iterator[None]:
        """Embed with another patch head for a while."""
        own, self.patches = self.patches, head
        try:
            yield
        finally:
            self.patches = own

    @torch.no_grad()
    def fit_texture(self, crops: Tensor) -> None:
        """Fit the texture cue on a sample of crops. Train completion first: it says which patches are hull."""
        assert self.trunk and self.texture
        patches, middle = (
            torch.cat(each) for each in zip(*map(self.trunk.with_middle_tap, crops.split(16)), strict=True)
        )
        self.texture.fit(patches, self.completion.read_crops(patches)[1].sigmoid(), middle)

    def read_crops(self, crops: Tensor) -> dict[str, Tensor]:
        """The features that are computed once for each crop."""
        if self.trunk:
            return self.read_patches(*self.trunk(crops))
        tokens, _ = self.mcformer.encoder(crops)
        columns, _ = self.completion.read_crops(crops)
        return {"tokens": self.mcformer.project(tokens), "columns": columns, "summary": tokens[:, 0]}

    def read_patches(self, patches: Tensor, summary: Tensor) -> dict[str, Tensor]:
        """Like `read_crops`, but from the frozen trunk's output."""
        columns, hull_logits = self.completion.read_crops(patches)
        summary = functional.normalize(summary, dim=-1)
        if self.texture:
            summary = torch.cat([self.texture(patches, hull_logits.sigmoid()), summary], -1)
        features = {"tokens": self.mcformer.read_crops(patches)[0], "columns": columns, "summary": summary}
        if self.patches:
            features["grid"] = self.patches.read_crops(patches)
        if self.trunk and self.patches and (width := self.patches.settings.raw_width):
            features["raw_grid"] = functional.pad(self.trunk.raw_features(patches, width), (0, 1), value=1)
        return features

    def embed(self, features: dict[str, Tensor], layout: Tensor) -> dict[str, Tensor]:
        """The features from `read_crops`, arranged in windows [n, K, ...] -> the fields of `Embeddings`."""
        tokens = self.mcformer.pool(features["tokens"], layout)
        embedding = self.mcformer.embed(tokens)
        trunk = functional.normalize(window_mean(features["summary"], layout), dim=-1)
        completed = self.completion(features["columns"], layout)
        fields = {"mcformer": embedding, "tokens": tokens, "trunk": trunk, **completed.hulls._asdict()}
        fields["rarity"] = self.cohort(embedding)
        if self.patches:
            fields["patches"], fields["patch_weights"] = self.patches(features["grid"], completed.spans)
        if self.patches and "raw_grid" in features:
            fields["raw_patches"] = self.patches(features["raw_grid"], completed.spans).features
        return fields

    def correlate(self, tokens: Tensor) -> Tensor:
        """MCFormer's embeddings of a set of windows, with global correlation across the set."""
        return self.mcformer.embed(tokens, correlated=True)

    def pretrained_weights(self) -> set[str]:
        """The names of the weights that are unchanged from the model hub. They are neither saved nor shipped."""
        untouched = self.recipe.frozen_trunk and self.recipe.frozen_trunk.pretrained
        names = (name for name in self.state_dict() if untouched and name.startswith(self.BACKBONE))
        return {name for name in names if not name.endswith(ADAPTER_WEIGHTS)}
