"""Fine-tunes the patch head on a site's windows. It tells look-alikes apart, and is small enough for few labels.

The other networks stay as they are, and so does what they know of vessels that the site has not seen.
"""

import math
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from edge.inference.calibration import Calibration
from edge.reid.comparison import compare, nearest_pairs
from edge.reid.embeddings import Embeddings
from trainer.engine.blending import blend_back
from trainer.engine.loop import Batch, Objective, StageSchedule, fit
from trainer.identity.patch_objective import patch_losses
from trainer.identity.windows import VesselSampler
from trainer.networks.identifier import Identifier
from trainer.networks.patch_head import PatchHead
from trainer.retraining.labels import TrainingLabels
from trainer.retraining.recipe import RetrainingRecipe
from trainer.retraining.windows import TrackWindows

WINDOWS_EACH = 2
LOOK_ALIKES = 3
PATCH_SHORTLIST = 32  # in the search for look-alikes, match patches for this many neighbours of a track
ORIGINAL_SHARE = 0.6  # the share of a batch's windows that are not augmented
WEIGHT_DECAY = 0.01


class RetrainingObjective(Objective):
    def __init__(self, head: PatchHead, temperature: float) -> None:
        super().__init__()
        self.head = head
        self.temperature = temperature

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        grids = self.head(self.head.read_crops(batch["patches"])[batch["slots"]], batch["spans"])
        return patch_losses(grids, batch["same"], batch["different"], self.temperature)


@dataclass(frozen=True)
class TrackBatches:
    """A `MakeBatch`. A vessel's windows come from different tracks where possible."""

    windows: TrackWindows
    spans: Tensor  # of each window's crops
    labels: TrainingLabels
    sampler: VesselSampler

    def __call__(self, number: int, process: int) -> Batch:
        rng = np.random.default_rng([self.sampler.seed, number, process])
        chosen = []
        for label in self.sampler(number, process):
            tracks = rng.permutation(np.flatnonzero(self.labels.vessel == label))
            for slot, track in enumerate(np.resize(tracks, WINDOWS_EACH)):
                original = slot < len(tracks) and rng.random() < ORIGINAL_SHARE
                chosen.append(
                    rng.choice(np.flatnonzero((self.windows.track == track) & (self.windows.is_own == original)))
                )
        vessel = self.labels.vessel[self.windows.track[chosen]]
        same = vessel[:, None] == vessel
        return self.windows.batch(np.array(chosen)) | {
            "spans": self.spans[np.array(chosen)],
            "same": torch.from_numpy(same & ~np.eye(len(vessel), dtype=bool)),
            "different": torch.from_numpy(~same & ~self.labels.open[np.ix_(vessel, vessel)]),
        }


def with_look_alikes_open(labels: TrainingLabels, tracks: Embeddings, calibration: Calibration) -> TrainingLabels:
    """Mark each vessel's nearest look-alikes as uncertain, so that they are not used as negatives.

    They are often missed returns of the same vessel. As the hardest negatives, they would dominate the loss.
    """
    similarity = np.full(labels.open.shape, -np.inf)
    comparison = compare(tracks, tracks, nearest_pairs(tracks, tracks, PATCH_SHORTLIST))
    np.maximum.at(similarity, np.ix_(labels.vessel, labels.vessel), calibration.log_ratio(comparison))
    similarity[labels.apart | np.eye(len(similarity), dtype=bool)] = -np.inf
    nearest = (-similarity).argsort(1).argsort(1) < min(LOOK_ALIKES, len(similarity) // 10)
    return replace(labels, open=labels.open | ((nearest | nearest.T) & np.isfinite(similarity)))


def tune(
    identifier: Identifier, windows: TrackWindows, labels: TrainingLabels, recipe: RetrainingRecipe, out: Path
) -> None:
    assert identifier.patches
    earlier = deepcopy(identifier.patches)
    vessels = len(labels.open)
    sampler = VesselSampler(vessels, recipe.vessels, 1, recipe.seed)
    steps = max(math.ceil(recipe.epochs * vessels / sampler.count), recipe.least_steps)
    objective = RetrainingObjective(identifier.patches, recipe.temperature)
    optimiser = torch.optim.AdamW(objective.parameters(), recipe.rate, weight_decay=WEIGHT_DECAY)
    schedule = StageSchedule(
        "retraining", steps, steps // 10, recipe.seed, recipe.model_dump(mode="json", exclude={"loop", "kept_share"})
    )
    fit(
        objective,
        optimiser,
        TrackBatches(windows, windows.spans(identifier), labels, sampler),
        schedule,
        recipe.loop,
        out,
    )
    blend_back(identifier.patches, earlier, recipe.kept_share)
