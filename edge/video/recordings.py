"""A recorder's folder of files, read as one stream with real times. What an earlier run has read is left out."""

import logging
import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from edge.core.command_line import PROGRESS_EVERY_S
from edge.core.errors import HullprintError
from edge.core.events import timestamp
from edge.core.frame import Frame, file_name
from edge.video.reader import read_frames
from edge.video.recording_times import Recording, plan
from edge.video.source import Source, video_files

log = logging.getLogger(__name__)

GAP_S = 2  # a longer pause between two files is reported as a gap
SAME_TIME_S = 0.002


class Span(NamedTuple):
    """A stretch of footage that has been read. `Recording.timeline` says what the seconds count from."""

    timeline: str
    first_s: float
    last_s: float


@dataclass
class _OpenedFile:
    timeline: str
    timeline_start_s: float
    stream_start_s: float
    length_s: float = math.inf  # known once its last frame has been read


class RecordingFolder:
    def __init__(self, source: Source, on_demand: bool = False) -> None:
        """The folder is listed now, so that a bad one fails before any work is done."""
        self._camera = source.camera.name
        self._on_demand = on_demand
        self.recordings = plan(source)
        self.start_s = self.recordings[0].start_s
        self.files_read = 0
        self.files_skipped = 0  # an earlier run has read them, or other files cover their time
        self.files_unreadable = len(video_files(Path(source.address))) - len(self.recordings)
        self.gaps: list[tuple[float, float]] = []  # as Unix times
        self._opened: deque[_OpenedFile] = deque()
        self._logged_s = time.monotonic()

    def frames(self, zero_s: float | None, already_read: Sequence[Span] = ()) -> Iterator[Frame]:
        """`zero_s` is the Unix time at which the cameras' clock reads 0. With None, that is the first frame's time."""
        last_s = -math.inf
        covered_s = self.start_s
        for number, recording in enumerate(self.recordings):
            if recording.start_s > covered_s + GAP_S:
                self.gaps.append((covered_s, recording.start_s))
            is_covered = number > 0 and recording.end_s <= covered_s + SAME_TIME_S
            covered_s = max(covered_s, recording.end_s)
            is_first = True
            for frame in () if is_covered else self._unread_frames(recording, already_read):
                at_s = recording.start_s + frame.stream_s
                if at_s <= last_s + SAME_TIME_S:  # the file before has shown this moment
                    continue
                zero_s = at_s if zero_s is None else zero_s
                frame.stream_s = round(at_s - self.start_s, 6)
                frame.clock_s = round(at_s - zero_s, 6)
                frame.seen_at = datetime.fromtimestamp(at_s, UTC)
                frame.file = file_name(recording.name)
                frame.after_gap = at_s - last_s > GAP_S
                last_s = at_s
                is_first = False
                self._log_progress(number, frame)
                yield frame
            self.files_skipped += is_first
            self.files_read += not is_first

    def spans_until(self, stream_s: float) -> list[Span]:
        """What has been read up to this stream time, apart from the whole files that an earlier call has returned.

        `frames` runs ahead on another thread, so this is asked with the time of the frame that is being decided.
        """
        spans = []
        while self._opened and (file := self._opened[0]).stream_start_s <= stream_s + SAME_TIME_S:
            read_s = min(stream_s - file.stream_start_s, file.length_s)
            spans.append(Span(file.timeline, file.timeline_start_s, file.timeline_start_s + read_s))
            if read_s < file.length_s:
                break
            self._opened.popleft()
        return spans

    def _unread_frames(self, recording: Recording, already_read: Sequence[Span]) -> Iterator[Frame]:
        timeline, start_s = recording.timeline()
        done = [
            (span.first_s - start_s - SAME_TIME_S, span.last_s - start_s + SAME_TIME_S)
            for span in already_read
            if span.timeline == timeline and span.last_s >= start_s and span.first_s <= start_s + recording.length_s
        ]
        if any(first_s <= 0 and recording.length_s <= last_s for first_s, last_s in done):
            return
        opened = _OpenedFile(timeline, start_s, recording.start_s - self.start_s)
        reached_s = None
        try:
            for frame in read_frames(recording.source, on_demand=self._on_demand):
                if reached_s is None:
                    self._opened.append(opened)
                reached_s = frame.stream_s
                if not any(first_s <= reached_s <= last_s for first_s, last_s in done):
                    yield frame
        except HullprintError as error:
            log.warning("Camera %s: %s. It is left for a later run.", self._camera, error.args[0])
        if reached_s is not None:
            # A file that ends well before its stated length is still being copied, and a later run reads the rest.
            is_whole = reached_s > recording.length_s - GAP_S
            opened.length_s = max(reached_s, recording.length_s) if is_whole else reached_s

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
