"""Fits the weights that tell which way a bow points. They belong to one bundle's patch embeddings."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score
from tqdm import tqdm

from edge.core.errors import HullprintError
from edge.core.events import Direction
from edge.core.pictures import Floats, Picture, in_name_order, is_picture, read_picture
from edge.inference.bundle import MANIFEST, Bundle
from edge.reid.bows import asymmetries, bow_heading
from edge.reid.embedder import Embedder
from edge.window.crop import Crop
from trainer.identity.embedding import embed_crop
from trainer.networks.identifier import Identifier

FOLDS = 5
INVERSE_PENALTY = 0.2  # for features of unit deviation


def fit_bow(to_the_right: Floats) -> tuple[list[float], float]:
    """From the `asymmetries` of hulls whose bows point right. Returns the weights, and their held-out accuracy."""
    deviation = to_the_right.std()
    signs = np.resize([1, -1], len(to_the_right))  # a mirror negates the features, so this gives both classes
    features = signs[:, None] * to_the_right / deviation
    model = LogisticRegression(C=INVERSE_PENALTY, fit_intercept=False)
    accuracy = cross_val_score(model, features, signs, cv=KFold(FOLDS)).mean()
    return (model.fit(features, signs).coef_[0] / deviation).round(2).tolist(), float(accuracy)


def carried_over(earlier: Embedder, identifier: Identifier, hulls: Sequence[Picture]) -> list[float] | None:
    """Weights for new patch embeddings, from the headings that an earlier bundle sees in pictures of whole hulls."""
    to_the_right = []
    for crop in map(Crop.of_photograph, tqdm(hulls, "reading bows", delay=2)):
        if heading := bow_heading(earlier.embed([crop]), earlier.manifest.bow):
            (asymmetry,) = asymmetries(embed_crop(identifier, crop))
            to_the_right.append(asymmetry if heading == "left_to_right" else -asymmetry)
    return fit_bow(np.array(to_the_right))[0] if len(to_the_right) >= 2 * FOLDS else None


def add_bow(bundle: Bundle, embedder: Embedder, folders: Sequence[Path]) -> float:
    """Write the weights into the bundle's manifest, and return their held-out accuracy."""
    if "patches" not in embedder.manifest.description:
        raise HullprintError(f"{bundle.folder} has no patch embeddings", "Train it with a recipe that has `patches`.")
    labelled = [
        (path, heading)
        for folder in folders
        for heading in get_args(Direction)
        for path in in_name_order(filter(is_picture, (folder / heading).glob("*")))
    ]
    if len(labelled) < 2 * FOLDS:
        remedy = f"Put {2 * FOLDS} or more into the subfolders left_to_right and right_to_left."
        raise HullprintError(f"There are {len(labelled)} crops in {', '.join(map(str, folders))}", remedy)
    to_the_right = []
    for path, heading in tqdm(labelled, "embedding", delay=2):
        (asymmetry,) = asymmetries(embedder.embed([Crop.of_photograph(read_picture(path))]))
        to_the_right.append(asymmetry if heading == "left_to_right" else -asymmetry)
    weights, accuracy = fit_bow(np.array(to_the_right))
    identity = bundle.manifest.identity.model_copy(update={"bow": weights})
    manifest = bundle.manifest.model_copy(update={"identity": identity})
    (bundle.folder / MANIFEST).write_text(f"{manifest.model_dump_json(indent=1)}\n")
    return accuracy
