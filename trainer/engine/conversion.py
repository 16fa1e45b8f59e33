"""Converts an earlier checkpoint to today's format, in memory. The file is never changed."""

from typing import Any

from torch import Tensor

from edge.inference.conversion import with_named_cues


def converted_header(header: dict[str, Any]) -> dict[str, Any]:
    """Settings that an identity recipe lacks need no step here: their defaults give the earlier behaviour."""
    model = header["facts"].get("model")
    if model == "identity" and header["format_version"] < 2:
        header = header | {"facts": with_named_cues(header["facts"])}
    if model == "detector":
        header = header | {"recipe": {"network": "starter"} | header["recipe"]}  # at first there was no other
    return header | {"recipe": converted_recipe(header["recipe"])}


def converted_recipe(recipe: dict[str, Any]) -> dict[str, Any]:
    """Until format 5, a network could mark the fleets of its training data. The decision has taken over its job."""
    return {name: value for name, value in recipe.items() if name != "known_fleets"}


def converted_tensors(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: value for name, value in tensors.items() if not name.startswith("fleets.")}
