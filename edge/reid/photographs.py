"""Scores photographs as the daemon would score single snapshots."""

from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from edge.core.pictures import Floats, read_picture
from edge.reid.comparison import compare
from edge.reid.embedder import Embedder
from edge.reid.embeddings import Embeddings
from edge.window.crop import Crop


def similarities(paths: Sequence[Path], embedder: Embedder) -> Floats:
    """[n, n], on the scale of a cosine."""
    crops = (Crop.of_photograph(read_picture(path)) for path in tqdm(paths, "embedding", delay=2))
    embedded = Embeddings.joined([embedder.embed([crop]) for crop in crops])
    return embedder.manifest.calibration.similarity(compare(embedded, embedded))
