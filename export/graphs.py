"""Exports the four graphs of a bundle: detector, crop, window and correlate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from edge.core.errors import HullprintError
from edge.core.scaling import RESIZE_METHODS, scaled_size
from edge.inference.backends.onnx_runtime import Session
from edge.inference.bundle import file_name
from edge.inference.manifest import SHORTLIST, DetectorManifest, IdentityManifest, InferencePass, TrunkManifest
from edge.inference.parity import BackendGraph, probes
from edge.window.crop import Placement, filled, layout
from export.fp16 import in_fp16
from export.int8 import convolutions_in_int8, linear_layers_in_int8
from export.onnx_graph import leave_out, round_to_half, store_halved, trace
from export.parity import HALVED_TOLERANCE, TOLERANCE, check_parity, pictures
from export.precisions import GraphVariants
from export.samples import QuantisationPictures
from trainer.detector.network import MANIFEST, SCORES, StarterDetector
from trainer.engine.checkpoint import Checkpoint
from trainer.identity.trained import TrainedIdentity
from trainer.networks.hub import PRETRAINED
from trainer.networks.identifier import Identifier
from trainer.networks.onnx_names import RECIPE_KEY, WEIGHT_PREFIX

BATCH = {0: "batch"}
# Layouts to trace and check with: a whole hull, a hull that slides past, and one end of a hull.
WINDOWS = (
    [Placement(0, 4, 1)],
    [Placement(0, 2, 1, False, True), Placement(1, 3, 1, True, True), Placement(2.5, 4.5, 1, True, False)],
    [Placement(0, 2, 1, True, False)],
)


Files = dict[str, bytes]


@dataclass(frozen=True)
class Exporter:
    compact: bool = False
    fp16: bool = True
    int8_frames: Path | None = None
    int8_crops: Path | None = None  # calibrate the crop graph on these pictures, not on `int8_frames`

    def detector(self, path: Path, classes: Sequence[str] = ()) -> tuple[Files, DetectorManifest]:
        cases = [{"pictures": pictures(*shape)} for shape in ((1, 320, 192), (2, 256, 160), (1, 640, 352))]
        model, reference, manifest = _detector_graph(path, classes, cases[0])
        graphs = self._exact("detector", model, reference, cases[1:])
        if self.fp16:
            drawn = probes("detector", *scaled_size(manifest.passes[0].side, 1920, 1080))
            graphs.add("fp16", in_fp16(model, keep_last_layers=True), drawn)
        if self.int8_frames:
            frames = QuantisationPictures.of_frames(self.int8_frames)
            scale = RESIZE_METHODS[manifest.processing.resize]
            calibrating, checking = (
                [scale(frame, one.side)[0] for frame in half for one in manifest.passes]
                for half in (frames.calibrating, frames.checking)
            )
            graphs.add("int8", convolutions_in_int8(model, calibrating), checking)
        return graphs.files(), manifest

    @torch.no_grad()
    def identity(self, trained: TrainedIdentity) -> tuple[Files, IdentityManifest]:
        network = trained.identifier.eval()
        recipe = trained.identifier.recipe
        crops = pictures(4, *recipe.crop)
        features = network.read_crops(crops)
        files, trunk = self._crop(network, crops, list(features))

        def embed(*inputs: Tensor) -> tuple[Tensor, ...]:
            return tuple(network.embed(dict(zip(features, inputs, strict=False)), inputs[-1]).values())

        windows = [_windows(features, recipe.window, count) for count in (1, SHORTLIST + 1)]
        embedded = network.embed(windows[1], windows[1]["layout"])
        model = trace(network, embed, windows[0], [f"window_{name}" for name in embedded], BATCH)
        model.metadata_props.add(key=RECIPE_KEY, value=recipe.model_dump_json())
        files[file_name("window")] = self._checked("window", model, embed, windows[1:])

        # Use random tokens that lie far apart. Among nearly equal tokens, rounding would change the nearest neighbours.
        shape = embedded["tokens"].shape
        noise = torch.Generator().manual_seed(0)
        sets = [{"tokens": nn.functional.normalize(torch.randn(shape, generator=noise), dim=-1)} for _ in range(2)]
        model = trace(network, network.correlate, sets[0], ["embeddings"], {})
        files[file_name("correlate")] = Exporter()._checked("correlate", model, network.correlate, sets[1:])
        manifest = IdentityManifest(
            crop=recipe.crop,
            window=recipe.window,
            shortlist=SHORTLIST,
            calibration=trained.calibration,
            calibration_without_completion=trained.calibration_without_completion,
            decision=trained.decision,
            bow=trained.bow,
            defaults=recipe.defaults,
            trunk=trunk,
            crop_features=list(features),
            description=list(embedded),
        )
        return files, manifest

    def _crop(self, network: Identifier, crops: Tensor, outputs: list[str]) -> tuple[Files, TrunkManifest | None]:
        def read(crops: Tensor) -> tuple[Tensor, ...]:
            return tuple(network.read_crops(crops).values())

        model = trace(network, read, {"crops": crops[:1]}, outputs, BATCH)
        trunk = _leave_out_trunk(model, network)
        size = network.recipe.crop
        graphs = self._exact("crop", model, read, [{"crops": crops[1:]}], trunk)
        if self.fp16:
            graphs.add("fp16", in_fp16(model, keep_last_layers=False), probes("crop", *size))
        if vessels := self._int8_vessels(size):
            graphs.add("int8", linear_layers_in_int8(model, trunk, vessels.calibrating), vessels.checking)
        return graphs.files(), trunk

    def _int8_vessels(self, size: tuple[int, int]) -> QuantisationPictures | None:
        if self.int8_crops:
            return QuantisationPictures.of_crops(self.int8_crops, size)
        return QuantisationPictures.of_vessels(self.int8_frames, size) if self.int8_frames else None

    def _exact(
        self,
        name: BackendGraph,
        model: onnx.ModelProto,
        reference: Callable[..., Any],
        cases: list[dict[str, Tensor]],
        trunk: TrunkManifest | None = None,
    ) -> GraphVariants:
        if self.compact:
            round_to_half(model)
        graphs = GraphVariants(name, self.compact, trunk)
        graphs.add_exact(model, lambda stored: check_parity(name, stored, reference, cases, self._tolerance))
        return graphs

    def _checked(
        self, name: str, model: onnx.ModelProto, reference: Callable[..., Any], cases: list[dict[str, Tensor]]
    ) -> bytes:
        if self.compact:
            store_halved(model)
        stored = bytes(model.SerializeToString())
        check_parity(name, stored, reference, cases, self._tolerance)
        return stored

    @property
    def _tolerance(self) -> float:
        return HALVED_TOLERANCE if self.compact else TOLERANCE


def _detector_graph(
    path: Path, classes: Sequence[str], inputs: dict[str, Tensor]
) -> tuple[onnx.ModelProto, Callable[..., Any], DetectorManifest]:
    """The graph, what it has to agree with, and its manifest."""
    if path.suffix.lower() == ".onnx":
        from export.yolo_onnx import detector_from_onnx

        model, side, names = detector_from_onnx(path, classes)
        unrounded = Session(model.SerializeToString())
        return model, lambda given: map(torch.from_numpy, unrounded(given.numpy())), _yolo_manifest(side, names)
    network, manifest = _load_detector(path, classes)
    axes = BATCH | {1: "height", 2: "width"}
    outputs = ["boxes", "scores", *(["vessels"] if manifest.classes else [])]
    return trace(network, network.forward, inputs, outputs, axes, fold=True), network, manifest


def _yolo_manifest(side: int, names: list[str]) -> DetectorManifest:
    return DetectorManifest(family="ultralytics", passes=[InferencePass(side=side)], classes=names if names[1:] else [])


def _load_detector(path: Path, classes: Sequence[str]) -> tuple[nn.Module, DetectorManifest]:
    if path.suffix == ".pt":
        from trainer.detector.yolo import YoloDetector

        yolo = YoloDetector(path, classes)
        return yolo.eval(), _yolo_manifest(yolo.side, yolo.names)
    checkpoint = Checkpoint.load(path)
    if checkpoint.metadata.get("model") != "detector":
        raise HullprintError(
            f"{path} does not hold a finished detector", "Give the file that `python -m trainer detector` names."
        )
    network = StarterDetector(checkpoint.recipe["network"])
    network.load_state_dict(checkpoint.tensors)
    return network.eval(), MANIFEST.model_copy(update={"scores": SCORES[network.name]})


def _leave_out_trunk(model: onnx.ModelProto, network: Identifier) -> TrunkManifest | None:
    names = leave_out(model, network.pretrained_weights())
    settings = network.recipe.frozen_trunk
    if not (names and settings):
        return None
    pretrained = PRETRAINED[settings.name]
    prefix = WEIGHT_PREFIX + Identifier.BACKBONE
    return TrunkManifest(
        weights=pretrained.weights, tensors={name: pretrained.hub_names(name.removeprefix(prefix)) for name in names}
    )


def _windows(features: dict[str, Tensor], size: int, count: int) -> dict[str, Tensor]:
    slots = (torch.arange(count)[:, None] + torch.arange(size)) % len(features["tokens"])
    layouts = [torch.from_numpy(layout(filled(WINDOWS[number % len(WINDOWS)], size))) for number in range(count)]
    return {name: values[slots] for name, values in features.items()} | {"layout": torch.stack(layouts)}
