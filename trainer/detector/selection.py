"""Chooses the weights to keep: a moving average of the trained ones, at its best on held-out cameras."""

import logging
from collections.abc import Sequence
from copy import deepcopy
from statistics import mean

import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from edge.cli.evaluate.measures import detection_figures
from edge.core.pictures import Picture, read_picture
from edge.detect.detector import Detector
from edge.inference.backends.interface import Tensors
from trainer.data.frames import LabelledFrame
from trainer.detector.network import MANIFEST, StarterDetector
from trainer.detector.objective import DetectorObjective
from trainer.detector.recipe import DetectorRecipe

log = logging.getLogger(__name__)

Cameras = dict[str, list[LabelledFrame]]

LEAST_SCORE = 0.02
AVERAGE_EVERY = 4  # steps
AVERAGED_SHARE = 0.1  # of the run: the time constant of the moving average


def as_detector(network: torch.nn.Module) -> Detector:
    """The daemon's own detector around a PyTorch network, so that validation measures what users will get."""
    device = next(network.parameters()).device

    @torch.no_grad()
    def graph(pictures: Picture) -> Tensors:
        return [output.cpu().numpy() for output in network.eval()(torch.tensor(pictures, device=device))]

    return Detector(graph, MANIFEST)


def ap50(network: torch.nn.Module, frames: Sequence[LabelledFrame]) -> float:
    """0 if the frames hold no vessel that is large enough to count."""
    detector = as_detector(network)
    figures = detection_figures((detector(read_picture(frame.path), LEAST_SCORE), frame.boxes) for frame in frames)
    return float(figures["ap50"] or 0)


class SelectingObjective(DetectorObjective):
    """The average and the best weights so far are part of its state, so an interrupted run keeps them."""

    best_ap50: Tensor

    def __init__(self, network: StarterDetector, recipe: DetectorRecipe, held_out: Cameras) -> None:
        super().__init__(network)
        self.held_out = held_out
        self.validated_steps = {recipe.steps * number // recipe.validations for number in range(1, recipe.validations)}
        decay = max(1 - AVERAGE_EVERY / (AVERAGED_SHARE * recipe.steps), 0)
        self.average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True)
        self.average.requires_grad_(False)
        self.best = deepcopy(network).requires_grad_(False)
        self.register_buffer("best_ap50", torch.tensor(-1.0))

    def begin_step(self, step: int) -> None:
        if step % AVERAGE_EVERY == 0:
            self.average.update_parameters(self.network)
        if step and self.held_out and step in self.validated_steps:
            self._validate(f"After {step} steps")

    def finish(self) -> StarterDetector:
        """The best average. Without held-out cameras it is the last."""
        self.average.update_parameters(self.network)
        self._validate("At the end")
        return self.best.eval()

    def _validate(self, when: str) -> None:
        figures = {camera: ap50(self.average.module, frames) for camera, frames in self.held_out.items()}
        if figures:
            log.info("%s, AP50 is %s", when, ", ".join(f"{value:.3f} on {name}" for name, value in figures.items()))
        if (overall := mean(figures.values() or [0])) >= self.best_ap50:
            self.best_ap50.fill_(overall)
            self.best.load_state_dict(self.average.module.state_dict())
