"""A model bundle: a folder of ONNX graphs and their manifest. It is all that the daemon knows of models."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

import numpy as np
import onnx
from onnx.external_data_helper import uses_external_data
from pydantic import Field, PositiveInt, ValidationError
from safetensors import safe_open

from edge.core.errors import HullprintError, explain
from edge.core.settings import BundleDefaults, Precision
from edge.core.settings_file import Strict
from edge.inference.trunk import HubWeights, checksum
from edge.reid.fusion import Calibration

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
STARTER = Path(__file__).parent / "starter"
REMEDY = "Copy the whole bundle again, or write a new one with `python -m export`."

GraphName = Literal["detector", "crop", "window", "correlate"]


class InferencePass(Strict):
    """One run of the detector over the whole frame, scaled to `side` pixels along its longer side."""

    side: PositiveInt
    smallest: float = 0  # it keeps only boxes whose width or height is this share of the frame's


class DetectorManifest(Strict):
    family: Literal["starter", "ultralytics"] = "starter"  # says how pictures are scaled and boxes thinned
    looks: list[InferencePass] = Field(min_length=1)  # the closest first


class TrunkManifest(Strict):
    weights: HubWeights
    tensors: dict[str, list[str]]  # each input of the crop graph to fill -> the hub's tensors that, joined, are it


class IdentityManifest(Strict):
    crop: tuple[PositiveInt, PositiveInt]
    window: PositiveInt
    shortlist: PositiveInt
    calibration: Calibration
    calibration_without_completion: Calibration
    defaults: BundleDefaults = BundleDefaults()
    trunk: TrunkManifest | None = None
    # The outputs of the crop graph, which the window graph takes, and those of the window graph. Format 1 had these.
    crop_features: list[str] = ["tokens", "columns", "summary"]
    description: list[str] = ["mcformer", "tokens", "trunk", "components", "doubt", "seen", "rarity"]

    def calibration_for(self, completion: bool) -> Calibration:
        return self.calibration if completion else self.calibration_without_completion


class Manifest(Strict):
    format_version: int = FORMAT_VERSION
    model_id: str  # of the identity graphs: descriptions can be compared only if they have the same
    pixels: Literal["rgb8"] = "rgb8"  # graphs take RGB bytes, and normalise them themselves
    checksums: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9.]*$")], str]  # of every file
    detector: DetectorManifest
    identity: IdentityManifest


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
        """A graph in all its precisions, and their weights."""
        own = (one for one in self.manifest.checksums if one.startswith(f"{name}."))
        return {one: (self.folder / one).read_bytes() for one in own}

    def graph(self, name: GraphName, precision: Precision = "fp32") -> bytes:
        """The graph, ready to run: the crop graph gets its pretrained trunk filled in."""
        trunk = self.manifest.identity.trunk if name == "crop" else None
        # Not by onnx.load, which refuses weights behind a link, as package managers install them.
        model = onnx.load_from_string((self.folder / file_name(name, precision)).read_bytes())
        if elsewhere := list(filter(uses_external_data, model.graph.initializer)):
            weights = memoryview((self.folder / f"{name}.weights").read_bytes())
            for tensor in elsewhere:
                place = {entry.key: int(entry.value) for entry in tensor.external_data if entry.key != "location"}
                tensor.raw_data = weights[place["offset"] :][: place["length"]].tobytes()
                tensor.ClearField("data_location")
                tensor.ClearField("external_data")
        return with_trunk(model, trunk, self.trunk_folder)


def file_name(name: GraphName, precision: Precision = "fp32") -> str:
    return f"{name}.onnx" if precision == "fp32" else f"{name}.{precision}.onnx"


def with_trunk(model: onnx.ModelProto, trunk: TrunkManifest | None, folder: Path | None = None) -> bytes:
    """The model's bytes, with the trunk's weights in place of the inputs that stand for them. It uses up `model`."""
    if trunk:
        with safe_open(trunk.weights.fetch(folder), "np") as published:
            for slot in [one for one in model.graph.input if one.name in trunk.tensors]:
                weights = np.concatenate([published.get_tensor(part) for part in trunk.tensors[slot.name]])
                model.graph.initializer.append(onnx.numpy_helper.from_array(weights, slot.name))
                model.graph.input.remove(slot)
    return bytes(model.SerializeToString())


def _read_manifest(path: Path) -> Manifest:
    if not path.is_file():
        raise HullprintError(f"{path.parent} is not a model bundle", f"Give the folder that holds {MANIFEST}.")
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise HullprintError(f"{path.parent} was written by a later Hullprint", "Upgrade Hullprint.")
        return Manifest.model_validate(stored)
    except ValidationError as error:
        raise HullprintError(f"{path} is damaged ({explain(error)})", REMEDY) from None
    except (ValueError, KeyError, TypeError):
        raise HullprintError(f"{path} is damaged", REMEDY) from None
