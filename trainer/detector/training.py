"""Trains the starter detector."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from accelerate import PartialState

from edge.core.boxes import sizes
from edge.core.errors import HullprintError
from edge.core.pictures import is_picture
from edge.inference.bundle import Bundle
from trainer.data.catalogue import by_vessel, read_catalogue
from trainer.data.frames import LabelledFrame, read_frames
from trainer.data.holdout import HELD_OUT_SHARE, held_out
from trainer.data.pictures import is_readable
from trainer.detector.network import StarterDetector
from trainer.detector.recipe import DetectorRecipe
from trainer.detector.scenes import PastedPictures, Scenes, frame_weight
from trainer.detector.selection import Cameras, SelectingObjective
from trainer.detector.teacher import taught
from trainer.detector.warm_start import blended, detector_of, warm_started
from trainer.detector.water import water_masks
from trainer.engine.checkpoint import Checkpoint
from trainer.engine.loop import StageSchedule, fit, start_accelerator

log = logging.getLogger(__name__)


def hulls_to_paste(data: Path) -> list[Path]:
    """Those set aside for calibration are left out, so that scenes made of them can tune the whole system."""
    vessels = by_vessel(read_catalogue(data).train)
    aside = held_out(vessels, HELD_OUT_SHARE)
    return [frame for name in vessels if name not in aside for one in vessels[name] for frame in one.frames]


def pictures_in(folder: Path) -> list[Path]:
    if not (paths := [path for path in sorted(filter(is_picture, folder.rglob("*"))) if is_readable(path)]):
        raise HullprintError(f"{folder} holds no pictures", "Give a folder of JPEG or PNG files.")
    return paths


def with_shifted_labels(frame: LabelledFrame, recipe: DetectorRecipe) -> LabelledFrame:
    for start, shift in recipe.label_shifts.items():
        if frame.path.name.startswith(start):
            return replace(frame, boxes=(frame.boxes + np.tile(sizes(frame.boxes), 2) * shift).clip(0, 1))
    return frame


def split_by_camera(frames: list[LabelledFrame], recipe: DetectorRecipe) -> tuple[list[LabelledFrame], Cameras]:
    """The frames to train on, and those of each held-out camera."""
    cameras = {start: [frame for frame in frames if frame.path.name.startswith(start)] for start in recipe.held_out}
    for start in [start for start, own in cameras.items() if not own]:
        log.warning("No frame's name starts with '%s', so that camera of the recipe's `held_out` is not used", start)
        del cameras[start]
    rest = [frame for frame in frames if not frame.path.name.startswith(tuple(cameras)) and frame_weight(frame, recipe)]
    if not rest:
        raise HullprintError("No frame is left to train on", "Change `held_out` or `frame_weights` in the recipe.")
    return rest, cameras


def train_starter(
    data: Path, pasted: PastedPictures, recipe: DetectorRecipe, out: Path, base: Bundle | None = None
) -> Path:
    """Train on a YOLO-layout folder, from the start or from the detector of `base`. Returns the checkpoint."""
    frames, cameras = split_by_camera([with_shifted_labels(frame, recipe) for frame in read_frames(data)], recipe)
    accelerator = start_accelerator(recipe.loop)
    water = water_masks(frames, pasted.land, out / "water.npz", accelerator) if pasted.land else {}
    if lacking := [frame for frame in frames if frame.path.name.startswith(tuple(recipe.taught))]:
        completed = {one.path: one for one in taught(lacking, out / "teacher", accelerator)}
        frames = [completed.get(frame.path, frame) for frame in frames]
    torch.manual_seed(recipe.seed)
    scenes = Scenes(frames, pasted, water, recipe)
    if base:
        network = warm_started(base, recipe.network, scenes.sample())
    else:
        network = StarterDetector(recipe.network, recipe.pretrained)
    if recipe.kept_share and not (base and detector_of(base).name == network.name):
        raise HullprintError("`kept_share` needs a --base with the same network", "Give one, or set `kept_share: 0`.")
    network.to(memory_format=torch.channels_last)
    head = [weight for name, weight in network.named_parameters() if not name.startswith("trunk.")]
    groups = [{"params": network.trunk.parameters(), "lr": recipe.trunk_rate}, {"params": head, "lr": recipe.head_rate}]
    settings = recipe.model_dump(mode="json", exclude={"loop"}) | {"network": network.name}
    described = settings | {"frames": len(frames)} | {kind: len(paths) for kind, paths in vars(pasted).items() if paths}
    if base:
        described["base"] = base.manifest.checksums["detector.onnx"]
    schedule = StageSchedule("detector", recipe.steps, recipe.steps // 30, recipe.seed, described)
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    objective = SelectingObjective(network, recipe, cameras)
    fit(objective, optimiser, scenes, schedule, recipe.loop, out)
    path = out / "detector.safetensors"
    if PartialState().is_main_process:
        network = objective.finish()
        if base and recipe.kept_share:
            network = blended(network, base, recipe.kept_share)
        Checkpoint(network.state_dict(), settings, {"model": "detector"}).save(path)
    return path
