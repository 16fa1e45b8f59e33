"""Finds a recorder's files, and when each begins: from the camera's `start`, else its name, else its metadata."""

import hashlib
import logging
import os
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby, pairwise
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from edge.core.command_line import progress
from edge.core.errors import HullprintError
from edge.core.pictures import in_name_order
from edge.core.time_patterns import WrittenTime
from edge.video.capture_time import FRIGATE, readings, time_in_path, time_in_text
from edge.video.container import open_video
from edge.video.frame_clock import UnknownRateError, counted_rate
from edge.video.source import Source, video_files

log = logging.getLogger(__name__)

NAME_PRECISION_S = 0.999  # a name gives whole seconds, so a smaller gap or overlap is not a real one
EARLIEST_YEAR = 1995  # a recorder without a clock writes 1904 or 1970
DATE_TELLS_S = 1200  # a file's date tells which of two hours is meant if it is this near to one of them
ZONEMINDER = re.compile(r"(\d+-video|incomplete)(\.\w+)?")  # with any codec. Its folder's name is an event's id
FINGERPRINT_BYTES = 1 << 16
REAL_TIME = ""  # the timeline of all files that have a date of their own


@dataclass(frozen=True)
class Recording:
    source: Source
    name: str  # its path within the folder
    length_s: float
    own_start_s: float | None  # the Unix time in its name or its metadata
    later_start_s: float | None = None  # in a repeated hour, the other reading of its name, if that may be meant
    may_share_date: bool = False  # with other files, because it is not in its own name
    is_part: bool = False  # it continues the file before it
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
        return fingerprint(self.source), 0


def fingerprint(video: Source) -> str:
    with Path(video.address).open("rb") as stored:
        head = stored.read(FINGERPRINT_BYTES)
        # Files of one camera can begin alike, for example with an index of the same size.
        stored.seek(max(os.fstat(stored.fileno()).st_size - FINGERPRINT_BYTES, 0))
        return hashlib.blake2b(head + stored.read(), digest_size=16).hexdigest()


def start_of_file(source: Source) -> float | None:
    """The Unix time at which a single video or a folder of frames begins, if that is known."""
    if (given := given_start(source)) is not None or source.kind != "recording" or source.scheme:
        return given
    return _examined(source, Path(source.address).name).own_start_s


def plan(folder: Source) -> list[Recording]:
    """The folder's readable videos with their times, the earliest first."""
    recordings = _without_shared_dates(list(_examine_all(folder)))
    if not recordings:
        raise HullprintError(f"{folder.shown} holds no video that can be read", "Export the recordings again.")
    given_s = given_start(folder)
    undated = [one for one in recordings if one.own_start_s is None and not one.is_part]
    if undated and given_s is None:
        placed = _by_file_dates(folder, undated, len(undated) == len(recordings))
    else:
        placed = list(_placed(_with_repeated_hours_apart(recordings)))
    placed = _joined(sorted(placed, key=lambda one: (one.start_s, -one.length_s)))
    shift_s = 0 if given_s is None else given_s - placed[0].start_s
    return [replace(one, start_s=one.start_s + shift_s) for one in placed]


def files_of(folder: Source) -> list[Path]:
    """Frigate keeps all its cameras' files in one tree. Those of the camera with this one's name are taken."""
    paths = in_name_order(video_files(Path(folder.address)))
    cameras = {path.parent.name for path in paths if FRIGATE.search(path)}
    if len(cameras) < 2:
        return paths
    if folder.camera.name not in cameras:
        cause = f"{folder.shown} holds the recordings of several cameras: {', '.join(sorted(cameras))}"
        raise HullprintError(cause, f"Give it once for each, as in {min(cameras)}={folder.shown}.")
    return [path for path in paths if path.parent.name == folder.camera.name]


def _examine_all(folder: Source) -> Iterator[Recording]:
    for path in progress(files_of(folder), f"Camera {folder.camera.name}: listing its recordings"):
        name = path.relative_to(folder.address).as_posix()
        try:
            yield _examined(Source(folder.camera, "recording", str(path), str(Path(folder.shown, name))), name)
        except UnknownRateError:
            raise
        except HullprintError as error:
            log.warning("Camera %s: %s. It is left for a later run.", folder.camera.name, error.args[0])


