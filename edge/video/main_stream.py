"""The main stream of a camera whose vessels are detected in a smaller one. It is decoded only on demand.

The two streams' times can differ by the delay of an encoder or a connection. That offset is measured from the
pictures: a moving vessel is in the same place in the two frames that belong together.
"""

import math
import threading
from collections import deque

import numpy as np

from edge.core.frame import THUMBNAIL, Frame
from edge.core.pictures import Floats
from edge.video.packet_buffer import PacketBuffer
from edge.video.status import Feed, StatusChange

WIDE_SEARCH_S = 1.5  # to each side
NARROW_SEARCH_S = 0.15
ALIGN_EVERY_S = 5
CLEAR_MINIMUM = 0.8  # of the median difference between the pictures
LONGEST_WAIT_S = 1  # for a live frame that has not come yet
FARTHEST_S = 0.25  # a frame that is farther from the wanted time would show the vessel outside its box
DECODED_KEEP_S = 2  # a stream that cannot be decoded on demand would fill the memory


class MainStream:
    def __init__(self, feed: Feed, is_live: bool, keep_s: float, buffer: PacketBuffer | None) -> None:
        """`buffer` gets its packets, with the small stream's times."""
        self.is_offline = False
        self._feed = feed
        self._is_live = is_live
        self._keep_s = keep_s
        self._buffer = buffer
        self._frames: deque[Frame] = deque()
        self._arrived = threading.Condition()
        self._offset_s = 0.0  # its time minus the small stream's, for the same moment
        self._search_s = WIDE_SEARCH_S
        self._aligned_s = -math.inf

    def receive(self, over: threading.Event) -> None:
        """Take a live stream's packets as they come, until `over` is set."""
        for item in self._feed:
            if over.is_set():
                return
            self._add(item)

    def attach(self, frame: Frame) -> None:
        """Call for each frame of the small stream. A file is read along with it."""
        frame.in_main_stream = self.same_moment
        until_s = frame.stream_s + self._offset_s + WIDE_SEARCH_S
        while not self._is_live and not self._has_reached(until_s) and (item := next(self._feed, None)):
            self._add(item)

    def same_moment(self, small: Frame, moving: Floats) -> Frame | None:
        """The main stream's picture, with the small frame's times. `moving` are boxes to align the two by."""
        if len(moving) and small.stream_s >= self._aligned_s + ALIGN_EVERY_S:
            self._aligned_s = small.stream_s
            self._align(small, moving)
        at_s = small.stream_s + self._offset_s
        for candidate in sorted(self._around(at_s, FARTHEST_S, wait_for_s=at_s), key=lambda f: abs(f.stream_s - at_s)):
            if decoded := _decoded(candidate, small):
                decoded.stream_s = small.stream_s
                decoded.clock_s = small.clock_s
                decoded.seen_at = small.seen_at
                decoded.after_gap = small.after_gap
                decoded.view_shift = small.view_shift
                decoded.is_dim = small.is_dim
                return decoded
        return None

    def _align(self, small: Frame, moving: Floats) -> None:
        at_s = small.stream_s + self._offset_s
        mask = np.zeros(THUMBNAIL[::-1], bool)
        for left, top, right, bottom in (moving * np.tile(THUMBNAIL, 2)).round().astype(int):
            mask[top : bottom + 1, left : right + 1] = True
        wanted = small.thumbnail[mask].astype(np.float32)
        times_s = []
        differences = []
        for candidate in self._around(at_s, self._search_s, wait_for_s=at_s + self._search_s):
            if decoded := _decoded(candidate, small):
                times_s.append(candidate.stream_s)
                differences.append(float(np.std(decoded.thumbnail[mask] - wanted)))  # whatever their brightness
        if len(differences) < 3:
            return
        best = int(np.argmin(differences))
        is_clear = differences[best] < CLEAR_MINIMUM * np.median(differences)
        is_at_edge = best in (0, len(differences) - 1)
        if is_clear:
            self._offset_s = times_s[best] - small.stream_s
        # Without a clear minimum the vessel is too slow for the offset to matter, unless the minimum lies outside.
        if is_at_edge or is_clear:
            self._search_s = WIDE_SEARCH_S if is_at_edge else NARROW_SEARCH_S

    def _around(self, at_s: float, within_s: float, wait_for_s: float) -> list[Frame]:
        with self._arrived:
            if self._is_live and self._frames and self._frames[-1].stream_s > at_s - WIDE_SEARCH_S:
                self._arrived.wait_for(lambda: self._has_reached(wait_for_s), LONGEST_WAIT_S)
            return [frame for frame in self._frames if abs(frame.stream_s - at_s) <= within_s]

    def _has_reached(self, at_s: float) -> bool:
        return bool(self._frames) and self._frames[-1].stream_s >= at_s

    def _add(self, item: Frame | StatusChange) -> None:
        with self._arrived:
            if isinstance(item, StatusChange):
                self.is_offline = item.status == "offline"
                self._search_s = WIDE_SEARCH_S
                return
            self._frames.append(item)
            while self._frames[0].stream_s < item.stream_s - (self._keep_s if item.decoder else DECODED_KEEP_S):
                self._frames.popleft()
            self._arrived.notify_all()
        if self._buffer:
            self._buffer.add(item, item.stream_s - self._offset_s)


def _decoded(frame: Frame, small: Frame) -> Frame | None:
    """A copy, so that the kept frame stays a few packets."""
    copy = frame.copy()
    copy.hide(small.privacy)
    return copy if copy.decode() else None
