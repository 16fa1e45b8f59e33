"""Makes a feed from a source: its frames, and the changes of its status between them."""

import logging
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from edge.core.errors import HullprintError
from edge.core.frame import Frame
from edge.video.frame_clock import LiveClock
from edge.video.reader import read_frames
from edge.video.source import FrozenError, Source

log = logging.getLogger(__name__)

FIRST_RETRY_S = 1
LONGEST_RETRY_S = 30


@dataclass(frozen=True)
class StatusChange:
    """A camera went online or offline, or a recording ended."""

    camera: str
    status: Literal["online", "offline", "ended"]
    clock_s: float = 0
    reason: str | None = field(default=None, compare=False)  # why it is offline, with the remedy


Feed = Iterator[Frame | StatusChange]


def recorded(camera: str, frames: Iterator[Frame]) -> Feed:
    last_s = 0.0
    yield StatusChange(camera, "online")
    for frame in frames:
        last_s = frame.clock_s
        yield frame
    yield StatusChange(camera, "ended", last_s)


def reconnecting(source: Source, clock_s: Callable[[], float], stop: threading.Event, on_demand: bool = False) -> Feed:
    """A live camera's feed. While the camera is down, it tries again with growing pauses."""
    name = source.camera.name
    clock = LiveClock()
    pause_s = FIRST_RETRY_S
    logged_problem = None
    frozen_digest = None
    while not stop.is_set():
        clock.restart()
        problem = f"{source.shown} ended its stream."
        try:
            for number, frame in enumerate(read_frames(source, stop, on_demand, frozen_digest)):
                if number == 0:
                    pause_s = FIRST_RETRY_S
                    logged_problem = None
                    yield StatusChange(name, "online")
                frame.stream_s = clock.advance(frame.stream_s, clock_s())
                if source.needs_pacing:  # otherwise only the last frame of each burst would be processed
                    stop.wait(frame.stream_s - clock_s())
                frame.clock_s = clock_s()
                frame.seen_at = datetime.now(UTC)
                yield frame
        except HullprintError as error:
            problem = str(error)
            frozen_digest = error.digest if isinstance(error, FrozenError) else frozen_digest
        if problem != logged_problem and not stop.is_set():
            log.warning("Camera %s: %s Trying again.", name, problem)
            logged_problem = problem
            yield StatusChange(name, "offline", reason=problem)
        stop.wait(pause_s)
        pause_s = min(2 * pause_s, LONGEST_RETRY_S)
