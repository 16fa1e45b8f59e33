"""Peak memory of global correlation and evaluation: `python -m tests.benchmarks.memory IMAGES [QUERIES]`.

The descriptions are random, in the sizes of the `paper` profile.
"""

import resource
import sys
import time

import numpy as np
import torch

from edge.inference.calibration import Calibration, Weights
from edge.reid.embeddings import Embeddings
from trainer.evaluation.ranking import RankingLabels
from trainer.evaluation.results import rank_single_query, rank_transductive
from trainer.identity.trained import TrainedIdentity
from trainer.networks.identifier import Identifier
from trainer.recipe_file import read_recipe
from trainer.recipes.identity import IdentityRecipe

UNTRAINED = {"trunk": {"pretrained": False}}


def main(images, queries):
    recipe = read_recipe(IdentityRecipe, "paper", {"mcformer": UNTRAINED, "completion": UNTRAINED})
    calibration = Calibration(
        **dict.fromkeys(("whole", "disjoint"), Weights(cues={"mcformer": 1, "completion": 1, "trunk": 1}, bias=0))
    )
    trained = TrainedIdentity(Identifier(recipe).eval(), calibration, calibration, [], [])
    wide, components = recipe.mcformer.width, (recipe.completion.components, recipe.completion.width)
    shapes = [(wide,), (1 + recipe.mcformer.parts, wide), (wide,), components, components[:1], components[:1], (1,)]
    described = Embeddings(*(torch.rand(images, *shape).div_(shape[-1] ** 0.5).squeeze(1).numpy() for shape in shapes))
    labels = RankingLabels(np.arange(images) % (images // 25), np.arange(images) % 7, np.arange(images))
    asked, gallery, began = np.arange(queries), np.arange(queries, images), time.monotonic()
    rank_single_query(calibration, described[asked], labels[asked], described[gallery], labels[gallery])
    rank_transductive(trained, described, labels, asked, gallery)
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{images} images, {queries} queries: {peak_gb:.2f} GB at the peak, {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 200)
