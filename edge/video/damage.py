"""Decodes frames, and marks those that a lost or broken packet has damaged."""

import logging
from collections.abc import Iterator

import av
from av.container import InputContainer

# A decoder still makes a picture when a packet is lost. Only this message in FFmpeg's log reveals the loss.
LOSS_MESSAGE = "RTP: missed"

av.logging.set_level(av.logging.WARNING)
av.logging.set_skip_repeated(False)
logging.getLogger("libav").setLevel(logging.CRITICAL + 1)  # its messages quote URLs with their passwords


def checked_frames(container: InputContainer, stream: av.VideoStream) -> Iterator[tuple[av.VideoFrame, bool]]:
    """Each frame, and whether it is intact. After any damage, no frame is intact until the next key frame."""
    damaged = False
    for packet, broken in _packets(container, stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            damaged = True
            continue
        for frame in frames:  # they may come some packets late
            damaged = frame.is_corrupt or broken or (damaged and not frame.key_frame)
            yield frame, not damaged
        damaged |= broken


def _packets(container: InputContainer, stream: av.VideoStream) -> Iterator[tuple[av.Packet, bool]]:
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
        yield packet, broken
