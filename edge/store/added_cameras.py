"""The cameras that were added through the API. They hold passwords, so they are kept apart from the backups."""

import json
import os
from pathlib import Path
from typing import Any

from edge.core.errors import HullprintError

FILE_NAME = "cameras.json"
FORMAT_VERSION = 1

AddedCameras = dict[str, dict[str, Any]]  # each one's settings, as they were sent


def read_added_cameras(state: Path) -> AddedCameras:
    path = state / FILE_NAME
    if not path.is_file():
        return {}
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise HullprintError(f"{path} was written by a later Hullprint", "Upgrade Hullprint.")
        return {name: dict(settings) for name, settings in stored["cameras"].items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        raise HullprintError(f"{path} is damaged", "Delete it, and add its cameras again.") from None


def write_added_cameras(state: Path, cameras: AddedCameras) -> None:
    partial = state / f"{FILE_NAME}.partial"
    with open(partial, "w", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        json.dump({"format_version": FORMAT_VERSION, "cameras": cameras}, file, indent=2)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(state / FILE_NAME)
