"""Tells sound frames from those that a lost or broken packet has smeared."""

import logging
from collections.abc import Iterator

import av
from av.container import InputContainer

# A decoder makes a picture of a slice with a hole in it, and only FFmpeg's log tells that a packet was lost.
LOSS = "RTP: missed"

av.logging.set_level(av.logging.WARNING)
av.logging.set_skip_repeated(False)
logging.getLogger("libav").setLevel(logging.CRITICAL + 1)  # it quotes addresses, passwords and all


def frames_and_soundness(container: InputContainer, stream: av.VideoStream) -> Iterator[tuple[av.VideoFrame, bool]]:
    """After damage, frames are smeared until the next key frame."""
    smeared = False
    for packet, broken in _packets(container, stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            smeared = True
            continue
        for frame in frames:  # they may come some packets late
            smeared = frame.is_corrupt or broken or (smeared and not frame.key_frame)
            yield frame, not smeared
        smeared |= broken


def _packets(container: InputContainer, stream: av.VideoStream) -> Iterator[tuple[av.Packet, bool]]:
    """Each with whether it, or one since the last key frame, is not whole."""
    packets = container.demux(stream)
    broken = lost_before = container.format.name == "rtsp"  # no one listened while it was being opened
    while True:
        with av.logging.Capture() as said:
            packet = next(packets, None)
        if packet is None:
            return
        # A packet ends where the next begins, so a loss may be in either.
        lost = any(LOSS in message for _, _, message in said)
        broken = lost or lost_before or packet.is_corrupt or (broken and not packet.is_keyframe)
        lost_before = lost
        yield packet, broken
