"""Fine-tunes the identity models on a site's windows."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from edge.inference.calibration import Calibration
from edge.reid.comparison import compare, nearest_pairs
from edge.reid.cues.components import compare_hulls
from edge.reid.embeddings import Embeddings
from trainer.engine.loop import Batch, Objective, StageSchedule, fit
from trainer.identity.patch_objective import patch_losses
from trainer.identity.windows import VesselSampler
from trainer.networks.identifier import Identifier
from trainer.retraining.labels import GalleryLabels
from trainer.retraining.recipe import RetrainingRecipe
from trainer.retraining.windows import TrackWindows

WINDOWS_EACH = 3
LOOK_ALIKES = 3
PATCH_SHORTLIST = 32  # in the search for look-alikes, match patches for this many neighbours of a track
ORIGINAL_SHARE = 0.4  # the share of a batch's windows that are not augmented
WEIGHT_DECAY = 0.01
# These modules are not trained. A gallery has no ground truth for where on a hull a crop lies, or what is hidden.
FROZEN_MODULES = ("completion.locator.", "completion.visibility.", "mcformer.global_correlation.")


class RetrainingObjective(Objective):
    def __init__(self, identifier: Identifier, temperature: float) -> None:
        super().__init__()
        self.mcformer = identifier.mcformer
        self.completion = identifier.completion
        self.temperature = temperature
        self.patches = identifier.patches

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        tokens, columns = (
            model.read_crops(batch["patches"])[0][batch["slots"]] for model in (self.mcformer, self.completion)
        )
        embeddings = self.mcformer.embed(self.mcformer.pool(tokens, batch["layout"]))
        completed = self.completion(columns, batch["layout"])
        hulls = completed.hulls._replace(doubt=completed.hulls.doubt.detach())
        losses = {
            "mcformer": self._contrast(embeddings @ embeddings.T, batch),
            "completion": self._contrast(compare_hulls(hulls, hulls)[0], batch),
        }
        if self.patches:
            grids = self.patches(self.patches.read_crops(batch["patches"])[batch["slots"]], completed.spans.detach())
            losses |= patch_losses(grids, batch["same"], batch["different"], self.patches.settings.temperature)
        return losses

    def _contrast(self, similarity: Tensor, batch: Batch) -> Tensor:
        """InfoNCE over each row. A pair whose label is uncertain is neither a positive nor a negative."""
        logits = similarity.float() / self.temperature
        negatives = logits.masked_fill(~batch["different"], -1e4).logsumexp(1, keepdim=True)
        return functional.softplus(negatives - logits)[batch["same"]].mean()


@dataclass(frozen=True)
class TrackBatches:
    """A `MakeBatch`. A vessel's windows come from different tracks where possible."""

    windows: TrackWindows
    labels: GalleryLabels
    vessels: NDArray[np.int64]
    sampler: VesselSampler

    def __call__(self, number: int, process: int) -> Batch:
        rng = np.random.default_rng([self.sampler.seed, number, process])
        chosen = []
        for vessel in self.vessels[self.sampler(number, process)]:
            tracks = rng.permutation(np.flatnonzero(self.labels.vessel == vessel))
            for slot, track in enumerate(np.resize(tracks, WINDOWS_EACH)):
                original = slot < len(tracks) and rng.random() < ORIGINAL_SHARE
                chosen.append(
                    rng.choice(np.flatnonzero((self.windows.track == track) & (self.windows.is_own == original)))
                )
        vessel = self.labels.vessel[self.windows.track[chosen]]
        same = vessel[:, None] == vessel
        return self.windows.batch(np.array(chosen)) | {
            "same": torch.from_numpy(same & ~np.eye(len(vessel), dtype=bool)),
            "different": torch.from_numpy(~same & ~self.labels.open[np.ix_(vessel, vessel)]),
        }


def with_look_alikes_open(labels: GalleryLabels, tracks: Embeddings, calibration: Calibration) -> GalleryLabels:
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
    identifier: Identifier,
    windows: TrackWindows,
    labels: GalleryLabels,
    vessels: NDArray[np.int64],
    recipe: RetrainingRecipe,
    out: Path,
) -> None:
    sampler = VesselSampler(len(vessels), recipe.vessels, 1, recipe.seed)
    steps = max(math.ceil(recipe.epochs * len(vessels) / sampler.count), recipe.least_steps)
    objective = RetrainingObjective(identifier, recipe.temperature)
    for name, weight in objective.named_parameters():
        weight.requires_grad_(not name.startswith(FROZEN_MODULES))
    optimiser = torch.optim.AdamW(
        [one for one in objective.parameters() if one.requires_grad], recipe.rate, weight_decay=WEIGHT_DECAY
    )
    schedule = StageSchedule(
        "retraining", steps, steps // 10, recipe.seed, recipe.model_dump(mode="json", exclude={"loop"})
    )
    fit(objective, optimiser, TrackBatches(windows, labels, vessels, sampler), schedule, recipe.loop, out)
