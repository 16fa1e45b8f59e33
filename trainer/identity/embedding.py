"""Computes the embeddings of many windows with the PyTorch networks."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from accelerate.utils import send_to_device
from numpy.typing import NDArray
from tqdm import tqdm

from edge.core.pictures import Floats
from edge.core.scaling import resized
from edge.reid.embeddings import Embeddings
from edge.window.crop import Crop, layout
from trainer.engine.loop import Batch
from trainer.identity.windows import Window, in_batches
from trainer.networks.identifier import Identifier


@dataclass(frozen=True)
class LabelledEmbeddings:
    """Embeddings with their ground truth, one row for each window."""

    embeddings: Embeddings
    vessel: NDArray[np.int64]
    passage: NDArray[np.int64]
    hidden: Floats  # the true share of the hull that no crop of the window shows


@torch.no_grad()
def embed_batch(identifier: Identifier, batch: Batch) -> Embeddings:
    on = send_to_device(batch, next(identifier.parameters()).device)
    read = (
        identifier.read_patches(on["patches"], on["summary"]) if "patches" in on else identifier.read_crops(on["crops"])
    )
    fields = identifier.embed({name: one[on["slots"]] for name, one in read.items()}, on["layout"])
    crops = np.array([len(set(slots)) for slots in batch["slots"].tolist()], np.float32)
    return Embeddings(**{name: one.cpu().numpy() for name, one in fields.items()}, crops=crops)


def embed_crop(identifier: Identifier, crop: Crop) -> Embeddings:
    """As the daemon embeds a snapshot."""
    size = identifier.recipe.window
    return embed_batch(
        identifier,
        {
            "crops": torch.from_numpy(resized(crop.picture, *identifier.recipe.crop)[None].copy()),
            "slots": torch.zeros(1, size, dtype=torch.long),
            "layout": torch.from_numpy(layout([crop.placement] * size)[None]),
        },
    )


def embed_windows(identifier: Identifier, windows: Iterable[Window]) -> LabelledEmbeddings:
    parts = []
    truth = []
    for batch in tqdm(in_batches(windows, identifier.recipe.window), "embedding", delay=2):
        hidden = 1 - batch["seen"][batch["slots"]].amax(1).mean(1)
        truth.append((batch["vessel"].numpy(), batch["passage"].numpy(), hidden.numpy()))
        parts.append(embed_batch(identifier, batch))
    return LabelledEmbeddings(Embeddings.joined(parts), *map(np.concatenate, zip(*truth, strict=True)))
