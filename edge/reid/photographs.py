"""Scores photographs as the daemon would score single sightings."""

from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from edge.core.pictures import Floats, read_picture
from edge.reid.embedder import Embedder
from edge.reid.embeddings import Embeddings
from edge.reid.fusion import compare
from edge.window.crop import Crop


def similarities(paths: Sequence[Path], embedder: Embedder) -> Floats:
    """[n, n], on the scale of a cosine."""
    crops = (Crop.of_photograph(read_picture(path)) for path in tqdm(paths, "describing", delay=2))
    described = Embeddings.joined([embedder.describe([crop]) for crop in crops])
    return embedder.manifest.calibration.similarity(compare(described, described))
