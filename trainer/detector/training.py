"""Trains the starter detector."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from accelerate import PartialState

from edge.core.boxes import sizes
from edge.inference.bundle import Bundle
from trainer.data.catalogue import by_vessel, read_catalogue
from trainer.data.frames import LabelledFrame, read_frames
from trainer.data.holdout import HELD_OUT_SHARE, held_out
from trainer.detector.network import StarterDetector
from trainer.detector.objective import DetectorObjective
from trainer.detector.recipe import DetectorRecipe
from trainer.detector.scenes import Scenes
from trainer.detector.teacher import taught
from trainer.detector.warm_start import detector_of
from trainer.engine.checkpoint import Checkpoint
from trainer.engine.loop import StageSchedule, fit, start_accelerator


def hulls_to_paste(data: Path) -> list[Path]:
    """Those set aside for calibration are left out, so that scenes made of them can tune the whole system."""
    vessels = by_vessel(read_catalogue(data).train)
    aside = held_out(vessels, HELD_OUT_SHARE)
    return [frame for name in vessels if name not in aside for one in vessels[name] for frame in one.frames]


def with_shifted_labels(frame: LabelledFrame, recipe: DetectorRecipe) -> LabelledFrame:
    for start, shift in recipe.label_shifts.items():
        if frame.path.name.startswith(start):
            return replace(frame, boxes=(frame.boxes + np.tile(sizes(frame.boxes), 2) * shift).clip(0, 1))
    return frame


def train_starter(data: Path, hulls: list[Path], recipe: DetectorRecipe, out: Path, base: Bundle | None = None) -> Path:
    """Train on a YOLO-layout folder with the `hulls` pasted in, afresh or from a `base`. Returns the checkpoint."""
    frames = [with_shifted_labels(frame, recipe) for frame in read_frames(data)]
    if lacking := [frame for frame in frames if frame.path.name.startswith(tuple(recipe.taught))]:
        completed = {one.path: one for one in taught(lacking, out / "teacher", start_accelerator(recipe.loop))}
        frames = [completed.get(frame.path, frame) for frame in frames]
    torch.manual_seed(recipe.seed)
    network = detector_of(base) if base else StarterDetector(recipe.pretrained)
    network.to(memory_format=torch.channels_last)
    head = [weight for name, weight in network.named_parameters() if not name.startswith("trunk.")]
    groups = [{"params": network.trunk.parameters(), "lr": recipe.trunk_rate}, {"params": head, "lr": recipe.head_rate}]
    settings = recipe.model_dump(mode="json", exclude={"loop"})
    described = settings | {"frames": len(frames), "hulls": len(hulls)}
    if base:
        described["base"] = base.manifest.checksums["detector.onnx"]
    schedule = StageSchedule("detector", recipe.steps, recipe.steps // 30, recipe.seed, described)
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    objective = DetectorObjective(network, fixed_statistics=bool(base))
    fit(objective, optimiser, Scenes(frames, hulls, recipe), schedule, recipe.loop, out)
    path = out / "detector.safetensors"
    if PartialState().is_main_process:
        Checkpoint(network.state_dict(), settings, {"model": "detector"}).save(path)
    return path
