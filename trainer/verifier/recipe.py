"""Settings of verifier training."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from edge.core.settings_file import Strict


class FrameGroup(Strict):
    """How many frames of one source are used, and how many crops of each kind a frame gives at most."""

    frames: NonNegativeInt = 600
    wholes: NonNegativeInt = 2
    parts: NonNegativeInt = 1
    several: NonNegativeInt = 1
    scenery: NonNegativeInt = 2  # set it to 0 where vessels often lack a label
    false_boxes: NonNegativeInt = 2  # likewise


class VerifierRecipe(Strict):
    seed: NonNegativeInt = 0
    groups: dict[str, FrameGroup] = {"": FrameGroup()}  # by the start of a file's name; the longest that fits counts
    crops: NonNegativeInt = 500  # the most pictures taken from each --crops folder
    land: NonNegativeInt = 400
    rafts: NonNegativeInt = 400  # made of --hulls
    held_out: list[str] = []  # starts of file names: the cameras that are only measured on, before the last fit
    held_out_share: float = Field(0.15, gt=0, lt=1)  # of the other pictures
    hidden: PositiveInt = 64
    steps: PositiveInt = 200
    rate: PositiveFloat = 0.01
    weight_decay: float = Field(1, ge=0)
    dropout: float = Field(0.4, ge=0, lt=1)
