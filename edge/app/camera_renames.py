"""A camera with a new name and the source of one that has gone is that one, as a line is known by its points."""

import logging
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit

from edge.core.errors import HullprintError
from edge.core.settings import CameraSettings, Site
from edge.store.gallery import Gallery
from edge.store.private_files import read_private, write_private

log = logging.getLogger(__name__)

FILE_NAME = "sources.json"  # not in the gallery, because a URL's path may hold a password
FORMAT_VERSION = 1


def follow_renames(gallery: Gallery, site: Site, cameras: Sequence[CameraSettings]) -> None:
    """`cameras` are all that the live site has. Call it after the others have stopped, and before a new one starts."""
    try:
        _follow_renames(gallery, site.state / FILE_NAME, cameras)
    except (HullprintError, OSError) as error:  # such as a full disk, which the daemon outlives
        log.warning("A camera that is renamed will count as a new one. %s", error)


def _follow_renames(gallery: Gallery, path: Path, cameras: Sequence[CameraSettings]) -> None:
    stored = read_private(path, FORMAT_VERSION, "sources", "Delete it.")
    present = {camera.name: _digest(camera) for camera in cameras}
    gone = {name: digest for name, digest in stored.items() if name not in present}
    known = {place.camera for place in gallery.places.all()}
    for name, digest in present.items():
        earlier = [one for one in gone if gone[one] == digest]
        if name not in known and earlier:
            log.info("Camera %s has the source of %s, and takes over its register and its areas", name, earlier[0])
            with gallery.transaction():
                gallery.places.rename_camera(earlier[0], name)
            del gone[earlier[0]]
    if (sources := present | gone) != stored:
        write_private(path, FORMAT_VERSION, "sources", sources)


def _digest(camera: CameraSettings) -> str:
    """A camera stays the same when its user or its password changes."""
    source = camera.source.get_secret_value()
    if "://" in source:
        url = urlsplit(source)
        source = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
    return sha256(source.encode(errors="surrogateescape")).hexdigest()
