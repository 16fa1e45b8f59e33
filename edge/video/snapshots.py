"""A folder of snapshots: each picture once, in the order of their times."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from edge.core.errors import HullprintError
from edge.core.events import timestamp
from edge.core.frame import MOST_PIXELS, Frame, Snapshot, file_name, pixel_digest, with_aspect
from edge.core.pictures import Picture, in_name_order, is_picture, read_picture
from edge.video.capture_time import capture_time
from edge.video.source import HIDDEN, Source
from edge.video.status import Feed, StatusChange

log = logging.getLogger(__name__)

SCAN_EVERY_S = 1.0
SCAN_SHARE = 0.1  # the largest share of the time to spend on listing the folder

Decided = Callable[[str, str], Snapshot | None]  # (camera, file name) -> the last snapshot decided there


class FileVersion(NamedTuple):
    size: int
    modified_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "FileVersion":
        return cls(status.st_size, status.st_mtime_ns)

    def __str__(self) -> str:
        return f"{self.size} {self.modified_ns}"


Listing = dict[Path, FileVersion]


def list_pictures(folder: Path) -> Listing:
    """The pictures in the folder and its subfolders. Many cameras make a subfolder for each day."""
    listing: Listing = {}
    with os.scandir(folder) as entries:
        for entry in entries:
            path = Path(entry.path)
            try:
                if entry.is_dir(follow_symlinks=False) and not entry.name.startswith(HIDDEN):
                    listing |= list_pictures(path)
                elif is_picture(path):
                    listing[path] = FileVersion.of(entry.stat())
            except FileNotFoundError:  # it was renamed or deleted meanwhile
                continue
    return listing


class SnapshotFolder:
    def __init__(self, source: Source) -> None:
        """A folder that is not followed is listed now, so that an empty one fails before any work is done."""
        self._camera = source.camera
        self._folder = Path(source.address)
        self._first: datetime | None = None
        self._stream_s = 0.0
        self._listing = {} if source.live else list_pictures(self._folder)
        if not (self._listing or source.live):
            raise HullprintError(f"{source.shown} holds no pictures", "Check the path, or wait for some with --follow.")

    def frames(self, decided: Decided, zero_s: float) -> Iterator[Frame]:
        """The pictures that were there at the start. `zero_s` is the Unix time at which the cameras' clock reads 0."""
        waiting = self._undecided(self._listing, decided)
        if earlier := len(self._listing) - len(waiting):
            log.info("Camera %s: %d snapshots were decided in an earlier run", self._camera.name, earlier)
        yield from self._read(waiting, decided, zero_s)

    def follow(self, decided: Decided, zero_s: float, stop: threading.Event) -> Feed:
        """A file is read once it has stayed the same between two scans, and again whenever it has changed."""
        before: Listing = {}
        tried: Listing = {}
        online = None
        while not stop.is_set():
            began_s = time.monotonic()
            try:
                listing = list_pictures(self._folder)
            except OSError as error:
                if online is not False:
                    log.warning("Camera %s: %s: %s. Trying again.", self._camera.name, error.filename, error.strerror)
                    yield StatusChange(self._camera.name, "offline")
                online = False
                stop.wait(SCAN_EVERY_S)
                continue
            pause_s = max(SCAN_EVERY_S, (time.monotonic() - began_s) / SCAN_SHARE)
            if not online:
                online = True
                yield StatusChange(self._camera.name, "online")
            unchanged = {path: version for path, version in listing.items() if before.get(path) == version}
            fresh = {path: version for path, version in unchanged.items() if tried.get(path) != version}
            yield from self._read(self._undecided(fresh, decided), decided, zero_s)
            before = listing
            tried = unchanged
            stop.wait(pause_s)

    def check(self) -> str:
        """Describe the folder's content, for `hullprint doctor`."""
        listing = list_pictures(self._folder)
        times = [timestamp(taken) for taken, _ in self._in_time_order(listing)]
        return f"{len(times)} snapshots" + (f", from {times[0]} to {times[-1]}" if times else "")

    def _undecided(self, listing: Listing, decided: Decided) -> Listing:
        return {
            path: version
            for path, version in listing.items()
            if not ((earlier := decided(self._camera.name, self._name(path))) and earlier.version == str(version))
        }

    def _read(self, listing: Listing, decided: Decided, zero_s: float) -> Iterator[Frame]:
        for taken, path in self._in_time_order(listing):
            try:
                picture = _read_whole(path, listing[path])
            except HullprintError as error:
                log.warning("Camera %s: %s. It waits until it is whole.", self._camera.name, error.args[0].rstrip("."))
                continue
            name = self._name(path)
            snapshot = Snapshot(str(listing[path]), pixel_digest(picture))
            if (earlier := decided(self._camera.name, name)) and earlier.digest == snapshot.digest:
                continue  # it was only copied or touched
            self._first = self._first or taken
            self._stream_s = max(self._stream_s, (taken - self._first).total_seconds())
            clock_s = taken.timestamp() - zero_s
            picture = with_aspect(picture, self._camera.aspect)
            yield Frame(self._camera.name, self._stream_s, clock_s, picture, name, taken, snapshot)

    def _in_time_order(self, listing: Listing) -> Iterable[tuple[datetime, Path]]:
        timed = [
            (capture_time(path, listing[path].modified_ns / 1e9, self._camera.time_zone), path)
            for path in in_name_order(listing)
        ]
        return sorted(timed, key=lambda one: one[0])

    def _name(self, path: Path) -> str:
        return file_name(path.relative_to(self._folder).as_posix())


def _read_whole(path: Path, listed: FileVersion) -> Picture:
    picture = read_picture(path, most_pixels=MOST_PIXELS)
    try:
        content = path.read_bytes()
        changed = FileVersion.of(path.stat()) != listed
    except OSError as error:
        raise HullprintError(f"{path} cannot be read: {error.strerror}", "Check its permissions.") from None
    # Windows gives a file its full size before it fills it, and a JPEG decoder takes the zeros for pixels.
    unfilled = content.startswith(b"\xff\xd8") and content.endswith(bytes(64))
    if changed or (unfilled and b"\xff\xd9" not in content.rstrip(b"\0")[-1024:]):
        raise HullprintError(f"{path} is still being written", "Wait for the upload to end.")
    return picture
