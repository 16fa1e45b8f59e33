"""Finds PP-OCRv6's two models: in a folder that the user names, or on the model hub."""

import os
from dataclasses import dataclass
from pathlib import Path

import onnx
import yaml

from edge.core.errors import HullprintError
from edge.inference.hub import download
from edge.inference.trunk import checksum

FOLDER_VARIABLE = "HULLPRINT_TEXT_MODELS"
SWITCHED_OFF = "off"  # as the value of that variable
REMEDY = f"See docs/names.md for how to put the text models into a folder, and name it in {FOLDER_VARIABLE}."

_DETECTOR = "PaddlePaddle/PP-OCRv6_small_det_onnx", "28fe5895c24fd108c19eb3e8479f4ab385fbfc62"
_RECOGNISER = "PaddlePaddle/PP-OCRv6_small_rec_onnx", "b8f84f0b80c529de40b4fbb3544b84fa7233a513"
HUB_FILES = (  # each with its repository, revision, name and SHA-256
    (*_DETECTOR, "inference.onnx", "d73e0058b7a8086bbd57f3d10b8bcd4ff95363f67e06e2762b5e814fe9c9410e"),
    (*_RECOGNISER, "inference.onnx", "5435fd747c9e0efe15a96d0b378d5bd157e9492ed8fd80edf08f30d02fa24634"),
    (*_RECOGNISER, "inference.yml", "ab078671bb49f06228eadccd34f1bb501e157f7a047095ffb943ba81512c77d1"),
)


@dataclass(frozen=True)
class TextModels:
    detector: onnx.ModelProto
    recogniser: onnx.ModelProto
    characters: list[str]  # for each of the recogniser's classes. The first is the CTC blank, and is empty


def is_switched_off() -> bool:
    return os.environ.get(FOLDER_VARIABLE) == SWITCHED_OFF


def load_text_models(folder: Path | None) -> TextModels:
    """The network is used only if no folder is named and the files are not cached."""
    if named := folder or os.environ.get(FOLDER_VARIABLE):
        detector, recogniser = (_find(Path(named), part) for part in ("det", "rec"))
        configuration = recogniser.with_suffix(".yml")
    else:
        detector, recogniser, configuration = (_from_hub(*one) for one in HUB_FILES)
    model = _load(recogniser)
    return TextModels(_load(detector), model, ["", *_characters(model, configuration), " "])


def _from_hub(repository: str, revision: str, name: str, sha256: str) -> Path:
    path = download(repository, revision, name, REMEDY)
    if checksum(path) != sha256:
        raise HullprintError(f"{path} is not the expected {repository}", "Delete it, and download it again.")
    return path


def _find(folder: Path, part: str) -> Path:
    """As `*det*.onnx`, or as in a download of the hub's repository."""
    found = sorted(folder.glob(f"*{part}*.onnx")) or sorted(folder.glob(f"*{part}*/inference.onnx"))
    if len(found) != 1:
        raise HullprintError(f"{folder} holds {len(found) or 'no'} files named *{part}*.onnx, and needs one", REMEDY)
    return found[0]


def _load(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except Exception as error:  # protobuf's errors are its own
        raise HullprintError(f"{path} cannot be read as an ONNX model ({type(error).__name__})", REMEDY) from None
    if len(model.graph.input) != 1 or len(model.graph.output) != 1:
        raise HullprintError(f"{path} is not a PP-OCR model", REMEDY)
    return model


def _characters(recogniser: onnx.ModelProto, configuration: Path) -> list[str]:
    """Some copies of the model hold their characters. The hub's has them in a file beside it."""
    for entry in recogniser.metadata_props:
        if entry.key == "character":
            return str(entry.value).removesuffix("\n").split("\n")
    try:
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        return list(map(str, yaml.load(configuration.read_text("utf-8"), loader)["PostProcess"]["character_dict"]))
    except (OSError, ValueError, KeyError, TypeError, yaml.YAMLError):
        raise HullprintError(f"The recogniser's characters cannot be read from {configuration}", REMEDY) from None
