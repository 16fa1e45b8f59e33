"""Settings of detector training."""

from operator import not_
from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from edge.core.settings_file import Strict
from trainer.engine.loop import LoopSettings


class DetectorRecipe(Strict):
    network: Literal["starter"] = "starter"
    pretrained: bool = True
    seed: int = 0
    steps: PositiveInt = 3000
    batch_size: PositiveInt = 16
    trunk_rate: PositiveFloat = 6e-4
    head_rate: PositiveFloat = 2e-3
    frame_weights: dict[str, NonNegativeFloat] = {}  # by the start of a file's name; other frames weigh 1
    taught: list[str] = []  # likewise: the frames whose missing labels a teacher fills in
    # Likewise: how far to move the labels' left, top, right and bottom, in shares of each box, where they are all off.
    label_shifts: dict[str, tuple[float, float, float, float]] = Field({}, exclude_if=not_)
    # Every second batch has scenes of this width and height. Left out when unset, as earlier checkpoints have it.
    wide_scenes: tuple[PositiveInt, PositiveInt] | None = Field(None, exclude_if=not_)
    loop: LoopSettings = LoopSettings()
