"""Chooses how the frames of a video get their times."""

import logging
import math
import time
from typing import cast

import av
from av.container import InputContainer

from edge.video.source import Source
from edge.video.timeline import USUAL_STEP_S, Timeline

log = logging.getLogger(__name__)

LONGEST_LIVE_STEP_S = 10  # a longer jump in a live camera's timestamps means that its clock was set
FASTEST_FPS = 240  # a stream that declares more has a variable rate, and is declaring its time base
DECODING_TIMES_ONLY = ("avi", "asf")  # FFmpeg guesses their presentation times, out of order if there are B-frames
NO_TIMESTAMPS = cast(int, av.format.Flags.no_timestamps.value)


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
    log.warning("%s has no timestamps and no frame rate, so 25 is taken. Give the right one as --fps.", source.shown)
    return 1 / USUAL_STEP_S
