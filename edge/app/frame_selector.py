"""Chooses which of a camera's frames are decoded: while vessels keep their course, only its key frames.

The frames between two key frames are held back as packets. If the second key frame shows a new vessel or one that is
off its course, or the packets' sizes suggest that one has passed, the held frames are processed after all, as if none
had been held.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from statistics import fmean, median

import numpy as np

from edge.app.frame_rate import FrameRate
from edge.core.boxes import NO_BOXES
from edge.core.frame import Frame
from edge.core.pictures import Floats
from edge.core.settings import CameraSettings
from edge.detect.change_probe import ChangeProbe
from edge.track.areas import area_boxes, unmasked
from edge.track.course import are_on_course, newcomers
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
        camera: Callable[[], CameraSettings],
        longest_skip_s: float,
    ) -> None:
        """The camera's masks, lines and zones may be changed while it runs."""
        self._rate = rate
        self._tracker = tracker
        self._camera = camera
        self._probe = probe
        self._longest_skip_s = longest_skip_s * KEY_FRAME_JITTER
        self._packet_sizes = PacketSizes()
        self._had_surge = False  # before the latest key frame
        self._held: list[Frame] = []
        self._last_processed_s = -math.inf
        self._last_key_s = -math.inf
        self._key_interval_s = 0.0  # 0 until it is measured, so that frames are held back
        self._skip_s = 0.0  # how long the tracks can do without a frame

    def select(self, item: Frame | StatusChange) -> Iterator[Frame | StatusChange]:
        """Takes each item in order. Each that it yields must be processed before the next is taken."""
        if isinstance(item, StatusChange):
            yield from self._catch_up()
            self._last_processed_s = -math.inf
            yield item
            return
        if item.is_key:
            self._key_interval_s = item.stream_s - self._last_key_s if self._last_key_s > -math.inf else 0
            self._last_key_s = item.stream_s
        deadline_s = self._last_processed_s + self._skip_s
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
        new_boxes = self._new_boxes(key_frame) if any(map(self._rate.is_due, self._held)) else None
        if new_boxes is None:
            self._held.clear()
            yield from self._process(key_frame)
            if not any(track.under_way for track in self._tracker.tracks):
                self._packet_sizes.note_calm()
            return
        self._held.append(key_frame)
        yield from self._catch_up(at_full_rate=len(new_boxes) > 0 or self._had_surge)
        vessels = [track for track in self._tracker.tracks if track.under_way or track.confirmed]
        self._probe.note_false_alarms(newcomers(vessels, new_boxes, key_frame.stream_s))

    def _new_boxes(self, key_frame: Frame) -> Floats | None:
        """None if the held frames are not needed. Otherwise the boxes of any new vessels."""
        now_s = key_frame.stream_s
        groups = dict.fromkeys(one.coded.group for one in self._held if one.coded)  # only whole ones can be compared
        sizes = [kept.packet.size for group in groups for kept in group.packets if not kept.packet.is_keyframe]
        step_s = (now_s - self._last_processed_s) / (len(self._held) + 1)
        # A live camera was unwatched a moment before its first group. And many that start together have no time for it.
        is_recording = key_frame.file is not None
        self._had_surge = bool(sizes) and self._packet_sizes.has_surge(sizes, step_s, is_recording)
        if self._had_surge:
            return NO_BOXES
        if not (probed := self._probe.look_ahead(key_frame, *self._tracker.wanted_and_resting(now_s))):
            return NO_BOXES
        found, changed = (unmasked(one, self._camera()) for one in probed)
        tracks = self._tracker.tracks
        new_boxes = newcomers(tracks, changed.boxes[changed.scores >= self._tracker.start_score], now_s)
        is_as_expected = are_on_course(self._rate.outpaced(tracks, now_s), tracks, found.boxes, now_s)
        return None if is_as_expected and not len(new_boxes) else new_boxes

    def _catch_up(self, at_full_rate: bool = False) -> Iterator[Frame]:
        """At the full rate, a fast vessel is found as early as possible. The packets are decoded either way."""
        while self._held:
            frame = self._held.pop(0)  # or all would keep their pixels until the last is processed
            next_key_s = self._last_key_s + (self._key_interval_s if frame.stream_s > self._last_key_s else 0)
            if self._rate.is_due(frame, at_full_rate, next_key_s) and frame.decode():
                yield from self._process(frame)

    def _process(self, frame: Frame) -> Iterator[Frame]:
        self._rate.take(frame)
        yield frame
        self._last_processed_s = frame.stream_s
        self._skip_s = self._rate.longest_skip_s(self._tracker.tracks, self._longest_skip_s, area_boxes(self._camera()))


class PacketSizes:
    """Notices, without decoding, that something has passed between two key frames: it makes their packets larger.

    In a calm picture it makes a peak. Noise hides that, but is so steady that a rise of a percent stands out.
    A strictly constant bit rate hides both.
    """

    def __init__(self) -> None:
        self._peaks: deque[float] = deque(maxlen=GROUPS_KEPT)
        self._log_means: deque[float] = deque(maxlen=GROUPS_KEPT + 1)
        self._calm_log_means: deque[float] = deque(maxlen=GROUPS_KEPT)

    def note_calm(self) -> None:
        """Nothing was under way in the last group."""
        self._calm_log_means.extend(list(self._log_means)[-1:])

    def has_surge(self, sizes: Sequence[int], step_s: float, at_first: bool = True) -> bool:
        """Takes the packets between two key frames. Until there is a baseline, it returns `at_first`."""
        count = min(max(round(SURGE_WINDOW_S / max(step_s, 1e-3)), 1), len(sizes))
        peak = float(np.convolve(sizes, np.ones(count) / count, "valid").max())
        log_mean = math.log(fmean(sizes))
        is_surge = (peak > SURGE * median(self._peaks) or self._is_rise(log_mean)) if self._peaks else at_first
        self._peaks.append(peak)
        self._log_means.append(log_mean)
        return is_surge

    def _is_rise(self, log_mean: float) -> bool:
        """Coming back to the usual size of calm groups after a dip is none."""
        steps = [abs(after - before) for before, after in pairwise(self._log_means)]
        rise = log_mean - max(self._log_means[-1], median(self._calm_log_means or [-math.inf]))
        return bool(steps) and rise > max(RISE * median(steps), LEAST_RISE)
