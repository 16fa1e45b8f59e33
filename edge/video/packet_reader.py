"""Reads a stream's packets, with or without decoding them, and marks what a lost or broken packet has damaged."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, cast

import av
from av.container import InputContainer

from edge.core.packets import REFRESHES_NEEDED, Coded, KeptPacket, PacketGroup, StreamFormat
from edge.video.nal_units import NAL_CODECS, NalReader

# A decoder still makes a picture when a packet is lost. Only this message in FFmpeg's log reveals the loss.
LOSS_MESSAGE = "RTP: missed"
NO_BUFFER = cast(int, av.container.Flags.no_buffer.value)
CLIP_CODECS = ("h264", "hevc", "av1", "vp9", "mpeg4", "mjpeg")  # those of cameras that MP4 can hold
# A group that outgrows either limit goes on with its later half, so that rare key frames cannot fill the memory.
MOST_GROUP_PACKETS = 1500
MOST_GROUP_BYTES = 48 << 20

av.logging.set_level(av.logging.WARNING)
av.logging.set_skip_repeated(False)
logging.getLogger("libav").setLevel(logging.CRITICAL + 1)  # its messages quote URLs with their passwords

MOST_DELAY = 64  # packets between a frame's own and the one at which the decoder gives it out


def read_packets(container: InputContainer, stream: av.VideoStream, aspect: float | None = None) -> Iterator[Coded]:
    """In decoding order. `aspect` is the camera's setting, for clips."""
    codec = stream.codec_context
    name = codec.codec.canonical_name
    stream_format = StreamFormat.of(stream, aspect) if name in CLIP_CODECS else None
    units = NalReader(name, codec.extradata)
    groups = _Groups()
    needs_entry = True
    refreshes_left = 0
    try:
        for number, (packet, is_broken) in enumerate(_checked_packets(container, stream)):
            # H.264 also marks the start of a gradual refresh as a key frame, though it gives no whole picture.
            is_entry = packet.is_keyframe and (needs_entry or name != "h264" or units.is_idr(packet))
            needs_entry = is_broken or (needs_entry and not is_entry)
            if packet.is_keyframe:
                is_gradual = name == "h264" and not units.is_intra(packet)
                refreshes_left = is_gradual * (REFRESHES_NEEDED if is_entry else max(refreshes_left - 1, 0))
            stamp_s = None if packet.pts is None or not packet.time_base else float(packet.pts * packet.time_base)
            packet.pts = number
            if packet.is_keyframe and stream_format and name in NAL_CODECS:
                stream_format = _with_parameter_sets(stream_format, units, packet)
            kept = KeptPacket(packet, number, stamp_s, is_broken, is_entry, stream_format, refreshes_left > 0)
            yield Coded(groups.add(kept), kept)
    finally:
        groups.close()


class _Groups:
    """Sorts packets into groups. Without entry points the groups overlap, so that each is of a bounded size."""

    def __init__(self) -> None:
        self._open = [PacketGroup()]  # the one before the newest needs further packets too, if frames are reordered

    def add(self, kept: KeptPacket) -> PacketGroup:
        newest = self._open[-1]
        if kept.is_entry:
            self.close()
            self._open = [PacketGroup()]
        elif kept.packet.is_keyframe:
            refreshes = [number for number, one in enumerate(newest.packets) if one.packet.is_keyframe]
            self._go_on_from(min(refreshes[-REFRESHES_NEEDED:], default=0))
        elif len(newest.packets) >= MOST_GROUP_PACKETS or newest.size >= MOST_GROUP_BYTES:
            self._go_on_from(len(newest.packets) // 2)
        for group in self._open:
            group.packets.append(kept)
            group.size += kept.packet.size
        return self._open[-1]

    def close(self) -> None:
        for group in self._open:
            group.is_closed = True

    def _go_on_from(self, first: int) -> None:
        packets = self._open[-1].packets[first:]
        self._open = [self._open[-1], PacketGroup(packets, sum(one.packet.size for one in packets))]


def _with_parameter_sets(stream_format: StreamFormat, units: NalReader, key_frame: av.Packet) -> StreamFormat:
    """A camera sends new ones when its settings change, and some send none before their first key frame."""
    carried = units.parameter_sets(key_frame)
    if not (signature := tuple(filter(units.is_sps, carried))) or carried == stream_format.parameter_sets:
        return stream_format
    return replace(stream_format, signature=signature, parameter_sets=carried)


def _checked_packets(container: InputContainer, stream: av.VideoStream) -> Iterator[tuple[av.Packet, bool]]:
    """Each packet, and whether it or any packet since the last key frame is broken."""
    packets = container.demux(stream)
    broken = container.format.name == "rtsp"  # it may begin between two key frames
    lost_before = bool(container.flags & NO_BUFFER)  # packets were lost while it was being opened
    while True:
        with av.logging.Capture() as messages:
            packet = next(packets, None)
        if packet is None:
            return
        # A loss between two packets may belong to either, so both count as broken.
        lost = any(LOSS_MESSAGE in message for _, _, message in messages)
        broken = lost or lost_before or packet.is_corrupt or (broken and not packet.is_keyframe)
        lost_before = lost
        if packet.size:
            yield packet, broken


class DecodedFrame(NamedTuple):
    pixels: av.VideoFrame
    coded: Coded | None
    is_intact: bool


def checked_frames(
    container: InputContainer, stream: av.VideoStream, aspect: float | None = None
) -> Iterator[DecodedFrame]:
    """After any damage, no frame is intact until the next key frame."""
    codec = stream.codec_context
    fed: dict[int | None, Coded] = {}
    damaged = False
    broken = False
    for coded in chain(read_packets(container, stream, aspect), [None]):  # None asks for the frames that are held back
        if coded and damaged and coded.packet.packet.is_keyframe and codec.codec.canonical_name == "h264":
            # The decoder calls no frame of a gradual refresh a key frame. Once emptied, it waits for a whole picture.
            codec.flush_buffers()
            damaged = False
        if coded:
            broken = coded.packet.is_broken
            fed[coded.packet.number] = coded
            fed.pop(coded.packet.number - MOST_DELAY, None)
        try:
            frames = codec.decode(coded and coded.packet.packet)
        except av.InvalidDataError:
            damaged = True
            continue
        for frame in frames:
            damaged = frame.is_corrupt or broken or (damaged and not frame.key_frame)
            own = fed.pop(frame.pts, None)
            yield DecodedFrame(frame, own, not (damaged or (own and own.packet.is_refreshing)))
        damaged |= broken
