"""Finds a recorder's files, and when each begins: from the camera's `start`, else its name, else its metadata."""

import hashlib
import logging
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import av
from av.container import InputContainer

from edge.core.command_line import progress
from edge.core.errors import HullprintError
from edge.core.pictures import in_name_order
from edge.video.capture_time import in_utc, time_in_text
from edge.video.container import open_video
from edge.video.frame_clock import counted_rate
from edge.video.source import Source, video_files

log = logging.getLogger(__name__)

NAME_PRECISION_S = 0.999  # a name gives whole seconds, so a smaller gap or overlap is not a real one
EARLIEST_YEAR = 1995  # a recorder without a clock writes 1904 or 1970
FINGERPRINT_BYTES = 1 << 16
REAL_TIME = ""  # the timeline of all files that have a date of their own


@dataclass(frozen=True)
class Recording:
    source: Source
    name: str  # its path within the folder
    length_s: float
    own_start_s: float | None  # the Unix time in its name or its metadata
    start_s: float = 0  # the Unix time that its first frame is given

    @property
    def end_s(self) -> float:
        return self.start_s + self.length_s

    def timeline(self) -> tuple[str, float]:
        """The timeline on which its reading is remembered, and its start there. Neither depends on `--start`.

        A file without a date is a timeline of its own, named by its content, so that it may be renamed or copied.
        """
        if self.own_start_s is not None:
            return REAL_TIME, self.own_start_s
        with Path(self.source.address).open("rb") as stored:
            head = stored.read(FINGERPRINT_BYTES)
            # Files of one camera can begin alike, for example with an index of the same size.
            stored.seek(max(os.fstat(stored.fileno()).st_size - FINGERPRINT_BYTES, 0))
            return hashlib.blake2b(head + stored.read(), digest_size=16).hexdigest(), 0


def start_of_file(source: Source) -> float | None:
    """The Unix time at which a single video or a folder of frames begins, if that is known."""
    if (given := _given_start(source)) is not None or source.kind != "recording" or source.scheme:
        return given
    path = Path(source.address)
    if (named := _time_in_name(source, path.name)) is not None:
        return named
    container, _ = open_video(source)
    with container:
        return _time_in_metadata(container)


def plan(folder: Source) -> list[Recording]:
    """The folder's readable videos with their times, the earliest first."""
    recordings = _without_shared_dates(list(_examine_all(folder)))
    if not recordings:
        raise HullprintError(f"{folder.shown} holds no video that can be read", "Export the recordings again.")
    given_s = _given_start(folder)
    if given_s is None and all(one.own_start_s is None for one in recordings):
        first = recordings[0]
        given_s = Path(first.source.address).stat().st_mtime - first.length_s
        log.warning(
            "Camera %s: no recording has a time in its name or its metadata, so the first is taken to end at its"
            " file's date. Give the true start as --start.",
            folder.camera.name,
        )
    placed = _joined(sorted(_placed(recordings), key=lambda one: (one.start_s, -one.length_s)))
    shift_s = 0 if given_s is None else given_s - placed[0].start_s
    return [replace(one, start_s=one.start_s + shift_s) for one in placed]


def _examine_all(folder: Source) -> Iterator[Recording]:
    root = Path(folder.address)
    for path in progress(in_name_order(video_files(root)), f"Camera {folder.camera.name}: listing its recordings"):
        name = path.relative_to(root).as_posix()
        source = Source(folder.camera, "recording", str(path), str(Path(folder.shown, name)))
        try:
            container, stream = open_video(source)
            with container:
                start_s = _time_in_name(source, name) or _time_in_metadata(container)
                yield Recording(source, name, _length_s(source, container, stream), start_s)
        except HullprintError as error:
            log.warning("Camera %s: %s. It is left for a later run.", folder.camera.name, error.args[0])


def _without_shared_dates(recordings: list[Recording]) -> list[Recording]:
    """A tool that cuts a video may copy its date into every part. It then holds for the first part only."""
    in_metadata = [one for one in recordings if one.own_start_s and not _time_in_name(one.source, one.name)]
    counts = Counter(one.own_start_s for one in in_metadata)
    first = {one.own_start_s: one for one in reversed(in_metadata)}
    later = {
        one.name
        for one in in_metadata
        if counts[one.own_start_s] > 1 and _fingerprint(one) != _fingerprint(first[one.own_start_s])
    }
    return [replace(one, own_start_s=None) if one.name in later else one for one in recordings]


def _fingerprint(recording: Recording) -> str:
    return replace(recording, own_start_s=None).timeline()[0]


def _placed(recordings: list[Recording]) -> Iterator[Recording]:
    """A file without a date follows the one before it in name order, or precedes the first that has a date."""
    next_s = 0.0
    for one in recordings:
        if one.own_start_s is not None:
            next_s += one.own_start_s
            break
        next_s -= one.length_s
    for one in recordings:
        start_s = next_s if one.own_start_s is None else one.own_start_s
        next_s = start_s + one.length_s
        yield replace(one, start_s=start_s)


def _joined(recordings: list[Recording]) -> list[Recording]:
    """Close the gaps and overlaps that come only from names that are rounded to the second."""
    joined = recordings[:1]
    for one in recordings[1:]:
        continues = abs(one.start_s - joined[-1].end_s) < NAME_PRECISION_S < joined[-1].length_s
        joined.append(replace(one, start_s=joined[-1].end_s) if continues else one)
    return joined


def _given_start(source: Source) -> float | None:
    start = source.camera.start
    return start.replace(tzinfo=start.tzinfo or source.camera.time_zone).timestamp() if start else None


def _time_in_name(source: Source, name: str) -> float | None:
    """Some recorders put the day in the folder's name, and the time in the file's."""
    path = Path(name)
    written = time_in_text(path.stem) or time_in_text("_".join(path.with_suffix("").parts))
    if written is None:
        return None
    return in_utc(written, source.camera.time_zone, Path(source.address).stat().st_mtime).timestamp()


def _time_in_metadata(container: InputContainer) -> float | None:
    with suppress(ValueError):
        created = datetime.fromisoformat(container.metadata.get("creation_time", ""))
        if created.year >= EARLIEST_YEAR:
            return created.replace(tzinfo=created.tzinfo or UTC).timestamp()
    return None


def _length_s(source: Source, container: InputContainer, stream: av.VideoStream) -> float:
    rate = counted_rate(source, container, stream)
    if not rate and stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if not rate and container.duration:
        return container.duration / av.time_base
    count = 0
    with suppress(av.FFmpegError):
        for packet in container.demux(stream):
            count += packet.size > 0
    return count / (rate or float(stream.guessed_rate or 25))
