"""A model bundle: a folder of ONNX graphs and their manifest. It is all that the daemon knows of models."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
import onnx
from pydantic import PositiveInt, ValidationError
from safetensors import safe_open

from edge.errors import HullprintError, explain
from edge.fuse.fusion import Calibration
from edge.models.trunk import HubWeights, checksum
from edge.settings_file import Strict

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
STARTER = Path(__file__).parent / "starter"
REMEDY = "Copy the whole bundle again, or write a new one with `python -m export`."

GraphName = Literal["detector", "crop", "window", "correlate"]


class Look(Strict):
    """One run of the detector over the whole frame, scaled to `side` pixels along its longer side."""

    side: PositiveInt
    smallest: float = 0  # it keeps only boxes whose width or height is this share of the frame's


class DetectorManifest(Strict):
    looks: list[Look]


class TrunkManifest(Strict):
    weights: HubWeights
    tensors: dict[str, list[str]]  # each input of the crop graph to fill -> the hub's tensors that, joined, are it


class IdentityManifest(Strict):
    crop: tuple[PositiveInt, PositiveInt]
    window: PositiveInt
    shortlist: PositiveInt
    calibration: Calibration
    calibration_without_completion: Calibration
    trunk: TrunkManifest | None = None


class Manifest(Strict):
    format_version: int = FORMAT_VERSION
    model_id: str  # of the identity graphs: descriptions can be compared only if they have the same
    pixels: Literal["rgb8"] = "rgb8"  # graphs take RGB bytes, and normalise them themselves
    checksums: dict[GraphName, str]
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
        for name in GraphName.__args__:  # type: ignore[attr-defined]
            path = bundle.path(name)
            if not path.is_file() or checksum(path) != bundle.manifest.checksums.get(name):
                raise HullprintError(f"{path} is missing or damaged", REMEDY)
        return bundle

    def path(self, name: GraphName) -> Path:
        return self.folder / f"{name}.onnx"

    def graph(self, name: GraphName) -> bytes:
        """The graph, ready to run: the crop graph gets its pretrained trunk filled in."""
        trunk = self.manifest.identity.trunk
        if name != "crop" or not trunk:
            return self.path(name).read_bytes()
        return with_trunk(onnx.load(self.path(name)), trunk, self.trunk_folder)


def with_trunk(model: onnx.ModelProto, trunk: TrunkManifest, folder: Path | None = None) -> bytes:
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
