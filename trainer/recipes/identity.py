"""Settings of identity training. README.md explains each of them.

A checkpoint stores only the settings that existed in its release. So the default of a new setting must give the
behaviour from before that setting existed. Better values go into the built-in recipes.
"""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from edge.core.settings import BundleDefaults
from edge.core.settings_file import Strict
from trainer.data.holdout import HELD_OUT_SHARE
from trainer.data.synthesis import Augmentation, Kind
from trainer.engine.loop import LoopSettings


class Schedule(Strict):
    epochs: PositiveInt
    least_steps: NonNegativeInt = 0  # on a small data set, the epochs alone would give too few steps
    warm_up_share: float = Field(0.1, ge=0, lt=1)
    optimiser: Literal["sgd", "adam", "adamw"] = "adamw"
    rate: PositiveFloat = 2e-3
    trunk_rate: PositiveFloat | None = None
    weight_decay: NonNegativeFloat = 0.05
    vessels: int = Field(64, ge=2)  # P of PK sampling: the vessels in each process's batch
    windows: int = Field(3, ge=2)  # K of PK sampling: the windows of each vessel


class TrunkSettings(Strict):
    name: Literal["dinov2-small", "vit-base", "resnet50"]
    pretrained: bool = True
    options: dict[str, Any] = {}  # passed to timm, to resize a trunk that is not pretrained


class FrozenTrunkSettings(TrunkSettings):
    """One frozen trunk that all models share. It runs once over a fixed set of samples, and its tokens are cached."""

    name: Literal["dinov2-small", "vit-base"]
    taps: list[PositiveInt] = [4, 8, 12]
    channels: int = Field(512, gt=12)
    brighten: bool = False
    taps_apart: bool = False  # compute principal components for each tap separately
    histograms: bool = False  # add a colour histogram to each patch
    adapter_rank: NonNegativeInt = 0  # of the adapters in each block; 0 gives none
    tuning_schedule: Schedule | None = None  # trains the adapters first. Without it they stay as they are
    # The least number of samples to make of each vessel, by kind.
    passes: dict[Kind, NonNegativeInt] = {"whole": 9, "passing": 1, "sliding": 5}
    # Further samples to make of each recorded passage, for a vessel that has several.
    passes_of_sighting: dict[Kind, NonNegativeInt] = {}
    augmentation: Augmentation = Augmentation()


class IdentityLoss(Strict):
    """λ(t) cross-entropy + (1 - λ(t)) metric loss. λ falls from `start` to `floor` in `decay_share` of the run."""

    metric: Literal["contrastive", "triplet"] = "contrastive"
    temperature: PositiveFloat = 0.07
    margin: PositiveFloat = 0.3
    start: float = Field(0.3, ge=0, le=1)
    floor: float = Field(0.1, ge=0, le=1)
    decay_share: PositiveFloat = 1


class ModelSettings(Strict):
    trunk: TrunkSettings | None = None  # the model's own trainable trunk; None uses the frozen trunk
    augmentation: Augmentation = Augmentation()  # used only if the model has its own trunk
    partial_share: float = Field(0.4, ge=0, le=1)  # the share of a batch's windows that are partial views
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
    correlation_set: PositiveInt | None = None  # vessels correlated in one step; None means all
    correlation_schedule: Schedule
    fusion_schedule: Schedule
    joint_schedule: Schedule | None = None  # an optional last stage, which also trains the encoder


class CompletionSettings(ModelSettings):
    components: Literal[2, 3, 4, 5, 6, 10, 12] = 6
    memory: PositiveInt = 32  # the hidden size of each direction of an LSTM
    streams: Literal["single", "adversarial", "decorrelated"] = "decorrelated"
    temporal: bool = True
    graph_prior: bool = True
    variational: bool = True
    stream_gate: bool = True
    kl_weight: NonNegativeFloat = 0.1
    # Freeze the trunk's last two stages between these two shares of the run.
    frozen_trunk_top: tuple[float, float] | None = None


class PatchSettings(Strict):
    channels: PositiveInt | None = None
    width: PositiveInt = 64
    hidden: NonNegativeInt = 0
    # Train a head for each fold of the vessels too, so that all can be asked about when the decision is fitted.
    # The head that is kept then learns from all vessels, also from those that are set aside.
    folds: bool = False
    raw_width: NonNegativeInt = 0  # of the untrained features that are kept beside each patch's own
    dropout: float = Field(0.3, ge=0, lt=1)
    temperature: PositiveFloat = 0.03
    partial_share: float = Field(0.15, ge=0, le=1)
    schedule: Schedule


class Turning(Strict):
    """Returns in which the vessel is seen from another side: their share, and the weights of the cues for them."""

    learn: bool = False  # fit the weights too; this needs data with real changes of viewpoint
    share: float = Field(0.05, ge=0, lt=1)
    mcformer: NonNegativeFloat = 5
    trunk: NonNegativeFloat = 11


class IdentityRecipe(Strict):
    seed: NonNegativeInt = 0
    warm_start: bool = False  # start from the starter's weights, if the networks have the same sizes
    kept_share: float = Field(0.5, ge=0, lt=1)  # of the starter's weights, in the end, after a warm start
    crop: tuple[PositiveInt, PositiveInt] = (224, 112)  # width, height
    window: int = Field(4, ge=1, le=16)
    held_out: float = Field(HELD_OUT_SHARE, gt=0, lt=1)
    most_made_up: PositiveInt | None = None  # the most vessels with only one passage to take from each data set
    turning: Turning = Turning()
    defaults: BundleDefaults = BundleDefaults()  # the daemon's default settings with this bundle
    texture: bool = True  # add the hull's texture to the class token in the `trunk` cue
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
    models = {name: getattr(recipe, name) for name in ("frozen_trunk", "mcformer", "completion", "patches")}
    return {
        name: {stage: {"epochs": epochs} for stage, value in settings if isinstance(value, Schedule)}
        for name, settings in models.items()
        if settings
    }
