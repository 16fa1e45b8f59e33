"""Checks that the detector can overfit 20 whole frames. If it cannot, its targets, loss or decoding are wrong.

python -m tests.benchmarks.overfit
"""

import sys

import numpy as np
import torch
from tqdm import trange

from edge.cli.evaluate.measures import NARROWEST
from edge.core.boxes import NO_BOXES, sizes
from edge.core.pictures import read_picture
from edge.core.scaling import stretched
from edge.inference.bundle import Bundle
from tests.support import SHARED
from trainer.data.frames import read_frames
from trainer.detector.network import MANIFEST
from trainer.detector.objective import DetectorObjective
from trainer.detector.scene import Scene
from trainer.detector.scenes import UNKNOWN_WATER, as_batch
from trainer.detector.selection import ap50
from trainer.detector.warm_start import warm_started

FRAMES = 20
EPOCHS = 15
LEAST_AP50 = 0.9


def whole(frame):
    picture, _ = stretched(read_picture(frame.path), MANIFEST.passes[0].side)
    return Scene(picture, UNKNOWN_WATER, frame.boxes * np.tile(picture.shape[1::-1], 2), NO_BOXES)


def main():
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    shore = [one for one in read_frames(SHARED / "data/detect") if one.path.name.startswith("shore_")]
    shore = [one for one in shore if (sizes(one.boxes)[:, 0] >= NARROWEST).any()]
    frames = [shore[number] for number in rng.permutation(len(shore))[:FRAMES]]
    scenes = [whole(frame) for frame in frames]
    network = warm_started(Bundle.open(), "wide-context", as_batch(scenes[:8])["pictures"])
    print(f"AP50 before training: {ap50(network, frames)}", flush=True)
    # The network stays in evaluation mode, because the batch statistics of one frame differ too much from the mean.
    objective = DetectorObjective(network.to(memory_format=torch.channels_last))
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-4, total_steps=FRAMES * EPOCHS, pct_start=0.1)
    for _ in (progress := trange(EPOCHS)):
        total = 0
        for number in rng.permutation(FRAMES):
            optimiser.zero_grad()
            loss = sum(objective(as_batch([scenes[number]])).values())
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 10)
            optimiser.step()
            schedule.step()
            total += loss.item()
        progress.set_postfix(loss=total / FRAMES)
    figure = ap50(network, frames)
    print(f"AP50 after training: {figure}; at least {LEAST_AP50} is expected")
    sys.exit(figure < LEAST_AP50)


if __name__ == "__main__":
    main()
