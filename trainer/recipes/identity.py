"""Settings of identity training. A profile, `edge` or `paper`, is one set of values for them.

A checkpoint states only the settings that its release had. So the default of a setting is always what the trainer
did before that setting existed, and the built-in recipes name what is better.
"""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from edge.core.settings import BundleDefaults
from edge.core.settings_file import Strict
from trainer.data.holdout import HELD_OUT_SHARE
from trainer.data.synthesis import Augmentation, Kind
from trainer.engine.loop import LoopSettings


class TrunkSettings(Strict):
    name: Literal["dinov2-small", "vit-base", "resnet50"]
    pretrained: bool = True
    options: dict[str, Any] = {}  # for timm, to resize a trunk that is not pretrained


class FrozenTrunkSettings(TrunkSettings):
    """One trunk for both models. It runs once over a fixed stock of passes, and its tokens are cached."""

    name: Literal["dinov2-small", "vit-base"]
    taps: list[PositiveInt] = [4, 8, 12]
    channels: int = Field(512, gt=12)
    brighten: bool = False
    taps_apart: bool = False  # each tap gets principal components of its own
    histograms: bool = False  # of each patch's colours
    passes: dict[Kind, NonNegativeInt] = {"whole": 9, "passing": 1, "sliding": 5}  # for each vessel, at the least
    passes_of_sighting: dict[Kind, NonNegativeInt] = {}  # further ones, of each sighting of a vessel that has several
    augmentation: Augmentation = Augmentation()


class Schedule(Strict):
    epochs: PositiveInt
    least_steps: NonNegativeInt = 0  # ten epochs of twenty vessels would be too few steps to learn anything
    warm_up_share: float = Field(0.1, ge=0, lt=1)
    optimiser: Literal["sgd", "adam", "adamw"] = "adamw"
    rate: PositiveFloat = 2e-3
    trunk_rate: PositiveFloat | None = None
    weight_decay: NonNegativeFloat = 0.05
    vessels: int = Field(64, ge=2)  # P, in each batch of each process
    windows: int = Field(3, ge=2)  # K, of each vessel


class IdentityLoss(Strict):
    """λ(t) cross-entropy + (1 - λ(t)) metric loss. λ falls from `start` to `floor` in `decay_share` of the run."""

    metric: Literal["contrastive", "triplet"] = "contrastive"
    temperature: PositiveFloat = 0.07
    margin: PositiveFloat = 0.3
    start: float = Field(0.3, ge=0, le=1)
    floor: float = Field(0.1, ge=0, le=1)
    decay_share: PositiveFloat = 1


class ModelSettings(Strict):
    trunk: TrunkSettings | None = None  # its own, trained with it; without one it reads the frozen trunk
    augmentation: Augmentation = Augmentation()  # with a trunk of its own
    partial_share: float = Field(0.4, ge=0, le=1)  # of the windows in a batch
    channels: PositiveInt | None = None  # read only this many of the frozen trunk's channels
    hidden: PositiveInt = 256
    width: PositiveInt = 192
    dropout: float = Field(0.1, ge=0, lt=1)
    schedule: Schedule
    loss: IdentityLoss = IdentityLoss()


class MCFormerSettings(ModelSettings):
    layers: PositiveInt = 2
    parts: int = Field(3, ge=2, le=8)
    global_correlation: bool = True
    local_correlation: bool = True
    landmarks: PositiveInt = 5
    reciprocal_neighbours: PositiveInt = 20
    bank_neighbours: PositiveInt = 10
    bank_momentum: float = Field(0.1, gt=0, le=1)
    bank_temperature: PositiveFloat = 0.05
    fusion: Literal["attention", "addition", "concatenation"] = "attention"
    correlation_set: PositiveInt | None = None  # vessels correlated in one step; without it, all of them
    correlation_schedule: Schedule
    fusion_schedule: Schedule
    joint_schedule: Schedule | None = None  # a last stage, in which the encoder learns with both correlations


class CompletionSettings(ModelSettings):
    components: Literal[2, 3, 4, 5, 6, 10, 12] = 6
    memory: PositiveInt = 32  # of each direction of an LSTM
    streams: Literal["single", "adversarial", "decorrelated"] = "decorrelated"
    temporal: bool = True
    graph_prior: bool = True
    variational: bool = True
    stream_gate: bool = True
    kl_weight: NonNegativeFloat = 0.1
    frozen_trunk_top: tuple[float, float] | None = None  # between these shares of the run


class PatchSettings(Strict):
    channels: PositiveInt | None = None
    width: PositiveInt = 64
    dropout: float = Field(0.3, ge=0, lt=1)
    temperature: PositiveFloat = 0.03
    partial_share: float = Field(0.15, ge=0, le=1)
    schedule: Schedule


class Turning(Strict):
    """How many returns are seen from another side, and the weights of the cues that stand that."""

    learn: bool = False  # the weights are only a start, because the data holds real changes of viewpoint
    share: float = Field(0.05, ge=0, lt=1)
    mcformer: NonNegativeFloat = 5
    trunk: NonNegativeFloat = 11


class IdentityRecipe(Strict):
    seed: NonNegativeInt = 0
    warm_start: bool = False  # go on from the starter, if the networks are of its sizes
    crop: tuple[PositiveInt, PositiveInt] = (224, 112)  # width, height
    window: int = Field(4, ge=1, le=16)
    held_out: float = Field(HELD_OUT_SHARE, gt=0, lt=1)
    most_made_up: PositiveInt | None = None  # vessels of one picture that are taken from each set of data
    turning: Turning = Turning()
    defaults: BundleDefaults = BundleDefaults()  # of the daemon's settings, with this bundle
    texture: bool = True  # the trunk's cue holds the hull's texture beside the class token
    frozen_trunk: FrozenTrunkSettings | None = None
    mcformer: MCFormerSettings
    completion: CompletionSettings
    patches: PatchSettings | None = None  # only with a frozen trunk
    loop: LoopSettings = LoopSettings()

    @model_validator(mode="after")
    def _each_model_has_a_trunk(self) -> Self:
        if any((model.trunk is None) == (self.frozen_trunk is None) for model in (self.mcformer, self.completion)):
            raise ValueError("give either frozen_trunk, or a trunk for each of mcformer and completion")
        if self.mcformer.trunk and self.mcformer.trunk.name == "resnet50":
            raise ValueError("mcformer.trunk must be a transformer")
        if self.mcformer.hidden % 4 or self.completion.width % 4:
            raise ValueError("mcformer.hidden and completion.width must be multiples of 4, the number of heads")
        return self


def epoch_overrides(recipe: IdentityRecipe, epochs: int) -> dict[str, Any]:
    """The changes to a recipe that give each of its stages this many epochs."""
    models = {"mcformer": recipe.mcformer, "completion": recipe.completion, "patches": recipe.patches}
    return {
        name: {stage: {"epochs": epochs} for stage, value in settings if isinstance(value, Schedule)}
        for name, settings in models.items()
        if settings
    }
