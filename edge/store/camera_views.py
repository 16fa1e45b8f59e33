"""What the settings have said of each live camera's picture and clock, for a run of its recordings that lacks them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from edge.core.settings import CameraSettings
from edge.store.private_files import read_private, write_private

FILE_NAME = "views.json"
FORMAT_VERSION = 1
AREAS = {"masks", "privacy", "zones", "lines", "directions", "berths"}
VIEW = AREAS | {"aspect", "pose"}


def view_of(camera: CameraSettings) -> dict[str, Any]:
    return camera.model_dump(mode="json", include=VIEW | {"time_zone"})


def read_views(state: Path) -> dict[str, dict[str, Any]]:
    return read_private(state / FILE_NAME, FORMAT_VERSION, "views", "Delete it.")


def keep_views(state: Path, cameras: Iterable[CameraSettings]) -> None:
    """Those of other cameras stay, since their recordings may still be read."""
    stored = read_views(state)
    if (views := stored | {one.name: view_of(one) for one in cameras}) != stored:
        write_private(state / FILE_NAME, FORMAT_VERSION, "views", views)
