"""Ultralytics detectors: training one, and giving any checkpoint the inputs and outputs of the starter."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import torch
import yaml
from PIL import Image
from platformdirs import user_cache_path
from torch import Tensor, nn

from edge.core.errors import HullprintError
from edge.core.settings_file import read_yaml
from trainer.data.frames import image_folder, read_frames

COCO_CLASS = "boat"
NEAR_TIE = 0.02  # between the scores of two classes


def open_yolo(model: str) -> Any:
    """Ultralytics installs packages, reports usage and fetches fonts unless it is told not to before its import."""
    folder = user_cache_path("hullprint", ensure_exists=True)
    os.environ.update(YOLO_AUTOINSTALL="false", YOLO_OFFLINE="true", YOLO_CONFIG_DIR=str(folder))
    open_picture = Image.open
    from ultralytics import YOLO
    from ultralytics.utils import SETTINGS, USER_CONFIG_DIR

    # Its import replaces Pillow's `open` with one that answers a damaged picture with a ModuleNotFoundError.
    Image.open = open_picture
    SETTINGS.update(sync=False)
    for font in ("Arial.ttf", "Arial.Unicode.ttf"):
        shutil.copy(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), USER_CONFIG_DIR / font)
    if not (model.endswith(".yaml") or Path(model).is_file()):
        raise HullprintError(f"{model} does not exist", "Give a checkpoint, or an architecture such as yolo11n.yaml.")
    try:
        opened = YOLO(model)
    except Exception as error:  # unpickling a damaged file can raise anything
        cause = f"{model} is not a model that Ultralytics can read ({type(error).__name__})"
        raise HullprintError(cause, "Give a sound checkpoint, or an architecture such as yolo11n.yaml.") from None
    if opened.task != "detect":
        raise HullprintError(f"{model} is a model for the task '{opened.task}'", "Give a detection model.")
    return opened


def train_yolo(data: Path, out: Path, model: str, epochs: int, side: int) -> Path:
    """Returns the best checkpoint. A run that was interrupted in `out` goes on."""
    read_frames(data)  # a bad folder is refused in our words
    out = out.resolve()
    last, best = out / "weights" / "last.pt", out / "weights" / "best.pt"
    if not last.exists():
        place = {"project": str(out.parent), "name": out.name, "exist_ok": True}
        # Ultralytics' check of mixed precision downloads a model.
        open_yolo(model).train(**_data_settings(data, out), **place, epochs=epochs, imgsz=side, amp=False, plots=False)
    elif (interrupted := open_yolo(str(last))).ckpt["epoch"] >= 0:  # a finished run's is -1
        interrupted.train(resume=True)
    return best


def _data_settings(data: Path, out: Path) -> dict[str, Any]:
    """The folder's own data.yaml gives the names of its classes. Its paths are usually another machine's."""
    train = image_folder(data.resolve(), "train")
    names = read_yaml(data / "data.yaml").get("names") if (data / "data.yaml").is_file() else None
    described = {"train": str(train), "val": str(image_folder(data.resolve(), "val", "valid") or train)}
    out.mkdir(parents=True, exist_ok=True)
    (out / "data.yaml").write_text(yaml.safe_dump(described | {"names": names or ["vessel"]}), "utf-8")
    return {"data": str(out / "data.yaml"), "single_cls": not names}


class YoloDetector(nn.Module):
    """RGB bytes [n, height, width, 3] -> boxes [n, candidates, 4] in pixels, and the score of the chosen classes.

    Several classes also give their own scores [n, classes, candidates].
    """

    def __init__(self, checkpoint: Path, classes: Sequence[str] = ()) -> None:
        super().__init__()
        opened = open_yolo(str(checkpoint))
        self.side = int(opened.overrides.get("imgsz", 640))
        self.classes = class_numbers(list(opened.names.values()), classes)
        self.names = [opened.names[one] for one in self.classes]
        self.network = opened.model.float().eval()
        head = self.network.model[-1]
        head.dynamic, head.xyxy, head.end2end = True, True, False

    def forward(self, pictures: Tensor) -> tuple[Tensor, ...]:
        found = self.network(pictures.float().permute(0, 3, 1, 2) / 255)[0].transpose(1, 2)
        vessels = found[..., 4:].index_select(-1, torch.tensor(self.classes))
        best, vessel = found[..., 4:].amax(-1), vessels.amax(-1)
        # Ultralytics gives a box to its best class alone. A steep ramp does that without a step for rounding to cross.
        outputs = found[..., :4], vessel * (1 - (best - vessel) / NEAR_TIE).clamp(min=0)
        return (*outputs, vessels.transpose(1, 2)) if self.classes[1:] else outputs


def class_numbers(names: list[str], wanted: Sequence[str]) -> list[int]:
    known = [name.casefold() for name in names]
    chosen = [name.casefold() for name in wanted] or (known if len(known) == 1 else [COCO_CLASS])
    if missing := [name for name in chosen if name not in known]:
        cause = f"The detector has no class '{missing[0]}'"
        raise HullprintError(cause, f"Give --class for each that is a vessel, out of: {', '.join(names)}.")
    return [known.index(name) for name in chosen]
