"""Settings of retraining."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from edge.core.settings_file import Strict
from trainer.engine.loop import LoopSettings


class RetrainingRecipe(Strict):
    seed: NonNegativeInt = 0
    most_tracks: int = Field(3000, ge=20)
    held_out: float = Field(0.3, gt=0, lt=1)
    brighten: bool = True
    wholes: PositiveInt = 4  # distant views to make of each track
    slides: PositiveInt = 2  # close, sliding views to make of each track
    epochs: PositiveInt = 15
    least_steps: NonNegativeInt = 100
    vessels: int = Field(64, ge=2)  # in each batch
    rate: PositiveFloat = 6e-4
    temperature: PositiveFloat = 0.05
    loop: LoopSettings = LoopSettings()
