"""The PyTorch networks of a bundle. Its graphs keep their weights' names."""

import json

import numpy as np
import onnx
import torch

from edge.errors import HullprintError
from edge.models.bundle import Bundle
from export.onnx_graph import RECIPE_KEY, WEIGHT_PREFIX
from trainer.identity.recipe import IdentityRecipe
from trainer.networks.identifier import Identifier
from trainer.recipe_file import read_recipe

REMEDY = "Export its checkpoint again, or train on photographs with `python -m trainer train`."


def inherit(bundle: Bundle, brighten: bool) -> Identifier:
    graphs = [onnx.load_from_string(bundle.graph(name)) for name in ("crop", "window", "correlate")]
    stated = {one.key: one.value for graph in graphs for one in graph.metadata_props}.get(RECIPE_KEY)
    recipe = IdentityRecipe.model_validate(json.loads(stated)) if stated else read_recipe(IdentityRecipe, "edge")
    if not recipe.frozen_trunk:
        raise HullprintError(f"{bundle.folder} has no frozen trunk, which retraining needs", "Give a bundle of `edge`.")
    stored = {one.name.removesuffix(".half"): one for graph in graphs for one in graph.graph.initializer}
    for node in (node for graph in graphs for node in graph.graph.node):  # of equal weights, one is stored
        if node.op_type == "Identity" and node.input[0] in stored:
            stored[node.output[0]] = stored[node.input[0]]
    trunk = recipe.frozen_trunk.model_copy(update={"brighten": brighten})
    identifier = Identifier(recipe.model_copy(update={"frozen_trunk": trunk}))
    weights = {
        name: torch.from_numpy(np.array(onnx.numpy_helper.to_array(stored[WEIGHT_PREFIX + name])))
        for name in identifier.state_dict()
        if WEIGHT_PREFIX + name in stored
    }
    try:
        identifier.load_state_dict(weights, strict=False)  # what no graph holds is not used
    except RuntimeError:
        raise HullprintError(f"{bundle.folder} does not say what networks it holds", REMEDY) from None
    return identifier.eval()
