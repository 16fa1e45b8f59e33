"""Fills in missing labels with DETR, which knows boats. A vessel without a label teaches that it is not one."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from tqdm import tqdm

from edge.core.boxes import Detections, inside
from edge.core.errors import HullprintError
from edge.core.pictures import Picture, read_picture
from edge.core.scaling import stretched
from edge.detect.suppression import non_max_suppression
from trainer.data.frames import LabelledFrame

REPOSITORY, REVISION = "facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
SIDE = 800
SURE = 0.95
POSSIBLE = 0.6  # between these, DETR takes many piers for boats


@cache
def _detr() -> Any:
    from transformers import DetrForObjectDetection

    try:
        return DetrForObjectDetection.from_pretrained(REPOSITORY, revision=REVISION).eval()
    except OSError:
        cause = f"{REPOSITORY} could not be downloaded"
        raise HullprintError(cause, "Check the connection, or set `taught: []` in the recipe.") from None


@torch.no_grad()
def find_boats(picture: Picture, device: torch.device | str = "cpu") -> Detections:
    """Best first."""
    pixels = (stretched(picture, SIDE)[0] / 255 - IMAGENET_DEFAULT_MEAN) / IMAGENET_DEFAULT_STD
    found = _detr().to(device)(torch.from_numpy(pixels[None]).float().permute(0, 3, 1, 2).to(device))
    scores = found.logits[0].float().softmax(-1)[:, _detr().config.label2id["boat"]].cpu().numpy()
    centre, size = np.hsplit(found.pred_boxes[0].float().cpu().numpy(), 2)
    return Detections(np.hstack([centre - size / 2, centre + size / 2]).clip(0, 1), scores)[np.argsort(-scores)]


def with_missing(frame: LabelledFrame, found: Detections) -> LabelledFrame:
    """The frame's own labels stand. A box that is mostly in one of them, or around one, adds nothing."""
    boxes = non_max_suppression(found[found.scores >= SURE]).boxes
    known = np.maximum(inside(boxes, frame.boxes), inside(frame.boxes, boxes).T).max(1, initial=0) > 0.5
    return LabelledFrame(frame.path, np.vstack([frame.boxes, boxes[~known]]), found.boxes[found.scores >= POSSIBLE])


def taught(frames: list[LabelledFrame], folder: Path, accelerator: Accelerator) -> list[LabelledFrame]:
    """The teacher's boxes are kept in `folder`, a file for each frame, so that an interrupted run goes on."""
    completed = []
    folder.mkdir(parents=True, exist_ok=True)
    with accelerator.main_process_first(), accelerator.autocast():
        for frame in tqdm(frames, "asking the teacher", delay=2):
            path = folder / f"{frame.path.parent.name}-{frame.path.name}.json"
            if not path.exists():
                found = find_boats(read_picture(frame.path), accelerator.device)
                path.with_suffix(".partial").write_text(json.dumps([found.boxes.tolist(), found.scores.tolist()]))
                path.with_suffix(".partial").replace(path)
            completed.append(with_missing(frame, Detections(*map(np.array, json.loads(path.read_text())))))
    return completed
