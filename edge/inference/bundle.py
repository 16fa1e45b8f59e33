"""A model bundle: a folder of ONNX graphs and their manifest. The daemon gets all its models from one."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self, get_args

import numpy as np
import onnx
from onnx.external_data_helper import uses_external_data
from pydantic import ValidationError
from safetensors import safe_open

from edge.core.errors import HullprintError, explain
from edge.core.settings import Precision
from edge.inference.conversion import converted_manifest
from edge.inference.manifest import FORMAT_VERSION, Manifest, TrunkManifest
from edge.inference.trunk import checksum
from edge.inference.verifier import FILE_NAME as VERIFIER_FILE
from edge.inference.verifier import Verifier

MANIFEST = "manifest.json"
STARTER = Path(__file__).parent / "starter"
REMEDY = "Copy the whole bundle again, or write a new one with `python -m export`."

GraphName = Literal["detector", "crop", "window", "correlate"]


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    trunk_folder: Path | None = None

    @classmethod
    def open(cls, folder: Path | None = None, trunk_folder: Path | None = None) -> Self:
        """The bundle in `folder`, or the starter, after checking every file of it."""
        folder = folder or STARTER
        bundle = cls(folder, _read_manifest(folder / MANIFEST), trunk_folder)
        for name in sorted({*bundle.manifest.checksums, *map(file_name, get_args(GraphName))}):
            if not (path := folder / name).is_file() or checksum(path) != bundle.manifest.checksums.get(name):
                raise HullprintError(f"{path} is missing or damaged", REMEDY)
        return bundle

    def precisions(self, name: GraphName) -> list[Precision]:
        return [one for one in get_args(Precision) if file_name(name, one) in self.manifest.checksums]

    def files(self, name: GraphName) -> dict[str, bytes]:
        """The files of a graph in all its precisions, with their weights file."""
        names = (one for one in self.manifest.checksums if one.startswith(f"{name}."))
        return {one: (self.folder / one).read_bytes() for one in names}

    def verifier(self) -> Verifier | None:
        if VERIFIER_FILE not in self.manifest.checksums:
            return None
        return Verifier.from_stored((self.folder / VERIFIER_FILE).read_bytes())

    def graph(self, name: GraphName, precision: Precision = "fp32") -> bytes:
        """The graph with all its weights, including those of the pretrained trunk."""
        trunk = self.manifest.identity.trunk if name == "crop" else None
        # onnx.load refuses a weights file that is a link, and some package managers install files as links.
        model = onnx.load_from_string((self.folder / file_name(name, precision)).read_bytes())
        if external := list(filter(uses_external_data, model.graph.initializer)):
            weights = memoryview((self.folder / f"{name}.weights").read_bytes())
            for tensor in external:
                place = {entry.key: int(entry.value) for entry in tensor.external_data if entry.key != "location"}
                tensor.raw_data = weights[place["offset"] :][: place["length"]].tobytes()
                tensor.ClearField("data_location")
                tensor.ClearField("external_data")
        return with_trunk(model, trunk, self.trunk_folder)


def file_name(name: GraphName, precision: Precision = "fp32") -> str:
    return f"{name}.onnx" if precision == "fp32" else f"{name}.{precision}.onnx"


def with_trunk(model: onnx.ModelProto, trunk: TrunkManifest | None, folder: Path | None = None) -> bytes:
    """Replace the placeholder inputs of `model` by the trunk's weights, in place. Returns the serialised model."""
    if trunk:
        with safe_open(trunk.weights.fetch(folder), "np") as published:
            for placeholder in [one for one in model.graph.input if one.name in trunk.tensors]:
                weights = np.concatenate([published.get_tensor(part) for part in trunk.tensors[placeholder.name]])
                model.graph.initializer.append(onnx.numpy_helper.from_array(weights, placeholder.name))
                model.graph.input.remove(placeholder)
    return bytes(model.SerializeToString())


def _read_manifest(path: Path) -> Manifest:
    if not path.is_file():
        raise HullprintError(f"{path.parent} is not a model bundle", f"Give the folder that holds {MANIFEST}.")
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise HullprintError(f"{path.parent} was written by a later Hullprint", "Upgrade Hullprint.")
        return Manifest.model_validate(converted_manifest(stored) | {"format_version": FORMAT_VERSION})
    except ValidationError as error:
        raise HullprintError(f"{path} is damaged ({explain(error)})", REMEDY) from None
    except (ValueError, KeyError, TypeError):
        raise HullprintError(f"{path} is damaged", REMEDY) from None
