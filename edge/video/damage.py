"""Decodes every frame of a stream, and marks those that a lost or broken packet has damaged."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import av
from av.container import InputContainer

from edge.core.packets import Coded
from edge.video.packet_reader import read_packets

MOST_DELAY = 64  # packets between a frame's own and the one at which the decoder gives it out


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
