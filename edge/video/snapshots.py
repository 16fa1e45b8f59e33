"""A folder of snapshots: each picture once, in the order of their times."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from edge.core.errors import HullprintError
from edge.core.events import timestamp
from edge.core.frame import MOST_PIXELS, Frame, Snapshot, file_name, pixel_digest, with_aspect
from edge.core.pictures import Picture, in_name_order, read_picture
from edge.video.capture_time import capture_time, time_in_path, time_of_picture
from edge.video.picture_listing import FileVersion, FolderWatch, Listing, list_pictures
from edge.video.recording_times import given_start
from edge.video.source import Source
from edge.video.status import Feed, StatusChange

log = logging.getLogger(__name__)

SCAN_EVERY_S = 1.0
SCAN_SHARE = 0.1  # the largest share of the time to spend on listing the folder
FEWEST_COPIES = 10
COPY_S = 0.2  # a camera does not go on uploading faster than this, but a copy does
UNDATED_STEP_S = 60  # far enough apart for each to be a passage

# (camera, file name, version) -> by file name, the decided snapshots that have that name or that version
Decided = Callable[[str, str, str], dict[str, Snapshot]]


class SnapshotFolder:
    def __init__(self, source: Source) -> None:
        """A folder that is not followed is listed now, so that an empty one fails before any work is done."""
        self._camera = source.camera
        self._folder = Path(source.address)
        self._first: datetime | None = None
        self._stream_s = 0.0
        self._unreadable: set[Path] = set()  # through a fault of the disk or a permission, which may pass
        self._listing = {} if source.live else list_pictures(self._folder)
        if not (self._listing or source.live):
            raise HullprintError(f"{source.shown} holds no pictures", "Check the path, or wait for some with --follow.")
        self._given_times = _times_of_copies(source, self._listing)

    def frames(self, decided: Decided, zero_s: float) -> Iterator[Frame]:
        """The pictures that were there at the start. `zero_s` is the Unix time at which the cameras' clock reads 0."""
        waiting = self._undecided(self._listing, decided)
        if earlier := len(self._listing) - len(waiting):
            log.info("Camera %s: %d snapshots were decided in an earlier run", self._camera.name, earlier)
        yield from self._read(waiting, decided, zero_s)

    def follow(self, decided: Decided, zero_s: float, stop: threading.Event) -> Feed:
        """A file is read once it has stayed the same for a moment, and again whenever it has changed."""
        watch = FolderWatch(self._folder)
        online = None
        while not stop.is_set():
            began_s = time.monotonic()
            try:
                changes = watch.changes()
            except OSError as error:
                if online is not False:
                    log.warning("Camera %s: %s: %s. Trying again.", self._camera.name, error.filename, error.strerror)
                    reason = f"{error.filename}: {error.strerror}. Check the path, or mount it."
                    yield StatusChange(self._camera.name, "offline", reason=reason)
                online = False
                stop.wait(SCAN_EVERY_S)
                continue
            next_scan_s = began_s + (time.monotonic() - began_s) / SCAN_SHARE * bool(online)  # the first one is slow
            if not online:
                online = True
                yield StatusChange(self._camera.name, "online")
            stop.wait(SCAN_EVERY_S)
            yield from self._read(self._undecided(watch.settled(changes), decided), decided, zero_s)
            watch.find_again(self._unreadable)
            stop.wait(next_scan_s - time.monotonic())

    def check(self) -> str:
        """Describe the folder's content, for `hullprint doctor`."""
        try:
            listing = list_pictures(self._folder)
        except OSError as error:
            raise HullprintError(f"{error.filename}: {error.strerror}", "Check the path, or mount it.") from None
        times = [timestamp(taken) for taken, _ in self._in_time_order(listing)]
        return f"{len(times)} snapshots" + (f", from {times[0]} to {times[-1]}" if times else "")

    def _undecided(self, listing: Listing, decided: Decided) -> Listing:
        return {path: version for path, version in listing.items() if not self._is_decided(path, str(version), decided)}

    def _is_decided(self, path: Path, version: str, decided: Decided) -> bool:
        name = self._name(path)
        alike = [
            one for one, earlier in decided(self._camera.name, name, version).items() if earlier.version == version
        ]
        return name in alike or any(self._was_moved(self._folder / one, path) for one in alike)

    def _was_moved(self, old: Path, new: Path) -> bool:
        """As into an archive. Size and date alone do not show that, since unpacked files may all have one date."""
        before, after = (time_in_path(one, self._camera.time_pattern) for one in (old, new))
        return before == after and (bool(after) or old.name == new.name) and not old.exists()

    def _read(self, listing: Listing, decided: Decided, zero_s: float) -> Iterator[Frame]:
        reported, self._unreadable = self._unreadable, set()
        for taken, path in self._in_time_order(listing):
            try:
                picture = _read_whole(path, listing[path])
            except OSError as error:
                if path not in reported:
                    log.warning("Camera %s: %s waits until it can be read: %s", self._camera.name, path, error.strerror)
                self._unreadable.add(path)
                continue
            except HullprintError as error:
                log.warning("Camera %s: %s. It waits until it is whole.", self._camera.name, error.args[0].rstrip("."))
                continue
            name = self._name(path)
            snapshot = Snapshot(str(listing[path]), pixel_digest(picture))
            if (
                earlier := decided(self._camera.name, name, snapshot.version).get(name)
            ) and earlier.digest == snapshot.digest:
                continue  # it was only copied or touched
            self._first = self._first or taken
            self._stream_s = max(self._stream_s, (taken - self._first).total_seconds())
            clock_s = taken.timestamp() - zero_s
            picture = with_aspect(picture, self._camera.aspect)
            yield Frame(self._camera.name, self._stream_s, clock_s, picture, name, taken, snapshot)

    def _in_time_order(self, listing: Listing) -> Iterable[tuple[datetime, Path]]:
        zone, pattern = self._camera.time_zone, self._camera.time_pattern
        timed = [
            (self._given_times.get(path) or capture_time(path, listing[path].modified_ns / 1e9, zone, pattern), path)
            for path in in_name_order(listing)
        ]
        return sorted(timed, key=lambda one: one[0])

    def _name(self, path: Path) -> str:
        return file_name(path.relative_to(self._folder).as_posix())


