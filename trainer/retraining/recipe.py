"""Settings of retraining."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from edge.core.settings_file import Strict
from trainer.engine.loop import LoopSettings


class RetrainingRecipe(Strict):
    seed: NonNegativeInt = 0
    most_tracks: int = Field(600, ge=20)
    held_out: float = Field(0.2, gt=0, lt=1)
    fewest_returning: int = Field(20, ge=2)  # vessels whose return can be asked about
    kept_share: float = Field(0.5, ge=0, lt=1)
    brighten: bool | None = None  # as the bundle does
    wholes: PositiveInt = 2  # distant views to make of each track
    slides: PositiveInt = 1  # close, sliding views to make of each track
    epochs: PositiveInt = 30
    least_steps: NonNegativeInt = 100
    vessels: int = Field(32, ge=2)  # in each batch
    rate: PositiveFloat = 2e-3
    temperature: PositiveFloat = 0.05
    loop: LoopSettings = LoopSettings()
