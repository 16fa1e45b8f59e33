"""An untrained Ultralytics detector, saved as its users save theirs."""

from pathlib import Path

import torch

from export.parity import pictures
from trainer.detector.yolo import open_yolo

SIDE = 160


def save_yolo(folder, varied=True):
    """With `varied`, its boxes and scores depend on the picture."""
    torch.manual_seed(0)
    yolo = open_yolo("yolo11n.yaml")
    yolo.model.names = {number: {3: "Barge", 8: "boat"}.get(number, str(number)) for number in range(80)}
    if varied:
        for layer in yolo.model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1
        yolo.model.train()(pictures(2, SIDE, SIDE).permute(0, 3, 1, 2) / 255)
    for *_, layer in yolo.model.model[-1].cv3:
        layer.bias.data[[3, 8]] = -1
    yolo.ckpt = {"train_args": {"imgsz": SIDE, "task": "detect"}}
    yolo.save(folder / "yolo.pt")
    return folder / "yolo.pt"


def as_onnx(checkpoint, **options):
    return Path(open_yolo(str(checkpoint)).export(format="onnx", imgsz=SIDE, simplify=False, **options))
