"""Scores photographs as the daemon would score single sightings."""

from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from edge.fuse.description import Descriptions
from edge.fuse.fusion import compare
from edge.models.describer import Describer
from edge.pictures import Floats, read_picture
from edge.window.crop import Crop


def similarities(paths: Sequence[Path], describer: Describer) -> Floats:
    """[n, n], on the scale of a cosine."""
    crops = (Crop.of_photograph(read_picture(path)) for path in tqdm(paths, "describing", delay=2))
    described = Descriptions.joined([describer.describe([crop]) for crop in crops])
    return describer.manifest.calibration.similarity(compare(described, described))
