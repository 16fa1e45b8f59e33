"""Chooses which of a camera's frames are decoded: while nothing moves fast, only its key frames.

The frames between two key frames are held back as packets. If the second key frame shows a new vessel, or the packets'
sizes suggest that one has passed, the held frames are processed after all, as if none had been held.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from edge.app.frame_rate import FrameRate
from edge.core.boxes import NO_BOXES, NOTHING, Detections
from edge.core.frame import Frame
from edge.core.pictures import Floats
from edge.detect.change_probe import ChangeProbe
from edge.track.state import expected_boxes
from edge.track.tracker import Tracker
from edge.video.status import StatusChange

KEY_FRAME_JITTER = 1.1  # a camera that is set to 2 s may take a little longer

SURGE_WINDOW_S = 0.4
SURGE = 1.5  # times the usual peak
RISE = 4  # times the usual change of the mean from one group to the next
LEAST_RISE = 0.005
GROUPS_KEPT = 9


class FrameSelector:
    def __init__(
        self,
        rate: FrameRate,
        tracker: Tracker,
        probe: ChangeProbe,
        unmasked: Callable[[Detections], Detections],
        longest_skip_s: float,
    ) -> None:
        self._rate = rate
        self._tracker = tracker
        self._unmasked = unmasked
        self._probe = probe
        self._longest_skip_s = longest_skip_s * KEY_FRAME_JITTER
        self._packet_sizes = PacketSizes()
        self._had_surge = False  # before the latest key frame
        self._held: list[Frame] = []
        self._last_processed: Frame | None = None
        self._last_key_s = -math.inf
        self._key_interval_s = 0.0  # 0 until it is measured, so that frames are held back
        self._skip_s = 0.0  # how long the tracks can do without a frame
        self._probe_is_current = False  # the probe has seen the last processed frame

    def select(self, item: Frame | StatusChange) -> Iterator[Frame | StatusChange]:
        """Takes each item in order. Each that it yields must be processed before the next is taken."""
        if isinstance(item, StatusChange):
            yield from self._catch_up()
            self._last_processed = None
            yield item
            return
        if item.is_key:
            self._key_interval_s = item.stream_s - self._last_key_s if self._last_key_s > -math.inf else 0
            self._last_key_s = item.stream_s
        deadline_s = self._last_processed.stream_s + self._skip_s if self._last_processed else -math.inf
        can_wait = max(self._last_key_s + self._key_interval_s, item.stream_s) <= deadline_s
        # A key frame is cheap, so it is taken a little early if the next one would come too late.
        is_due = item.is_key and self._rate.is_due(item, at_full_rate=not can_wait)
        if can_wait and not is_due:
            self._held.append(item)
        elif is_due and item.stream_s <= deadline_s and item.decode(alone=self._skip_s >= self._key_interval_s):
            yield from self._take_key_frame(item)
        else:
            self._held.append(item)
            yield from self._catch_up()

    def _take_key_frame(self, key_frame: Frame) -> Iterator[Frame]:
        new_boxes: Floats | None = None
        if any(map(self._rate.is_due, self._held)):
            new_boxes = self._new_boxes(key_frame)
        else:
            self._probe_is_current = False
        if new_boxes is None:
            self._held.clear()
            yield from self._process(key_frame, is_probed=self._probe_is_current)
            return
        self._held.append(key_frame)
        yield from self._catch_up(at_full_rate=len(new_boxes) > 0 or self._had_surge)
        if not any(track.under_way for track in self._tracker.tracks):
            self._probe.note_false_alarms(new_boxes)

    def _new_boxes(self, key_frame: Frame) -> Floats | None:
        """None if the held frames are not needed. Otherwise the boxes of any new vessels."""
        assert self._last_processed
        if not self._probe_is_current:
            self._probe.note(self._last_processed, self._tracked(self._last_processed))
        self._probe_is_current = True
        between = [(one.stream_s, one.coded.packet) for one in self._held if one.coded]
        between = [(time_s, kept) for time_s, kept in between if not kept.packet.is_keyframe]
        self._had_surge = bool(between) and self._packet_sizes.has_surge(
            [time_s for time_s, _ in between], [kept.packet.size for _, kept in between]
        )
        found = self._probe.newcomers(key_frame, self._tracked(key_frame))
        newcomers = self._unmasked(found or NOTHING)
        return newcomers.boxes if len(newcomers) else NO_BOXES if self._had_surge or found is None else None

    def _catch_up(self, at_full_rate: bool = False) -> Iterator[Frame]:
        """At the full rate, a fast vessel is found as early as possible. The packets are decoded either way."""
        held = self._held
        self._held = []
        for frame in held:
            next_key_s = self._last_key_s + (self._key_interval_s if frame.stream_s > self._last_key_s else 0)
            if self._rate.is_due(frame, at_full_rate, next_key_s) and frame.decode():
                yield from self._process(frame, is_probed=False)

    def _process(self, frame: Frame, is_probed: bool) -> Iterator[Frame]:
        self._rate.take(frame)
        yield frame
        self._last_processed = frame
        self._probe_is_current = is_probed
        self._skip_s = self._rate.longest_skip_s(self._tracker.tracks, self._longest_skip_s)

    def _tracked(self, frame: Frame) -> Floats:
        return expected_boxes(self._tracker.tracks, frame.stream_s)


class PacketSizes:
    """Notices, without decoding, that something has passed between two key frames: it makes their packets larger.

    In a calm picture it makes a peak. Noise hides that, but is so steady that a rise of a percent stands out.
    A strictly constant bit rate hides both.
    """

    def __init__(self) -> None:
        self._peaks: deque[float] = deque(maxlen=GROUPS_KEPT)
        self._log_means: deque[float] = deque(maxlen=GROUPS_KEPT + 1)

    def has_surge(self, times_s: Sequence[float], sizes: Sequence[int]) -> bool:
        """Takes the packets between two key frames. It is true until there is a baseline."""
        step_s = (times_s[-1] - times_s[0]) / max(len(times_s) - 1, 1)
        count = min(max(round(SURGE_WINDOW_S / max(step_s, 1e-3)), 1), len(sizes))
        peak = float(np.convolve(sizes, np.ones(count) / count, "valid").max())
        is_surge = not self._peaks or peak > SURGE * float(np.median(self._peaks))
        self._peaks.append(peak)
        self._log_means.append(math.log(np.mean(sizes)))
        steps = np.diff(self._log_means)
        return is_surge or bool(len(steps) > 1 and steps[-1] > max(RISE * np.median(np.abs(steps[:-1])), LEAST_RISE))
