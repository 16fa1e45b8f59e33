"""Finds the water in training frames, so that hulls are pasted where a vessel could be.

No frame has a label for water. But what lies just under a vessel is mostly water, and a picture of land has none.
A linear classifier on DINOv2's patch tokens learns the difference from those.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from edge.core.pictures import Picture, read_picture
from edge.core.scaling import shrunk
from trainer.data.frames import LabelledFrame
from trainer.detector.scene import is_portrait
from trainer.networks.hub import build_backbone
from trainer.recipes.identity import TrunkSettings

PATCH_PX = 14
VIEW_COLUMNS = 24  # of patches
SMALL_COLUMNS = 14  # for portraits and pictures of land
EXAMPLES = 80  # pictures of each kind that the classifier learns from
RIDGE = 0.1


class _PatchTokens:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._trunk = build_backbone(TrunkSettings(name="dinov2-small"), dynamic_img_size=True).eval().to(device)

    @torch.no_grad()
    def __call__(self, path: Path, columns: int) -> Tensor:
        """[rows, columns, channels], with a constant channel for the classifier's bias."""
        picture = read_picture(path)
        rows = int(np.clip(round(columns * picture.shape[0] / picture.shape[1]), 1, 2 * columns))
        pixels = shrunk(picture, columns * PATCH_PX, rows * PATCH_PX) / 255
        pixels = (pixels - IMAGENET_DEFAULT_MEAN) / IMAGENET_DEFAULT_STD
        batch = torch.from_numpy(pixels[None]).float().permute(0, 3, 1, 2).to(self._device)
        tokens = self._trunk.forward_features(batch)[0, 1:].float().cpu()
        return functional.pad(tokens, (0, 1), value=1).unflatten(0, (rows, columns))


def weak_labels(frame: LabelledFrame, rows: int, columns: int) -> Tensor:
    """[rows, columns]: 1 under a vessel, -1 on a vessel and in the sky of a portrait, and 0 where it is not known."""
    labels = torch.zeros(rows, columns)
    boxes = frame.boxes.clip(0, 1) * [columns, rows, columns, rows]
    if is_portrait(frame):
        labels[: int(boxes[:, 1].min())] = -1
    for left, _, right, bottom in boxes:
        labels[int(np.ceil(bottom)) :][:2, int(left) : int(np.ceil(right))] = 1
    for left, top, right, bottom in boxes.round().astype(int):
        labels[top:bottom, left:right] = -1
    return labels


def _fit_classifier(read: _PatchTokens, frames: Sequence[LabelledFrame], land: Sequence[Path]) -> Tensor:
    rng = np.random.default_rng(0)
    chosen = rng.permutation(len(land))[:EXAMPLES].tolist()
    tokens = [read(land[number], SMALL_COLUMNS).flatten(0, 1) for number in chosen]
    labels = [-torch.ones(len(one)) for one in tokens]
    for portraits, columns in ((True, SMALL_COLUMNS), (False, VIEW_COLUMNS)):
        kind = [frame for frame in frames if len(frame.boxes) and is_portrait(frame) == portraits]
        for number in rng.permutation(len(kind))[:EXAMPLES]:
            patches = read(kind[number].path, columns)
            known = weak_labels(kind[number], *patches.shape[:2])
            tokens.append(patches[known != 0])
            labels.append(known[known != 0])
    inputs = torch.cat(tokens).double()
    wanted = torch.cat(labels).double()
    water = wanted > 0
    weighted = inputs.T / torch.where(water, water.sum(), (~water).sum())  # so that both classes count equally
    return torch.linalg.solve(weighted @ inputs + RIDGE * torch.eye(inputs.shape[1]), weighted @ wanted).float()


def water_masks(
    frames: Sequence[LabelledFrame], land: Sequence[Path], cache: Path, accelerator: Accelerator
) -> dict[Path, Picture]:
    """For each frame that is a view, a small picture that is 1 on water. They are kept in the `cache` file."""
    views = {f"{frame.path.parent.name}-{frame.path.name}": frame.path for frame in frames if not is_portrait(frame)}
    with accelerator.main_process_first():
        masks = dict(np.load(cache)) if cache.exists() else {}
        if missing := [name for name in views if name not in masks]:
            read = _PatchTokens(accelerator.device)
            with accelerator.autocast():
                classifier = _fit_classifier(read, frames, land)
                for name in tqdm(missing, "finding the water", delay=2):
                    masks[name] = ((read(views[name], VIEW_COLUMNS) * classifier).sum(-1) > 0).byte().numpy()
            cache.parent.mkdir(parents=True, exist_ok=True)
            with cache.with_suffix(".partial").open("wb") as draft:
                np.savez_compressed(draft, **masks)
            cache.with_suffix(".partial").replace(cache)
    return {path: masks[name] for name, path in views.items()}
