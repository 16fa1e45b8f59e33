"""Converts the manifest of an earlier bundle to today's format, in memory. The bundle's folder is never changed."""

from typing import Any

CALIBRATIONS = ("calibration", "calibration_without_completion")
FORMAT_1_CUES = ("mcformer", "completion", "trunk")
FORMAT_1_OUTPUTS = {
    "crop_features": ["tokens", "columns", "summary"],
    "description": ["mcformer", "tokens", "trunk", "components", "doubt", "seen", "rarity"],
}


def converted_manifest(stored: dict[str, Any]) -> dict[str, Any]:
    """One step for each format that changed a field. Formats 3 to 5 only added optional ones."""
    if stored["format_version"] < 2:
        stored = stored | {"identity": FORMAT_1_OUTPUTS | with_named_cues(stored["identity"])}
    return stored


def with_named_cues(calibrated: dict[str, Any]) -> dict[str, Any]:
    """Format 1 listed the weights of its three cues without their names, in bundles and in checkpoints."""

    def named(weights: Any) -> Any:
        if not isinstance(weights, dict):
            return weights
        return weights | {"cues": dict(zip(FORMAT_1_CUES, weights["cues"], strict=True))}

    return calibrated | {
        name: {key: named(one) for key, one in dict(calibrated[name]).items()} for name in CALIBRATIONS
    }
