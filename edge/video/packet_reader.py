"""Reads a stream's packets, with or without decoding them, and marks what a lost or broken packet has damaged."""

import logging
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import av
from av.container import InputContainer

from edge.core.packets import Coded, KeptPacket, PacketGroup, StreamFormat
from edge.video.nal_units import NalReader

# A decoder still makes a picture when a packet is lost. Only this message in FFmpeg's log reveals the loss.
LOSS_MESSAGE = "RTP: missed"
CLIP_CODECS = ("h264", "hevc", "av1", "vp9", "mpeg4", "mjpeg")  # those of cameras that MP4 can hold
# A group that outgrows either limit goes on with its later half, so that rare key frames cannot fill the memory.
MOST_GROUP_PACKETS = 1500
MOST_GROUP_BYTES = 48 << 20

av.logging.set_level(av.logging.WARNING)
av.logging.set_skip_repeated(False)
logging.getLogger("libav").setLevel(logging.CRITICAL + 1)  # its messages quote URLs with their passwords

MOST_DELAY = 64  # packets between a frame's own and the one at which the decoder gives it out


def read_packets(container: InputContainer, stream: av.VideoStream) -> Iterator[Coded]:
    """In decoding order."""
    codec = stream.codec_context
    name = codec.codec.canonical_name
    stream_format = StreamFormat(stream) if name in CLIP_CODECS else None
    units = NalReader(name, codec.extradata)
    group = PacketGroup()
    needs_entry = True
    try:
        for number, (packet, is_broken) in enumerate(_checked_packets(container, stream)):
            # H.264 also marks the start of a gradual refresh as a key frame, though it gives no whole picture.
            is_entry = packet.is_keyframe and (needs_entry or name != "h264" or units.is_idr(packet))
            needs_entry = is_broken or (needs_entry and not is_entry)
            stamp_s = None if packet.pts is None or not packet.time_base else float(packet.pts * packet.time_base)
            packet.pts = number
            if is_entry:
                group.is_closed = True
                group = PacketGroup()
            elif len(group.packets) >= MOST_GROUP_PACKETS or group.size >= MOST_GROUP_BYTES:
                later_half = group.packets[len(group.packets) // 2 :]
                group = PacketGroup(later_half, sum(one.packet.size for one in later_half))
            group.packets.append(KeptPacket(packet, number, stamp_s, is_broken, is_entry, stream_format))
            group.size += packet.size
            yield Coded(group, group.packets[-1])
    finally:
        group.is_closed = True


def _checked_packets(container: InputContainer, stream: av.VideoStream) -> Iterator[tuple[av.Packet, bool]]:
    """Each packet, and whether it or any packet since the last key frame is broken."""
    packets = container.demux(stream)
    lost_before = container.format.name == "rtsp"  # a loss while the stream was being opened would not be noticed
    broken = lost_before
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


def checked_frames(container: InputContainer, stream: av.VideoStream) -> Iterator[DecodedFrame]:
    """After any damage, no frame is intact until the next key frame."""
    codec = stream.codec_context
    fed: dict[int | None, Coded] = {}
    damaged = False
    broken = False
    for coded in chain(read_packets(container, stream), [None]):  # None asks for the frames that are held back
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
            yield DecodedFrame(frame, fed.pop(frame.pts, None), not damaged)
        damaged |= broken