def _times_of_copies(source: Source, listing: Listing) -> dict[Path, datetime]:
    """Pictures that state no time, and were copied without their dates, need the camera's `start`."""

    def are_copies(paths: list[Path]) -> bool:
        dates_s = [listing[path].modified_ns / 1e9 for path in paths]
        return len(paths) >= FEWEST_COPIES and max(dates_s) - min(dates_s) < COPY_S * len(paths)

    pattern = source.camera.time_pattern
    unnamed = [path for path in listing if not time_in_path(path, pattern)]
    if not (
        are_copies(unnamed) and are_copies(undated := [one for one in unnamed if not time_of_picture(one, pattern)])
    ):
        return {}
    if (start_s := given_start(source)) is None:
        raise HullprintError(
            f"{len(undated)} pictures in {source.shown} state no time, and their dates are those of a copy",
            "Say how the paths give times with --time-pattern, or copy the files with their dates."
            " To take them a minute apart in name order, give --start.",
        )
    numbered = enumerate(in_name_order(undated))
    return {path: datetime.fromtimestamp(start_s + number * UNDATED_STEP_S, UTC) for number, path in numbered}


def _read_whole(path: Path, listed: FileVersion) -> Picture:
    try:
        picture = read_picture(path, most_pixels=MOST_PIXELS)
    except HullprintError:
        path.open("rb").close()  # so that a fault of the disk is not taken for one of the picture
        raise
    content = path.read_bytes()
    changed = FileVersion.of(path.stat()) != listed
    # Windows gives a file its full size before it fills it, and a JPEG decoder takes the zeros for pixels.
    unfilled = content.startswith(b"\xff\xd8") and content.endswith(bytes(64))
    if changed or (unfilled and b"\xff\xd9" not in content.rstrip(b"\0")[-1024:]):
        raise HullprintError(f"{path} is still being written", "Wait for the upload to end.")
    return picture
