"""The format of a bundle's `manifest.json`. `conversion.py` brings earlier formats to this one."""

import hashlib
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, PositiveInt, model_validator

from edge.core.scaling import ResizeMethod
from edge.core.settings import BundleDefaults, DetectorScores, Share
from edge.core.settings_file import Strict
from edge.inference.calibration import Calibration
from edge.inference.decision import Decision
from edge.inference.trunk import HubWeights

FORMAT_VERSION = 5
SHORTLIST = 64  # of the bundles that are written today


class InferencePass(Strict):
    """One run of the detector on the whole frame, scaled so that its longer side has `side` pixels."""

    side: PositiveInt
    smallest: float = 0  # keep only the boxes whose width or height is at least this share of the frame's


class DetectorProcessing(Strict):
    """How the detector's input is prepared, and how its output is decoded."""

    resize: ResizeMethod
    clip_boxes: bool  # clip boxes to the input before non-maximum suppression
    nms_overlap: Share  # a box that overlaps a better one by more than this is dropped; 1 keeps every box
    box_voting: bool  # average each box that is kept with the nearly equal ones
    least_brightness: float = Field(0, ge=0, le=255)  # a frame with a lower mean level is brightened towards this


# For a manifest that names its family and has no `processing`.
FAMILY_PROCESSING = {
    "starter": DetectorProcessing(resize="stretch", clip_boxes=True, nms_overlap=0.45, box_voting=True),
    "ultralytics": DetectorProcessing(resize="letterbox", clip_boxes=False, nms_overlap=0.7, box_voting=False),
}


class DetectorManifest(Strict):
    """A detector graph takes RGB bytes, and gives boxes [batch, n, 4] in pixels and their scores [batch, n]."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    family: str = "starter"  # the network's architecture
    passes: list[InferencePass] = Field(alias="looks", min_length=1)  # the highest resolution first
    processing: DetectorProcessing = FAMILY_PROCESSING["starter"]
    scores: DetectorScores = DetectorScores()
    classes: list[str] = []  # with these, the graph also gives their scores [batch, classes, n]

    @model_validator(mode="before")
    @classmethod
    def _processing_of_family(cls, fields: Any) -> Any:
        if not isinstance(fields, dict) or "processing" in fields:
            return fields
        family = str(fields.get("family", "starter"))
        if family not in FAMILY_PROCESSING:
            raise ValueError(f"the detector family '{family}' needs `processing`")
        return fields | {"processing": FAMILY_PROCESSING[family]}


class TrunkManifest(Strict):
    weights: HubWeights
    tensors: dict[str, list[str]]  # an input of the crop graph -> the pretrained tensors to concatenate for it


class IdentityManifest(Strict):
    crop: tuple[PositiveInt, PositiveInt]
    window: PositiveInt
    shortlist: PositiveInt
    calibration: Calibration
    calibration_without_completion: Calibration
    decision: Decision = Decision()
    defaults: BundleDefaults = BundleDefaults()
    trunk: TrunkManifest | None = None
    crop_features: list[str]  # the names of the crop graph's outputs
    description: list[str]  # the names of the window graph's outputs
    bow: list[float] | None = None  # the weights for `edge.reid.bows`. Without them, only motion gives a heading

    def calibration_for(self, completion: bool) -> Calibration:
        return self.calibration if completion else self.calibration_without_completion


class Manifest(Strict):
    format_version: int = FORMAT_VERSION
    model_id: str  # of the identity graphs; only embeddings with the same model id can be compared
    pixels: Literal["rgb8"] = "rgb8"  # graphs take RGB bytes, and normalise them themselves
    checksums: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9.]*$")], str]  # of every file
    detector: DetectorManifest
    identity: IdentityManifest

    @property
    def bundle_id(self) -> str:
        """It changes with any of the models, and with their calibration and thresholds."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12]
