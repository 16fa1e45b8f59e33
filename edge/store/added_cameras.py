"""The cameras that were added through the API."""

from pathlib import Path
from typing import Any

from edge.core.errors import HullprintError
from edge.store.private_files import read_private, write_private

FILE_NAME = "cameras.json"
FORMAT_VERSION = 1
UPLOADS = "uploads"  # in the state folder, for cameras that upload snapshots

AddedCameras = dict[str, dict[str, Any]]  # each one's settings, as they were sent


def read_added_cameras(state: Path) -> AddedCameras:
    remedy = "Delete it, and add its cameras again."
    cameras = read_private(state / FILE_NAME, FORMAT_VERSION, "cameras", remedy)
    if not all(isinstance(one, dict) for one in cameras.values()):
        raise HullprintError(f"{state / FILE_NAME} is damaged", remedy)
    return cameras


def write_added_cameras(state: Path, cameras: AddedCameras) -> None:
    write_private(state / FILE_NAME, FORMAT_VERSION, "cameras", cameras)
