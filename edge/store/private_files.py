"""The state folder's JSON files with secrets. Only the daemon's user can read them, and backups leave them out."""

import json
import os
from pathlib import Path
from typing import Any

from edge.core.errors import HullprintError


def read_private(path: Path, format_version: int, section: str, remedy: str) -> dict[str, Any]:
    """Empty if there is no such file. The `remedy` is for one that is damaged."""
    if not path.is_file():
        return {}
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] > format_version:
            raise HullprintError(f"{path} was written by a later Hullprint", "Upgrade Hullprint.")
        return {**stored[section]}
    except (ValueError, LookupError, TypeError):
        raise HullprintError(f"{path} is damaged", remedy) from None


def write_private(path: Path, format_version: int, section: str, content: dict[str, Any]) -> None:
    partial = path.with_name(f"{path.name}.partial")
    with open(partial, "w", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        json.dump({"format_version": format_version, section: content}, file, indent=2)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
