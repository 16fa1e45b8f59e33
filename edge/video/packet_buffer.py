"""A camera's recent packets, for cutting clips."""

import threading
from collections import deque
from dataclasses import dataclass, field, replace

from edge.core.frame import Frame
from edge.core.packets import REFRESHES_NEEDED, KeptPacket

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
            next_number = newest.number + 1 if newest and _is_one_reading(newest, own) else 0
            first_number = group.packets[0].number
            for packet in group.packets[max(next_number - first_number, 0) : own.number - first_number + 1]:
                self._append(packet)
            self._trim()

    def around(self, at_s: float, before_s: float, after_s: float) -> list[KeptPacket]:
        """The packets of this span in decoding order, from the key frame before it. Empty if `at_s` is not kept."""
        with self._lock:
            groups = [list(one.packets) for one in self._groups]
        times = [[packet.stream_s for packet in one if packet.stream_s is not None] for one in groups]
        spans = {number: (min(some), max(some)) for number, some in enumerate(times) if some}
        # A main stream's frames have their own times, so `at_s` may fall just after a group's last one.
        near = [number for number, (begin_s, end_s) in spans.items() if begin_s <= at_s <= end_s + LONGEST_STEP_S]
        if not near:
            return []
        middle = groups[near[-1]]
        first_s, last_s = min(at_s - before_s, spans[near[-1]][1]), at_s + after_s
        wanted = [number for number, (begin_s, end_s) in spans.items() if end_s >= first_s and begin_s <= last_s]
        first = wanted[0]
        while first > max(wanted[0] - REFRESHES_NEEDED, 0) and not groups[first][0].is_entry:
            first -= 1
        packets = [
            replace(packet, is_lead_in=packet.stream_s is not None and packet.stream_s < first_s)
            for group in groups[first : wanted[-1] + 1]
            for packet in group
            if _signature(packet) == _signature(middle[0])  # the camera's settings may have been changed
        ]
        while (shown_s := packets[-1].stream_s) is None or shown_s > last_s:
            packets.pop()
        return packets

    def release_before(self, stream_s: float) -> None:
        """No clip will begin before this time."""
        with self._lock:
            firsts = enumerate(one.packets[0] for one in self._groups)
            starts = [place for place, one in firsts if one.is_entry and one.stream_s and one.stream_s <= stream_s]
            for _ in range(max(starts, default=0)):
                self._size -= self._groups.popleft().size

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


def _is_one_reading(one: KeptPacket, other: KeptPacket) -> bool:
    """Another file, connection or lap of a loop starts its numbers again."""
    return bool(one.format and other.format and one.format.template is other.format.template)


def _signature(packet: KeptPacket) -> object:
    return packet.format and packet.format.signature
