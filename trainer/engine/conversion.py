"""Converts the header of an earlier checkpoint to today's format, in memory. The file is never changed."""

from typing import Any

from edge.inference.conversion import with_named_cues


def converted_header(header: dict[str, Any]) -> dict[str, Any]:
    """Settings that an identity recipe lacks need no step here: their defaults give the earlier behaviour."""
    model = header["facts"].get("model")
    if model == "identity" and header["format_version"] < 2:
        header = header | {"facts": with_named_cues(header["facts"])}
    if model == "detector":
        header = header | {"recipe": {"network": "starter"} | header["recipe"]}  # at first there was no other
    return header
