"""The trunk's class token for each training crop. Tokens are cached, because the trunk is nearly all of the work."""

from pathlib import Path

import numpy as np

from edge.core.frame import pixel_digest
from edge.core.pictures import Floats, Picture
from edge.inference.parity import probes
from edge.reid.embedder import Embedder
from edge.window.crop import Crop

TOKEN_SIZE = 192  # a summary may have other cues before the class token


class TokenCache:
    """A file for each crop, named after its pixels, so an interrupted run goes on and a changed recipe reuses them."""

    def __init__(self, embedder: Embedder, folder: Path) -> None:
        self._embedder = embedder
        self._folder = folder / embedder.model_id
        self._folder.mkdir(parents=True, exist_ok=True)

    def __call__(self, picture: Picture) -> Floats:
        path = self._folder / f"{pixel_digest(picture)}.npy"
        if not path.exists():
            with path.with_suffix(".partial").open("wb") as partial:
                np.save(partial, self._embedder.summaries([Crop.of_photograph(picture)])[0, -TOKEN_SIZE:])
            path.with_suffix(".partial").replace(path)
        return np.asarray(np.load(path))

    def of_probe(self) -> Floats:
        return self(probes("crop", *self._embedder.manifest.crop)[0])