def _examined(source: Source, name: str) -> Recording:
    container, stream = open_video(source)
    with container:
        length_s = _length_s(source, container, stream)
        if not (written := _time_in_path(source, name)):
            return Recording(source, name, length_s, _time_in_metadata(container), may_share_date=True)
    first_s, second_s = (one.timestamp() for one in readings(written.time, source.camera.time_zone))
    modified_s = Path(source.address).stat().st_mtime
    told = [one for one in (first_s, second_s) if abs(one + length_s - modified_s) < DATE_TELLS_S]
    later_s = second_s if second_s > first_s and not told else None
    return Recording(source, name, length_s, told[0] if told else first_s, later_s, not written.is_in_name)


def _without_shared_dates(recordings: list[Recording]) -> list[Recording]:
    """The parts of a video may all have its date, in their metadata or their folder. It holds for the first only."""
    sharing = [one for one in recordings if one.own_start_s and one.may_share_date]
    counts = Counter(one.own_start_s for one in sharing)
    first = {one.own_start_s: one.source for one in reversed(sharing)}
    later = {
        one.name
        for one in sharing
        if counts[one.own_start_s] > 1 and fingerprint(one.source) != fingerprint(first[one.own_start_s])
    }
    return [
        replace(one, own_start_s=None, later_start_s=None, is_part=True) if one.name in later else one
        for one in recordings
    ]


def _by_file_dates(folder: Source, undated: list[Recording], is_all: bool) -> list[Recording]:
    """A recorder closes each file at its end. Copies get dates that are too close together for that."""
    placed = [replace(one, start_s=Path(one.source.address).stat().st_mtime - one.length_s) for one in undated]
    placed.sort(key=lambda one: one.end_s)
    if not is_all or any(_overlaps(after, before.end_s) for before, after in pairwise(placed)):
        other_way = "copy the files with their dates" if is_all else "read this one by itself"
        raise HullprintError(
            f"{undated[0].source.shown} has no time in its path or its metadata, and the files' dates do not tell it",
            f"Say how the paths give times with --time-pattern, or {other_way}."
            " If each begins where the one before it ends, give --start.",
        )
    log.warning("Camera %s: no recording states its time, so each is taken to end at its date", folder.camera.name)
    return placed


def _with_repeated_hours_apart(recordings: list[Recording]) -> list[Recording]:
    """When summer time ends, names repeat. The files that follow each other best are of the first hour."""
    placed = sorted(_placed(recordings), key=lambda one: one.start_s)
    second_hour: set[str] = set()
    in_doubt = [one for one in placed if one.later_start_s]
    for _, one_night in groupby(in_doubt, lambda one: time.gmtime(one.start_s).tm_year):
        left = list(one_night)
        end_s = max((one.end_s for one in placed if one.start_s < left[0].start_s), default=left[0].start_s)
        first_hour = set()
        while following := [one for one in left if not _overlaps(one, end_s)]:
            nearest = following[int(np.argmin([abs(one.start_s - end_s) for one in following]))]
            left.remove(nearest)
            first_hour.add(fingerprint(nearest.source))
            end_s = nearest.end_s
        second_hour |= {one.name for one in left if fingerprint(one.source) not in first_hour}  # not a mere copy
    return [replace(one, own_start_s=one.later_start_s) if one.name in second_hour else one for one in recordings]


def _overlaps(recording: Recording, end_s: float) -> bool:
    """Whether most of it is before that time. Recorders begin a file some seconds before the last one's end."""
    return recording.start_s + recording.length_s / 2 < end_s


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


def given_start(source: Source) -> float | None:
    start = source.camera.start
    return start.replace(tzinfo=start.tzinfo or source.camera.time_zone).timestamp() if start else None


def _time_in_path(source: Source, name: str) -> WrittenTime | None:
    """Within the folder, the day and the time may be spread over its subfolders and the file's name in any way."""
    path = Path(source.address)
    pattern = source.camera.time_pattern
    if (written := time_in_path(path, pattern)) or pattern or ZONEMINDER.fullmatch(path.stem):
        return written
    parts = Path(name).with_suffix("").parts
    joined = time_in_text("_".join(parts))
    return WrittenTime(joined, joined != time_in_text("_".join(parts[:-1]))) if joined else None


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
