"""Runs the frozen trunk once over every track's window and its variations, and caches the tokens."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from accelerate.utils import send_to_device
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from edge.core.errors import HullprintError
from edge.core.scaling import resized
from edge.reid.embeddings import Embeddings
from edge.store.packing import unpack_crops
from edge.window.crop import filled, layout
from trainer.engine.checkpoint import Checkpoint
from trainer.engine.loop import Batch, start_accelerator
from trainer.identity.embedding import embed_batch
from trainer.networks.identifier import Identifier
from trainer.retraining.labels import TrainingLabels
from trainer.retraining.recipe import RetrainingRecipe
from trainer.retraining.variations import variations

TRACKS_PER_SHARD = 32
EMBEDDING_BATCH = 64


@dataclass(frozen=True)
class TrackWindows:
    patches: list[Tensor]  # for each crop
    summary: Tensor
    slots: Tensor  # [windows, K]: indices into `patches` and `summary`
    layout: Tensor
    track: NDArray[np.int64]  # [windows]
    is_own: NDArray[np.bool_]  # [windows]: true for a track's original window, false for a variation

    def batch(self, chosen: NDArray[np.int64]) -> Batch:
        crops, slots = self.slots[chosen].unique(return_inverse=True)
        patches = torch.stack([self.patches[one] for one in crops.tolist()])
        return {"patches": patches, "summary": self.summary[crops], "slots": slots, "layout": self.layout[chosen]}

    def embedded(self, identifier: Identifier, chosen: NDArray[np.int64]) -> Embeddings:
        groups = np.split(chosen, range(EMBEDDING_BATCH, len(chosen), EMBEDDING_BATCH))
        return Embeddings.joined([embed_batch(identifier.eval(), self.batch(one)) for one in groups])

    @torch.no_grad()
    def spans(self, identifier: Identifier) -> Tensor:
        """[windows, K, 2]: where on its hull each crop lies, as the daemon would estimate it."""
        completion = identifier.completion.eval()
        device = next(completion.parameters()).device
        spans = []
        for chosen in torch.arange(len(self.slots)).split(EMBEDDING_BATCH):
            batch = send_to_device(self.batch(chosen.numpy()), device)
            spans.append(completion(completion.read_crops(batch["patches"])[0][batch["slots"]], batch["layout"]).spans)
        return torch.cat(spans).cpu()


def read_windows(
    labels: TrainingLabels, identifier: Identifier, recipe: RetrainingRecipe, folder: Path, model_id: str
) -> TrackWindows:
    """Writes each shard atomically, so that an interrupted run can resume after the last complete shard."""
    shards = []
    for first in tqdm(range(0, len(labels.tracks), TRACKS_PER_SHARD), "caching tokens", delay=2, mininterval=2):
        path = folder / f"{first:06}.safetensors"
        tracks = range(len(labels.tracks))[first:][:TRACKS_PER_SHARD]
        origin = {"model": model_id, "tracks": [labels.tracks[one] for one in tracks]}
        origin |= recipe.model_dump(include={"seed", "brighten", "wholes", "slides"})
        if not path.exists():
            Checkpoint(_read(labels, tracks, identifier, recipe), origin).save(path)
        if not (shard := Checkpoint.load(path)).was_made_with(origin):
            cause = f"{folder} was made from another recipe, bundle or gallery"
            raise HullprintError(cause, "Choose a new --out folder, or delete this one to start again.")
        shards.append(shard.tensors)
    firsts = np.cumsum([0, *(len(shard["patches"]) for shard in shards)])
    joined = {name: torch.cat([shard[name] for shard in shards]) for name in ("summary", "layout", "track", "is_own")}
    return TrackWindows(
        [crop for shard in shards for crop in shard["patches"]],
        joined["summary"],
        torch.cat([shard["slots"] + first for shard, first in zip(shards, firsts, strict=False)]),
        joined["layout"],
        joined["track"].numpy(),
        joined["is_own"].numpy(),
    )


@torch.no_grad()
def _read(labels: TrainingLabels, tracks: range, identifier: Identifier, recipe: RetrainingRecipe) -> dict[str, Tensor]:
    assert identifier.trunk
    pictures: list[np.ndarray] = []
    rows = []
    for track in tracks:
        original = unpack_crops(labels.crops[track])
        rng = np.random.default_rng([recipe.seed, track])
        for window in (original, *variations(original, recipe.wholes, recipe.slides, rng)):
            slots = filled(range(len(window)), identifier.recipe.window)
            rows.append(
                (
                    np.add(slots, len(pictures)),
                    layout([window[one].placement for one in slots]),
                    track,
                    window is original,
                )
            )
            pictures += [resized(crop.picture, *identifier.recipe.crop) for crop in window]
    crops = torch.from_numpy(np.stack(pictures))
    device = identifier.trunk.patch_mean.device
    with start_accelerator(recipe.loop).autocast():
        patches, summary = map(torch.cat, zip(*map(identifier.trunk, crops.to(device).split(8)), strict=True))
    columns = (torch.from_numpy(np.array(column)) for column in zip(*rows, strict=True))
    return dict(zip(("slots", "layout", "track", "is_own"), columns, strict=True)) | {
        "patches": patches.half(),
        "summary": summary.float(),
    }
