"""The trained and calibrated identity models, and their checkpoint."""

from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from edge.core.errors import HullprintError
from edge.inference.calibration import Calibration
from edge.inference.decision import Decision
from trainer.engine.checkpoint import Checkpoint
from trainer.networks.identifier import Identifier
from trainer.networks.patch_head import PatchHead
from trainer.recipes.identity import IdentityRecipe

FILE_NAME = "identity.safetensors"
FOLDS = "folds."
CALIBRATIONS = ("calibration", "calibration_without_completion")


class Fold(NamedTuple):
    """Some vessels, and a patch head that has not been trained on them."""

    vessels: list[str]
    head: PatchHead | None


@dataclass(frozen=True)
class TrainedIdentity:
    identifier: Identifier
    calibration: Calibration
    calibration_without_completion: Calibration
    trained_on: list[str]
    calibrated_on: list[str]
    decision: Decision = field(default_factory=Decision)
    folds: list[Fold] = field(default_factory=list)  # kept, so that the decision can be fitted and measured again
    bow: list[float] | None = None

    def save(self, path: Path) -> None:
        pretrained = self.identifier.pretrained_weights()
        tensors = {name: value for name, value in self.identifier.state_dict().items() if name not in pretrained}
        metadata = {"model": "identity"} | {name: getattr(self, name).model_dump() for name in CALIBRATIONS}
        metadata["decision"] = self.decision.model_dump()
        metadata["bow"] = self.bow
        metadata["folds"] = [one.vessels for one in self.folds]
        for number, (_, head) in enumerate(self.folds):
            tensors |= head.state_dict(prefix=f"{FOLDS}{number}.") if head else {}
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
        own = {name: value for name, value in checkpoint.tensors.items() if not name.startswith(FOLDS)}
        identifier.eval().load_state_dict(own | pretrained)
        folds = [Fold(vessels, deepcopy(identifier.patches)) for vessels in metadata.get("folds", [])]
        for number, (_, head) in enumerate(folds):
            if head:
                head.load_state_dict(checkpoint.under(f"{FOLDS}{number}."))
        fused, baseline = (Calibration(**metadata[name]) for name in CALIBRATIONS)
        decision = Decision(**metadata.get("decision", {}))
        vessels = metadata["trained_on"], metadata["calibrated_on"]
        return cls(identifier, fused, baseline, *vessels, decision, folds, metadata.get("bow"))
