"""Settings of retraining."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from edge.core.settings_file import Strict
from trainer.engine.loop import LoopSettings


class RetrainingRecipe(Strict):
    seed: NonNegativeInt = 0
    most_tracks: int = Field(600, ge=20)  # to train on. Vessels with the most labelled returns come first
    held_out: float = Field(0.2, gt=0, lt=1)  # the share of the returning vessels that are set aside
    fewest_returning: int = Field(20, ge=2)  # vessels whose return can be asked about
    kept_share: float = Field(0.5, ge=0, lt=1)  # of the earlier weights, in the result
    brighten: bool | None = None  # each crop to a usual brightness. By default, as the bundle does
    wholes: PositiveInt = 2  # distant views to make of each track
    slides: PositiveInt = 1  # close, sliding views to make of each track
    epochs: PositiveInt = 30
    least_steps: NonNegativeInt = 100
    vessels: int = Field(32, ge=2)  # in each batch
    rate: PositiveFloat = 2e-3
    temperature: PositiveFloat = 0.05
    loop: LoopSettings = LoopSettings()
