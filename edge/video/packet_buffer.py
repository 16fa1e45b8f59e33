"""A camera's recent packets, for cutting clips."""

import threading
from collections import deque
from dataclasses import dataclass, field

from edge.core.frame import Frame
from edge.core.packets import KeptPacket

MOST_BYTES = 64 << 20
LONGEST_STEP_S = 1  # a longer time between two frames is a gap, which does not make the packets before it older


@dataclass
class _GroupOfPictures:
    """The packets from one key frame to the next."""

    played_s: float  # the seconds of footage that came before it
    packets: list[KeptPacket] = field(default_factory=list)
    size: int = 0


class PacketBuffer:
    """It keeps whole groups, so that what it returns can be decoded. Any thread may use it."""

    def __init__(self, keep_s: float) -> None:
        self._keep_s = keep_s
        self._groups: deque[_GroupOfPictures] = deque()
        self._size = 0
        self._played_s = 0.0
        self._last_s: float | None = None
        self._newest: KeptPacket | None = None
        self._lock = threading.Lock()

    def add(self, frame: Frame, stream_s: float) -> None:
        """Keep the packets that this frame needs. Call it for each frame, in order, with its final time."""
        if not (frame.coded and frame.coded.packet.format):
            return
        group, own = frame.coded
        own.stream_s = stream_s
        with self._lock:
            self._played_s += min(stream_s - (self._last_s or stream_s), LONGEST_STEP_S)
            self._last_s = stream_s
            newest = self._newest
            # A looped file starts its numbers again, but with a new format object.
            next_number = newest.number + 1 if newest and newest.format is own.format else 0
            first_number = group.packets[0].number
            for packet in group.packets[max(next_number - first_number, 0) : own.number - first_number + 1]:
                self._append(packet)
            self._trim()

    def around(self, at_s: float, before_s: float, after_s: float) -> list[KeptPacket]:
        """The packets of this span in decoding order, from the key frame before it. Empty if `at_s` is not kept."""
        with self._lock:
            groups = [list(one.packets) for one in self._groups]
        timed = [(one, times) for one in groups if (times := [p.stream_s for p in one if p.stream_s is not None])]
        middle = next((one for one, times in timed if min(times) <= at_s <= max(times)), None)
        if not middle:
            return []
        signature = middle[0].format and middle[0].format.signature
        packets = [
            packet
            for group, times in timed
            if max(times) >= at_s - before_s and min(times) <= at_s + after_s
            for packet in group
            if packet.format and packet.format.signature == signature  # the camera's settings may have been changed
        ]
        while (last_s := packets[-1].stream_s) is None or last_s > at_s + after_s:
            packets.pop()
        return packets

    def _append(self, packet: KeptPacket) -> None:
        self._newest = packet
        if packet.packet.is_keyframe:
            self._groups.append(_GroupOfPictures(self._played_s))
        if self._groups:
            self._groups[-1].packets.append(packet)
            self._groups[-1].size += packet.packet.size
            self._size += packet.packet.size

    def _trim(self) -> None:
        groups = self._groups
        while self._size > MOST_BYTES or (len(groups) > 1 and groups[1].played_s < self._played_s - self._keep_s):
            self._size -= groups.popleft().size
