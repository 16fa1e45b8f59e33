"""Gives frames their stream time: from timestamps, from the frame rate, or from when they arrive."""

import math
import time
from collections import deque
from typing import cast

import av
from av.container import InputContainer

from edge.core.errors import HullprintError
from edge.video.source import Source

USUAL_STEP_S = 0.04
SHORTEST_STEP_S = 0.001
MOST_LAG_S = 1.0
MOST_LEAD_S = 2.0  # a server may start with the frames that it has buffered
LAG_WINDOW_S = 2.0

LONGEST_LIVE_STEP_S = 10  # a longer jump in a live camera's timestamps means that its clock was set
FASTEST_FPS = 240  # a stream that declares more has a variable rate, and is declaring its time base
DECODING_TIMES_ONLY = ("avi", "asf")  # FFmpeg guesses their presentation times, out of order if there are B-frames
NO_TIMESTAMPS = cast(int, av.format.Flags.no_timestamps.value)


class UnknownRateError(HullprintError):
    pass


class Timeline:
    """Stream time, from timestamps that may be missing, start anywhere, or jump."""

    def __init__(self, longest_step_s: float, step_s: float = USUAL_STEP_S) -> None:
        """`step_s` is the assumed time between frames, until two timestamps give the real one."""
        self._longest_step_s = longest_step_s
        self._step_s = step_s
        self._stamp: float | None = None
        self._now_s: float | None = None

    def advance(self, stamp: float | None) -> float:
        if stamp is not None and self._stamp is not None and 0 < stamp - self._stamp <= self._longest_step_s:
            self._step_s = stamp - self._stamp
        self._stamp = stamp
        self._now_s = 0.0 if self._now_s is None else self._now_s + self._step_s
        return round(self._now_s, 6)


class LiveClock:
    """Keeps a live camera's time near the time of arrival. Some declare 25 frames a second and deliver 21.

    Timestamps are more regular than arrival times, so they are followed unless they drift away for some time.
    """

    def __init__(self) -> None:
        self._offset_s: float | None = None
        self._last_s = -SHORTEST_STEP_S
        self._delays: deque[tuple[float, float]] = deque()  # each frame's timestamp, and its arrival minus that

    def restart(self) -> None:
        """Call after a reconnection. Stream time then moves on by the length of the interruption."""
        self._offset_s = None
        self._delays.clear()

    def advance(self, stamp_s: float, arrival_s: float) -> float:
        self._delays.append((stamp_s, arrival_s - stamp_s))
        while len(self._delays) > 1 and self._delays[1][0] <= stamp_s - LAG_WINDOW_S:
            self._delays.popleft()
        if self._offset_s is None:
            self._offset_s = max(arrival_s, self._last_s + SHORTEST_STEP_S) - stamp_s
        # A stall delays some frames, which then come at once. Only a delay that all recent frames share is drift.
        if arrival_s - stamp_s - MOST_LAG_S > self._offset_s:
            self._offset_s = max(self._offset_s, min(delay for _, delay in self._delays) - MOST_LAG_S)
        self._offset_s = min(self._offset_s, arrival_s + MOST_LEAD_S - stamp_s)
        self._last_s = max(stamp_s + self._offset_s, self._last_s + SHORTEST_STEP_S)
        return self._last_s


class FrameClock:
    """Gives each of a stream's frames its time, from timestamps, the frame rate or the time of arrival."""

    def __init__(self, source: Source, container: InputContainer, stream: av.VideoStream) -> None:
        rate = counted_rate(source, container, stream)
        self._by_count = bool(rate)
        self._by_arrival = _is_unstamped(container) and not rate
        self._by_decoding_time = container.format.name in DECODING_TIMES_ONLY
        step_s = 1 / rate if rate else USUAL_STEP_S
        self._timeline = Timeline(LONGEST_LIVE_STEP_S if source.live else math.inf, step_s)

    @property
    def follows_packets(self) -> bool:
        """Whether a frame's time is known from its packet, without decoding."""
        return not (self._by_arrival or self._by_count or self._by_decoding_time)

    def time_of(self, shown_s: float | None, decoded_s: float | None = None) -> float:
        """Takes a frame's presentation and decoding timestamps, and returns its stream time."""
        if self._by_arrival:
            return self._timeline.advance(time.monotonic())
        return self._timeline.advance(None if self._by_count else decoded_s if self._by_decoding_time else shown_s)


def counted_rate(source: Source, container: InputContainer, stream: av.VideoStream) -> float | None:
    """The frame rate of a file whose frames are timed by counting them. None if they are not."""
    is_counted = source.kind in ("recording", "loop") and (_is_unstamped(container) or source.camera.fps)
    return _frame_rate(source, stream) if is_counted else None


def _is_unstamped(container: InputContainer) -> bool:
    """For these formats, FFmpeg invents timestamps at 25 frames a second."""
    return bool(container.format.flags & NO_TIMESTAMPS) or container.format.name == "jpeg_pipe"


def _frame_rate(source: Source, stream: av.VideoStream) -> float:
    if source.camera.fps:
        return source.camera.fps
    if (declared := stream.codec_context.framerate) and declared <= FASTEST_FPS:
        return float(declared)
    raise UnknownRateError(f"{source.shown} has no timestamps and no frame rate", "Give its frames a second as --fps.")
