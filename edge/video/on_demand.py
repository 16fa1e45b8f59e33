"""Passes frames on without decoding them, and decodes one when it is asked for."""

import heapq
import threading
from collections.abc import Iterator
from itertools import chain

import av
from av.container import InputContainer

from edge.core.frame import LARGEST_SIDE_PX
from edge.core.packets import Coded, KeptPacket
from edge.video.nal_units import NAL_CODECS, NalReader
from edge.video.packet_reader import read_packets

PROGRESSIVE = (0, 1)  # FFmpeg's field orders "unknown" and "progressive"


def can_defer(stream: av.VideoStream) -> bool:
    """An interlaced stream may have two packets for each frame."""
    codec = stream.codec_context
    return codec.codec.canonical_name in NAL_CODECS and getattr(codec, "field_order", 0) in PROGRESSIVE


def in_presentation_order(container: InputContainer, stream: av.VideoStream, aspect: float | None) -> Iterator[Coded]:
    """Each frame's packet, once the packets that the decoder needs in order to give that frame out have come."""
    codec = stream.codec_context
    waiting: list[tuple[float, int, Coded]] = []
    stamp_s = 0.0
    for coded in chain(read_packets(container, stream, aspect), [None]):
        if coded is None or coded.packet.is_entry:
            while waiting:
                yield heapq.heappop(waiting)[2]
        if coded and not coded.packet.packet.is_discard:  # an edit list hides some frames of a file that was cut
            if coded.packet.stamp_s is not None:
                stamp_s = coded.packet.stamp_s
            heapq.heappush(waiting, (stamp_s, coded.packet.number, coded))
        while len(waiting) > codec.reorder_depth:
            yield heapq.heappop(waiting)[2]


class OnDemandDecoder:
    """Going forward decodes each packet at most once. Going back starts again at the key frame.

    Any thread may use it.
    """

    def __init__(self, stream: av.VideoStream) -> None:
        self.failures = 0  # in a row
        self._codec = stream.codec_context
        self._units = NalReader(self._codec.codec.canonical_name, self._codec.extradata)
        self._lock = threading.Lock()
        self._first_number = 0  # of the packet at which the decoder last started
        self._next_number: int | None = None  # of the packet that the decoder expects
        self._inside: dict[int | None, KeptPacket] = {}  # packets whose frames have not come out yet
        self._recent: dict[int, av.VideoFrame | None] = {}  # by packet number; None for a damaged frame
        self._is_damaged = False

    def decode(self, coded: Coded, alone: bool = False) -> av.VideoFrame | None:
        """None if the frame is damaged. With `alone`, the frames after this one will probably not be asked for."""
        if _is_leading(coded):
            return None
        with self._lock:
            if coded.packet.number not in self._recent:
                self._decode_until(coded, alone and coded.packet.is_entry)
            frame = self._recent.get(coded.packet.number)
            while len(self._recent) > 1 + self._codec.reorder_depth:  # each is megabytes, for each camera
                del self._recent[next(iter(self._recent))]
            self.failures = 0 if frame else self.failures + 1
            return frame

    def _decode_until(self, coded: Coded, alone: bool) -> None:
        group, wanted = coded
        is_closed = group.is_closed  # read first, so that no packet can be added after the list has been copied
        packets = list(group.packets)
        first = packets[0]
        expected = self._next_number
        is_ahead = expected is not None and (wanted.number in self._inside or first.number < expected <= wanted.number)
        if not is_ahead or self._first_number > first.number:
            self._codec.flush_buffers()
            self._inside.clear()
            self._first_number = first.number
            self._next_number = first.number
            self._is_damaged = not first.packet.is_keyframe
        assert self._next_number is not None
        for packet in packets[self._next_number - first.number :]:
            self._next_number = packet.number + 1
            if _is_earlier(packet, wanted) and self._units.is_disposable(packet.packet):
                continue
            self._inside[packet.number] = packet
            self._feed(packet.packet, coded)
            if wanted.number in self._recent:
                return
            if alone:
                break
        if alone or is_closed:  # a decoder holds some frames back until it is told that no more packets follow
            self._feed(None, coded)
            self._inside.clear()
            self._next_number = None

    def _feed(self, packet: av.Packet | None, wanted: Coded) -> None:
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError:
            self._is_damaged = True
            return
        for frame in frames:
            kept = self._inside.pop(frame.pts, None)
            if not kept or _is_leading(Coded(wanted.group, kept)):
                continue
            # A frame that comes out late may also depend on a packet that follows its own.
            is_broken = kept.is_broken or any(one.is_broken for one in self._inside.values())
            self._is_damaged = frame.is_corrupt or is_broken or (self._is_damaged and not frame.key_frame)
            if kept is wanted.packet or wanted.packet.number in self._recent:
                is_usable = not self._is_damaged and max(frame.width, frame.height) <= LARGEST_SIDE_PX
                self._recent[kept.number] = frame if is_usable else None


def _is_leading(coded: Coded) -> bool:
    """It is shown before its group's key frame, and may depend on the group before."""
    first = coded.group.packets[0]
    return first.is_entry and _is_earlier(coded.packet, first)


def _is_earlier(one: KeptPacket, other: KeptPacket) -> bool:
    return one.stamp_s is not None and other.stamp_s is not None and one.stamp_s < other.stamp_s
