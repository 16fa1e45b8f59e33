"""Reads the things that a site's operators have marked as not vessels."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from edge.app.state_folder import open_to_change
from edge.core.errors import HullprintError
from edge.core.pictures import Picture, as_jpeg
from edge.store.backup import copy_gallery
from edge.store.database import FILE_NAME
from edge.store.non_vessels import NonVessels
from edge.store.packing import unpack_crops

MOST_PICTURES = 1000


def marked_pictures(gallery: Path) -> list[Picture]:
    """The latest first. `gallery` is a state folder or a backup. It is read from a copy, which may be upgraded."""
    with TemporaryDirectory(prefix="hullprint-") as folder:
        copy_gallery(gallery, Path(folder, FILE_NAME))
        with open_to_change(Path(folder)) as connection:
            return [crop.picture for crop in unpack_crops(NonVessels(connection).latest_crops(MOST_PICTURES))]


def marked_files(gallery: Path, folder: Path) -> list[Path]:
    """Write the pictures to `folder`, unless an earlier run has: a resumed run needs the same ones."""
    if not folder.exists():
        if not (pictures := marked_pictures(gallery)):
            raise HullprintError(f"Nothing in {gallery} is marked as not a vessel", "Leave out --gallery.")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent) as scratch:
            (written := Path(scratch, folder.name)).mkdir()
            for number, picture in enumerate(pictures):
                (written / f"{number:04}.jpg").write_bytes(as_jpeg(picture, 95))
            with suppress(OSError):  # another process of this run was first
                written.rename(folder)
    return sorted(folder.iterdir())
