"""A recorder's folder of files, read as one stream with real times. What an earlier run has read is left out."""

import heapq
import logging
import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate
from typing import NamedTuple

from edge.core.command_line import PROGRESS_EVERY_S
from edge.core.errors import HullprintError
from edge.core.events import timestamp
from edge.core.frame import Frame, file_name
from edge.video.reader import read_frames
from edge.video.recording_times import Recording, files_of, plan
from edge.video.source import Source

log = logging.getLogger(__name__)

GAP_S = 2  # a longer pause between two files is reported as a gap
JUMP_S = 10  # a longer step in a file's timestamps is a gap, which other files may fill
SAME_TIME_S = 0.002
WATCHED = "watched"  # the timeline of Unix times at which the camera was watched in any way, such as live


class Span(NamedTuple):
    """A stretch of footage that has been read. `Recording.timeline` says what the seconds count from."""

    timeline: str
    first_s: float
    last_s: float


@dataclass
class _Stretch:
    """Frames of one file that follow each other without a jump. Its seconds count from the start of the file."""

    recording: Recording
    timeline: str
    timeline_start_s: float
    first_s: float
    reached_s: float
    last_s: float = math.inf  # known once its last frame has been read

    def close(self) -> None:
        """A file that ends well before its stated length may be still being copied, and a later run reads the rest."""
        stated_s = self.recording.length_s
        self.last_s = stated_s if 0 < stated_s - self.reached_s < GAP_S else self.reached_s


class RecordingFolder:
    """Only frames that have been read count as covering a time, since a file can state any length."""

    def __init__(self, source: Source, on_demand: bool = False) -> None:
        """The folder is listed now, so that a bad one fails before any work is done."""
        self._camera = source.camera.name
        self._on_demand = on_demand
        self.recordings = plan(source)
        self.start_s = self.recordings[0].start_s
        self.files_read: set[str] = set()  # those that gave a frame
        self.files_unreadable = len(files_of(source)) - len(self.recordings)
        self._covered: list[tuple[float, float]] = []  # as Unix times
        self._unreported: deque[_Stretch] = deque()
        self._logged_s = time.monotonic()

    @property
    def gaps(self) -> list[tuple[float, float]]:
        """The Unix times for which nothing was recorded."""
        covered = sorted(self._covered)
        ends_s = accumulate((last_s for _, last_s in covered), max)
        return [(end_s, at_s) for end_s, (at_s, _) in zip(ends_s, covered[1:], strict=False) if at_s > end_s + GAP_S]

    def frames(self, zero_s: float | None, already_read: Sequence[Span] = ()) -> Iterator[Frame]:
        """`zero_s` is the Unix time at which the cameras' clock reads 0. With None, that is the first frame's time."""
        last_s = -math.inf
        for number, frame in self._unread_frames(already_read):
            recording = self.recordings[number]
            at_s = recording.start_s + frame.stream_s
            if at_s <= last_s + SAME_TIME_S:  # another file has shown this moment
                continue
            zero_s = at_s if zero_s is None else zero_s
            frame.stream_s = round(at_s - self.start_s, 6)
            frame.clock_s = round(at_s - zero_s, 6)
            frame.seen_at = datetime.fromtimestamp(at_s, UTC)
            frame.file = file_name(recording.name)
            frame.after_gap = at_s - last_s > GAP_S
            last_s = at_s
            self.files_read.add(recording.name)
            self._log_progress(number, frame)
            yield frame

    def spans_until(self, stream_s: float) -> list[Span]:
        """What has been read up to this stream time, apart from the whole stretches that an earlier call has returned.

        `frames` runs ahead on another thread, so this is asked with the time of the frame that is being decided.
        """
        spans = []
        while self._unreported:
            one = self._unreported[0]
            read_s = min(stream_s + self.start_s - one.recording.start_s, one.last_s)
            if read_s < one.first_s - SAME_TIME_S:
                break
            spans.append(Span(one.timeline, one.timeline_start_s + one.first_s, one.timeline_start_s + read_s))
            if read_s < one.last_s:
                break
            self._unreported.popleft()
        return spans

    def _unread_frames(self, already_read: Sequence[Span]) -> Iterator[tuple[int, Frame]]:
        """Each with its file's number. Where a file's timestamps jump, the files that begin in between come first."""
        waiting = [
            (one.start_s, number, self._frames_of(one, already_read)) for number, one in enumerate(self.recordings)
        ]
        while waiting:
            _, number, frames = heapq.heappop(waiting)
            for frame in frames:
                if not isinstance(frame, Frame):
                    heapq.heappush(waiting, (frame, number, frames))
                    break
                yield number, frame

    def _frames_of(self, recording: Recording, already_read: Sequence[Span]) -> Iterator[Frame | float]:
        """The file's unread frames. At a jump, it first gives the Unix time at which the file goes on."""
        timeline, start_s = recording.timeline()
        zeros_s = {timeline: start_s, WATCHED: recording.start_s}
        done = [
            (span.first_s - zero_s - SAME_TIME_S, span.last_s - zero_s + SAME_TIME_S)
            for span in already_read
            if (zero_s := zeros_s.get(span.timeline)) is not None
            and span.last_s >= zero_s
            and span.first_s <= zero_s + recording.length_s
        ]
        if any(first_s <= 0 and recording.length_s <= last_s for first_s, last_s in done):
            self._covered.append((recording.start_s, recording.end_s))
            return
        stretch = None
        for frame in self._readable_frames(recording):
            at_s = frame.stream_s
            if stretch and at_s > stretch.reached_s + JUMP_S:
                self._close(stretch)
                stretch = None
                yield recording.start_s + at_s
            if not stretch:
                stretch = _Stretch(recording, timeline, start_s, at_s if at_s > JUMP_S else 0, at_s)
                self._unreported.append(stretch)
            stretch.reached_s = at_s
            if not any(first_s <= at_s <= last_s for first_s, last_s in done):
                yield frame
        if stretch:
            self._close(stretch)

    def _readable_frames(self, recording: Recording) -> Iterator[Frame]:
        try:
            yield from read_frames(recording.source, on_demand=self._on_demand)
        except HullprintError as error:
            log.warning("Camera %s: %s. It is left for a later run.", self._camera, error.args[0])

    def _close(self, stretch: _Stretch) -> None:
        stretch.close()
        self._covered.append((stretch.recording.start_s + stretch.first_s, stretch.recording.start_s + stretch.last_s))

    def _log_progress(self, number: int, frame: Frame) -> None:
        if time.monotonic() - self._logged_s > PROGRESS_EVERY_S:
            self._logged_s = time.monotonic()
            current = self.recordings[number]
            done_s = sum(one.length_s for one in self.recordings[:number])
            done_s += frame.stream_s + self.start_s - current.start_s
            percent = min(100 * done_s / (sum(one.length_s for one in self.recordings) or 1), 100)
            place = f"file {number + 1} of {len(self.recordings)}"
            log.info("Camera %s: %d%%, %s, at %s", self._camera, percent, place, timestamp(frame.seen_at))


def dated(frames: Iterator[Frame], start_s: float, zero_s: float) -> Iterator[Frame]:
    """The frames of a single file that begins at the Unix time `start_s`. The cameras' clock reads 0 at `zero_s`."""
    for frame in frames:
        frame.seen_at = datetime.fromtimestamp(start_s + frame.stream_s, UTC)
        frame.clock_s += start_s - zero_s
        yield frame
