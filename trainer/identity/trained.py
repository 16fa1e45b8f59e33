"""The trained and calibrated identity models, and their checkpoint."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from edge.core.errors import HullprintError
from edge.inference.calibration import Calibration
from trainer.engine.checkpoint import Checkpoint
from trainer.networks.identifier import Identifier
from trainer.recipes.identity import IdentityRecipe

FILE_NAME = "identity.safetensors"
CALIBRATIONS = ("calibration", "calibration_without_completion")


@dataclass(frozen=True)
class TrainedIdentity:
    identifier: Identifier
    calibration: Calibration
    calibration_without_completion: Calibration
    trained_on: list[str]
    calibrated_on: list[str]

    def save(self, path: Path) -> None:
        pretrained = self.identifier.pretrained_weights()
        tensors = {name: value for name, value in self.identifier.state_dict().items() if name not in pretrained}
        metadata = {"model": "identity"} | {name: getattr(self, name).model_dump() for name in CALIBRATIONS}
        vessels = {"trained_on": self.trained_on, "calibrated_on": self.calibrated_on}
        Checkpoint(tensors, self.identifier.recipe.model_dump(mode="json"), metadata | vessels).save(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        """`path` is the checkpoint, or the folder of the run that wrote it."""
        checkpoint = Checkpoint.load(path / FILE_NAME if path.is_dir() else path)
        metadata = checkpoint.metadata
        if metadata.get("model") != "identity":
            raise HullprintError(f"{path} does not hold finished identity models", f"Give a run's {FILE_NAME}.")
        identifier = Identifier(IdentityRecipe.model_validate(checkpoint.recipe))
        pretrained = {name: identifier.get_parameter(name) for name in identifier.pretrained_weights()}
        identifier.load_state_dict(checkpoint.tensors | pretrained)
        fused, baseline = (Calibration(**metadata[name]) for name in CALIBRATIONS)
        return cls(identifier.eval(), fused, baseline, metadata["trained_on"], metadata["calibrated_on"])
