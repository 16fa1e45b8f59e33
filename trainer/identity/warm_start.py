"""Rebuilds the PyTorch networks from a bundle. This works because its ONNX graphs keep the weights' names."""

import json
import logging
from pathlib import Path

import numpy as np
import onnx
import torch

from edge.core.errors import HullprintError
from edge.inference.bundle import Bundle
from trainer.engine.conversion import converted_recipe
from trainer.networks.identifier import Identifier
from trainer.networks.onnx_names import RECIPE_KEY, WEIGHT_PREFIX
from trainer.recipe_file import read_recipe
from trainer.recipes.identity import IdentityRecipe

log = logging.getLogger(__name__)

FIRST_STARTER = Path(__file__).with_name("first-starter.yaml")
REMEDY = "Export its checkpoint again, or train on photographs with `python -m trainer train`."


def warm_start(bundle: Bundle, identifier: Identifier) -> bool:
    """Load the bundle's weights into `identifier` if both have the same architecture. Returns whether it did."""
    own = identifier.recipe
    base = recipe_of(bundle)
    is_untuned = not (base.frozen_trunk and base.frozen_trunk.adapter_rank)  # new adapters change nothing at first
    if not own.frozen_trunk or _networks(own, is_untuned) != _networks(base, is_untuned):
        log.info("The recipe's networks are not those of the starter, so they are trained from the beginning")
        return False
    earlier = identifier_of(bundle, own.frozen_trunk.brighten)
    identifier.load_state_dict(identifier.state_dict() | earlier.state_dict())
    return True


def _networks(recipe: IdentityRecipe, ignore_adapters: bool) -> dict[str, object]:
    """The settings that define the architecture, without those that only affect training."""
    training = {"schedule", "correlation_schedule", "fusion_schedule", "joint_schedule", "correlation_set", "loss"}
    training |= {"augmentation", "partial_share", "dropout", "temperature", "passes", "passes_of_sighting", "brighten"}
    training |= {"tuning_schedule", "folds"} | ({"adapter_rank"} if ignore_adapters else set())
    sections = dict.fromkeys(("frozen_trunk", "mcformer", "completion", "patches"), training)
    return recipe.model_dump(include={"crop", "texture", *sections}, exclude=sections)


def recipe_of(bundle: Bundle) -> IdentityRecipe:
    stated = {one.key: one.value for one in onnx.load_from_string(bundle.graph("window")).metadata_props}
    if RECIPE_KEY in stated:
        return IdentityRecipe.model_validate(converted_recipe(json.loads(stated[RECIPE_KEY])))
    return read_recipe(IdentityRecipe, str(FIRST_STARTER))


def identifier_of(bundle: Bundle, brighten: bool | None = None) -> Identifier:
    """Build the bundle's identity networks, with its weights."""
    graphs = [onnx.load_from_string(bundle.graph(name)) for name in ("crop", "window", "correlate")]
    recipe = recipe_of(bundle)
    if not recipe.frozen_trunk:
        raise HullprintError(f"{bundle.folder} has no frozen trunk, which retraining needs", "Give a bundle of `edge`.")
    stored = {one.name.removesuffix(".half"): one for graph in graphs for one in graph.graph.initializer}
    # The ONNX exporter stores equal weights once, and refers to them through Identity nodes.
    for node in (node for graph in graphs for node in graph.graph.node):
        if node.op_type == "Identity" and node.input[0] in stored:
            stored[node.output[0]] = stored[node.input[0]]
    trunk = recipe.frozen_trunk.model_copy(update={} if brighten is None else {"brighten": brighten})
    identifier = Identifier(recipe.model_copy(update={"frozen_trunk": trunk}))
    weights = {
        name: torch.from_numpy(np.array(onnx.numpy_helper.to_array(stored[WEIGHT_PREFIX + name])))
        for name in identifier.state_dict()
        if WEIGHT_PREFIX + name in stored
    }
    try:
        identifier.load_state_dict(weights, strict=False)  # weights that no graph holds are not used in inference
    except RuntimeError:
        raise HullprintError(f"{bundle.folder} does not say what networks it holds", REMEDY) from None
    return identifier.eval()
