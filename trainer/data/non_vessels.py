"""Reads the things that a site's operators have marked as not vessels."""

from pathlib import Path
from tempfile import TemporaryDirectory

from edge.core.pictures import Picture
from edge.store.backup import copy_gallery
from edge.store.database import FILE_NAME, open_state_beside_daemon
from edge.store.non_vessels import NonVessels
from edge.store.packing import unpack_crops

MOST_PICTURES = 1000


def marked_pictures(gallery: Path) -> list[Picture]:
    """The latest first. `gallery` is a state folder or a backup. It is read from a copy, which may be migrated."""
    with TemporaryDirectory(prefix="hullprint-") as folder:
        copy_gallery(gallery, Path(folder, FILE_NAME))
        with open_state_beside_daemon(Path(folder)) as connection:
            return [crop.picture for crop in unpack_crops(NonVessels(connection).latest_crops(MOST_PICTURES))]
