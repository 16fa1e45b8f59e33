"""Checkpoints: a safetensors file that also holds the recipe that it was trained with."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from edge.core.errors import HullprintError
from trainer.engine.conversion import converted_header, converted_tensors

FORMAT_VERSION = 5


@dataclass(frozen=True)
class Checkpoint:
    tensors: dict[str, Tensor]
    recipe: dict[str, Any]
    metadata: dict[str, Any] = field(default_factory=dict)

    def under(self, prefix: str) -> dict[str, Tensor]:
        """The tensors whose names start with `prefix`, with the prefix removed."""
        return {name.removeprefix(prefix): value for name, value in self.tensors.items() if name.startswith(prefix)}

    def was_made_with(self, recipe: dict[str, Any]) -> bool:
        """An earlier release stored fewer settings. Those that it lacks must be switched off in `recipe`."""
        return _agrees(self.recipe, recipe)

    def save(self, path: Path) -> None:
        """Write atomically: if the process is killed, either the previous file or the new one remains."""
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".partial")
        tensors = {name: value.detach().cpu().contiguous().clone() for name, value in self.tensors.items()}
        # The stored key of `metadata` is "facts".
        header = {"format_version": FORMAT_VERSION, "recipe": self.recipe, "facts": self.metadata}
        save_file(tensors, draft, {"hullprint": json.dumps(header)})
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(path)

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        try:
            with safe_open(path, "pt") as stored:
                header = json.loads((stored.metadata() or {})["hullprint"])
                names = stored.keys()
                tensors = {name: stored.get_tensor(name) for name in names}
        except FileNotFoundError:
            raise HullprintError(f"{path} does not exist", "Give a checkpoint that the trainer wrote.") from None
        except (SafetensorError, KeyError, ValueError, OSError):
            raise HullprintError(f"{path} is not a sound Hullprint checkpoint", "Restore it, or train again.") from None
        if header["format_version"] > FORMAT_VERSION:
            raise HullprintError(f"{path} was written by a later Hullprint", "Upgrade Hullprint.")
        header = converted_header(header)
        return cls(converted_tensors(tensors), header["recipe"], header["facts"])


def _agrees(stored: object, given: object) -> bool:
    if not (isinstance(stored, dict) and isinstance(given, dict)):
        return stored == given
    return stored.keys() <= given.keys() and all(
        _agrees(stored[name], value) if name in stored else not value for name, value in given.items()
    )
