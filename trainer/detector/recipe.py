"""Settings of detector training."""

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from edge.core.settings import Share
from edge.core.settings_file import Strict
from trainer.detector.network import NetworkName
from trainer.engine.loop import LoopSettings


class DetectorRecipe(Strict):
    network: NetworkName = "starter"
    pretrained: bool = True
    seed: int = 0
    steps: PositiveInt = 3000
    batch_size: PositiveInt = 16  # of the small scenes; a batch of other scenes has about as many pixels
    trunk_rate: PositiveFloat = 6e-4
    head_rate: PositiveFloat = 2e-3
    frame_weights: dict[str, NonNegativeFloat] = {}  # by the start of a file's name; other frames weigh 1
    taught: list[str] = []  # likewise: the frames whose missing labels a teacher fills in
    held_out: list[str] = []  # likewise: the cameras that choose the best weights, and are not trained on
    # Likewise: how far to move the labels' left, top, right and bottom, in shares of each box, where they are all off.
    label_shifts: dict[str, tuple[float, float, float, float]] = {}
    decoys: NonNegativeFloat = 0  # the mean number of each kind in a small scene
    structures: NonNegativeFloat = 0  # likewise, of lighthouses, cranes, posts and pontoons. Half as many captions
    rafts: Share = 0  # of the scenes with pasted hulls
    kept_share: Share = 0  # of the base's weights, in the result
    validations: PositiveInt = 6
    wide_scenes: tuple[PositiveInt, PositiveInt] | None = None  # the width and height of every second batch
    loop: LoopSettings = LoopSettings()
