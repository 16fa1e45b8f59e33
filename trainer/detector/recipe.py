"""Settings of detector training."""

from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from edge.settings_file import Strict
from trainer.engine.loop import LoopSettings


class DetectorRecipe(Strict):
    network: Literal["starter"] = "starter"
    pretrained: bool = True
    seed: int = 0
    steps: PositiveInt = 3000
    batch_size: PositiveInt = 16
    trunk_rate: PositiveFloat = 6e-4
    head_rate: PositiveFloat = 2e-3
    frame_weights: dict[str, PositiveFloat] = {}  # by the start of a file's name; other frames weigh 1
    taught: list[str] = []  # likewise: the frames whose missing labels a teacher fills in
    loop: LoopSettings = LoopSettings()
