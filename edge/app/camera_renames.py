"""A camera with a new name and the source of one that has just gone is that one, as a line is known by its points.

Two registers that have been joined cannot be parted, so in doubt a camera is a new one.
"""

import logging
import time
from collections.abc import Callable, Collection, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from edge.core.errors import HullprintError
from edge.core.settings import CameraSettings
from edge.store.database import open_state_beside_daemon, transaction
from edge.store.places import Places
from edge.store.private_files import read_private, write_private

log = logging.getLogger(__name__)

FILE_NAME = "sources.json"  # not in the gallery, because a URL's path may hold a password
FORMAT_VERSION = 1
KEPT_S = 86_400  # later, the address of a camera that has gone may be another's


class _Source(NamedTuple):
    digest: str
    gone_s: float = 0  # the Unix time at which its camera was first missed, or 0 while it is there


def follow_renames(
    state: Path,
    cameras: Sequence[CameraSettings],
    on_command_line: Collection[str] = (),
    wait_for_passages: Callable[[], None] = lambda: None,
) -> None:
    """`cameras` are all that the live site has. Call it after the others have stopped, and before a new one starts.

    One that is `on_command_line` may be only a trial, so it neither takes over a register nor hands one on.
    """
    try:
        stored = read_private(state / FILE_NAME, FORMAT_VERSION, "sources", "Delete it.")
        present = {one.name: _Source(_digest(one)) for one in cameras if one.name not in on_command_line}
        gone = _gone(stored, {one.name for one in cameras})
        with open_state_beside_daemon(state) as connection:
            places = Places(connection)
            known = {place.camera for place in places.all()}
            new = {name: source for name, source in present.items() if name not in known}
            for old_name, new_name in _renames(gone, new).items():
                log.info("Camera %s has the source of %s, and takes over its register and areas", new_name, old_name)
                wait_for_passages()  # one that ends later would be stored under the old name
                with transaction(connection):
                    places.rename_camera(old_name, new_name)
                del gone[old_name]
        if (sources := {name: list(source) for name, source in (present | gone).items()}) != stored:
            write_private(state / FILE_NAME, FORMAT_VERSION, "sources", sources)
    except (HullprintError, OSError) as error:  # such as a full disk, which the daemon outlives
        log.warning("A camera that is renamed will count as a new one. %s", error)


def _gone(stored: dict[str, Any], names: Collection[str]) -> dict[str, _Source]:
    now_s = time.time()
    gone = {name: _Source(digest, gone_s or now_s) for name, (digest, gone_s) in stored.items() if name not in names}
    return {name: source for name, source in gone.items() if source.gone_s > now_s - KEPT_S}


def _renames(gone: dict[str, _Source], new: dict[str, _Source]) -> dict[str, str]:
    """The new name for each old one. Of those that have had a source, the last to go counts."""
    renames = {}
    for digest in {one.digest for one in gone.values()} & {one.digest for one in new.values()}:
        last = max(source for source in gone.values() if source.digest == digest)
        old_names = [name for name, source in gone.items() if source == last]
        new_names = [name for name, source in new.items() if source.digest == digest]
        if len(old_names) == len(new_names) == 1:
            renames[old_names[0]] = new_names[0]
        else:
            names = ", ".join(old_names + new_names)
            log.warning("Cameras %s share a source, so none takes over a register. Rename them one at a time.", names)
    return renames


def _digest(camera: CameraSettings) -> str:
    """A camera stays the same when its user or its password changes."""
    source = camera.source.get_secret_value()
    if "://" in source:
        url = urlsplit(source)
        source = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
    return sha256(source.encode(errors="surrogateescape")).hexdigest()
