"""Checks that the detector can overfit 20 whole frames. If it cannot, its targets, loss or decoding are wrong.

python -m tests.benchmarks.overfit
"""

import sys

import numpy as np
import torch
from tqdm import trange

from edge.core.boxes import NO_BOXES
from edge.core.pictures import read_picture
from edge.core.scaling import stretched
from tests.support import SHARED
from trainer.data.frames import read_frames
from trainer.detector.network import MANIFEST, StarterDetector
from trainer.detector.objective import DetectorObjective
from trainer.detector.scene import Scene
from trainer.detector.scenes import UNKNOWN_WATER, as_batch
from trainer.detector.selection import ap50

FRAMES = 20
STEPS = 200
LEAST_AP50 = 0.9


def whole(frame):
    picture, _ = stretched(read_picture(frame.path), MANIFEST.passes[0].side)
    return Scene(picture, UNKNOWN_WATER, frame.boxes * np.tile(picture.shape[1::-1], 2), NO_BOXES)


def main():
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    shore = [one for one in read_frames(SHARED / "data/detect") if one.path.name.startswith("shore_")]
    frames = [shore[number] for number in rng.permutation(len(shore))[:FRAMES]]
    scenes = [whole(frame) for frame in frames]
    network = StarterDetector("wide-context", pretrained=True).to(memory_format=torch.channels_last)
    objective = DetectorObjective(network)
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=STEPS, pct_start=0.1)
    for step in trange(STEPS, mininterval=10):
        network.train(step < STEPS // 2)  # the statistics of two frames are noisy, so the second half fixes them
        batch = as_batch([scenes[number] for number in rng.choice(FRAMES, 2, replace=False)])
        optimiser.zero_grad()
        sum(objective(batch).values()).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 10)
        optimiser.step()
        schedule.step()
    figure = ap50(network, frames)
    print(f"AP50 on the {FRAMES} frames: {figure}; at least {LEAST_AP50} is expected")
    sys.exit(figure < LEAST_AP50)


if __name__ == "__main__":
    main()
