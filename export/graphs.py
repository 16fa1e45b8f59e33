"""The four graphs of a bundle."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from edge.errors import HullprintError
from edge.fuse.description import Descriptions
from edge.models.bundle import DetectorManifest, GraphName, IdentityManifest, Look, TrunkManifest, with_trunk
from edge.models.describer import CROP_FEATURES
from edge.window.crop import Placement, filled, layout
from export.onnx_graph import WEIGHT_PREFIX, leave_out, store_halved, trace
from export.parity import HALVED_TOLERANCE, TOLERANCE, check_parity, pictures
from trainer.detector.network import StarterDetector
from trainer.engine.checkpoint import Checkpoint
from trainer.identity.trained import Trained
from trainer.networks.hub import PUBLISHED
from trainer.networks.identifier import Identifier

SHORTLIST = 32
STARTER_LOOKS = [Look(side=640), Look(side=256, smallest=0.4)]
BATCH = {0: "batch"}
# A whole hull, one that slides past, and its bow alone.
WINDOWS = (
    [Placement(0, 4, 1)],
    [Placement(0, 2, 1, False, True), Placement(1, 3, 1, True, True), Placement(2.5, 4.5, 1, True, False)],
    [Placement(0, 2, 1, True, False)],
)


@dataclass(frozen=True)
class Exporter:
    compact: bool = False

    def detector(self, path: Path, classes: Sequence[str] = ()) -> tuple[dict[GraphName, bytes], DetectorManifest]:
        network, looks = _load_detector(path, classes)
        cases = [{"pictures": pictures(*shape)} for shape in ((1, 320, 192), (2, 256, 160), (1, 640, 352))]
        model = trace(network, network.forward, cases[0], ["boxes", "scores"], BATCH | {1: "height", 2: "width"})
        return {"detector": self._checked("detector", model, network, cases[1:])}, DetectorManifest(looks=looks)

    @torch.no_grad()
    def identity(self, trained: Trained) -> tuple[dict[GraphName, bytes], IdentityManifest]:
        network, recipe = trained.identifier.eval(), trained.identifier.recipe
        graphs: dict[GraphName, bytes] = {}
        crops = pictures(4, *recipe.crop)
        model = trace(network, network.read_crops, {"crops": crops[:1]}, list(CROP_FEATURES), BATCH)
        trunk = _leave_out_trunk(model, network)
        graphs["crop"] = self._checked("crop", model, network.read_crops, [{"crops": crops[1:]}], trunk)

        features = dict(zip(CROP_FEATURES, network.read_crops(crops), strict=True))
        windows = [_windows(features, recipe.window, count) for count in (1, SHORTLIST + 1)]
        outputs = [f"window_{field.name}" for field in fields(Descriptions)]
        model = trace(network, network.describe, windows[0], outputs, BATCH)
        graphs["window"] = self._checked("window", model, network.describe, windows[1:])

        # Spread out: among near-equal tokens, rounding would decide who is whose neighbour.
        shape, noise = network.describe(*windows[1].values())[1].shape, torch.Generator().manual_seed(0)
        sets = [{"tokens": nn.functional.normalize(torch.randn(shape, generator=noise), dim=-1)} for _ in range(2)]
        model = trace(network, network.correlate, sets[0], ["embeddings"], {})
        graphs["correlate"] = Exporter()._checked("correlate", model, network.correlate, sets[1:])
        manifest = IdentityManifest(
            crop=recipe.crop,
            window=recipe.window,
            shortlist=SHORTLIST,
            calibration=trained.calibration,
            calibration_without_completion=trained.calibration_without_completion,
            trunk=trunk,
        )
        return graphs, manifest

    def _checked(
        self,
        name: str,
        model: onnx.ModelProto,
        reference: Callable[..., Any],
        cases: list[dict[str, Tensor]],
        trunk: TrunkManifest | None = None,
    ) -> bytes:
        """What is checked is what the daemon will run: the stored graph, with the trunk filled in by its own code."""
        if self.compact:
            store_halved(model)
        stored = bytes(model.SerializeToString())
        check_parity(
            name,
            with_trunk(model, trunk) if trunk else stored,
            reference,
            cases,
            HALVED_TOLERANCE if self.compact else TOLERANCE,
        )
        return stored


def _load_detector(path: Path, classes: Sequence[str]) -> tuple[nn.Module, list[Look]]:
    if path.suffix == ".pt":
        from trainer.detector.yolo import YoloDetector

        yolo = YoloDetector(path, classes)
        return yolo.eval(), [Look(side=yolo.side)]
    checkpoint, network = Checkpoint.load(path), StarterDetector()
    if checkpoint.facts.get("model") != "detector":
        raise HullprintError(
            f"{path} does not hold a finished detector", "Give the file that `python -m trainer detector` names."
        )
    network.load_state_dict(checkpoint.tensors)
    return network.eval(), STARTER_LOOKS


def _leave_out_trunk(model: onnx.ModelProto, network: Identifier) -> TrunkManifest | None:
    names, settings = leave_out(model, network.published_weights()), network.recipe.frozen_trunk
    if not (names and settings):
        return None
    published, prefix = PUBLISHED[settings.name], WEIGHT_PREFIX + Identifier.BACKBONE
    return TrunkManifest(
        weights=published.weights, tensors={name: published.hub_names(name.removeprefix(prefix)) for name in names}
    )


def _windows(features: dict[str, Tensor], size: int, count: int) -> dict[str, Tensor]:
    slots = (torch.arange(count)[:, None] + torch.arange(size)) % len(features["tokens"])
    layouts = [torch.from_numpy(layout(filled(WINDOWS[number % len(WINDOWS)], size))) for number in range(count)]
    return {name: values[slots] for name, values in features.items()} | {"layout": torch.stack(layouts)}
