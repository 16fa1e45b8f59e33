"""The whole MCFormer model."""

from torch import Tensor, nn
from torch.nn import functional

from trainer.networks.mcformer.encoder import OverTrunk, ThroughTrunk
from trainer.networks.mcformer.fusion import Addition, ChannelAttention, Concatenation
from trainer.networks.mcformer.global_correlation import GlobalCorrelation
from trainer.networks.mcformer.local_correlation import LocalCorrelation
from trainer.networks.neck import Neck, window_mean
from trainer.networks.trunks import FrozenTrunk, Transformer
from trainer.recipes.identity import MCFormerSettings


class MCFormer(nn.Module):
    def __init__(self, settings: MCFormerSettings, crop: tuple[int, int], shared: FrozenTrunk | None) -> None:
        super().__init__()
        self.settings = settings
        width = settings.width
        self.encoder: ThroughTrunk | OverTrunk
        if shared:
            neck = Neck(settings.channels or shared.channels, settings.hidden, settings.dropout)
            self.encoder = OverTrunk(neck, shared.transformer.grid, settings.parts, settings.layers)
        else:
            assert settings.trunk
            self.encoder = ThroughTrunk(Transformer(settings.trunk, crop), settings.parts)
        self.project = nn.Sequential(nn.LayerNorm(self.encoder.channels), nn.Linear(self.encoder.channels, width))
        self.global_correlation = GlobalCorrelation(width, settings.landmarks, settings.reciprocal_neighbours)
        self.local_correlation = LocalCorrelation(width, settings.parts)
        fusions = {"attention": ChannelAttention(width), "addition": Addition(), "concatenation": Concatenation()}
        self.fusion = fusions[settings.fusion]

    def read_crops(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Crops, or a frozen trunk's patches -> tokens [n, 1 + parts, width], and the encoder's map."""
        tokens, patch_map = self.encoder(inputs)
        return self.project(tokens), patch_map

    def pool(self, tokens: Tensor, layout: Tensor) -> Tensor:
        """[n, K, 1 + parts, width] -> a window's tokens, each of unit length."""
        return functional.normalize(window_mean(tokens, layout), dim=-1)

    def embed(self, tokens: Tensor, correlated: bool = False) -> Tensor:
        """The paper's z [n, d]. A window's embedding depends on the other windows only if `correlated` is true."""
        whole = tokens[:, 0]
        if correlated and self.settings.global_correlation:
            whole = self.global_correlation(whole)
        if not self.settings.local_correlation:
            return whole
        return functional.normalize(self.fusion(whole, self.local_correlation(tokens[:, 1:])), dim=-1)
