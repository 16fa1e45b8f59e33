"""A video's packets, as the camera has encoded them."""

import io
from dataclasses import dataclass, field
from typing import NamedTuple

import av


class StreamFormat:
    """What a file needs in order to hold a stream's packets. It stays valid after the stream has been closed."""

    def __init__(self, stream: av.VideoStream) -> None:
        codec = stream.codec_context
        self.codec = codec.codec.canonical_name
        self.signature = self.codec, codec.width, codec.height, codec.extradata
        # PyAV copies a stream's parameters only from one open container to another. This one is never written.
        self.template = av.open(io.BytesIO(), "w", "mp4").add_stream_from_template(stream, opaque=True)


@dataclass(eq=False, slots=True)
class KeptPacket:
    packet: av.Packet  # its `pts` is replaced with `number`, so that a decoded frame names its packet
    number: int  # in decoding order
    stamp_s: float | None  # the camera's own presentation time
    is_broken: bool  # it or a packet that it depends on is incomplete
    is_entry: bool  # decoding can start here
    format: StreamFormat | None  # None if no clip can hold it
    stream_s: float | None = None  # that of its frame, once that has been passed on


@dataclass(eq=False)
class PacketGroup:
    """The packets from one entry point to the next. The reader's thread appends to it while others read it."""

    packets: list[KeptPacket] = field(default_factory=list)
    size: int = 0  # in bytes
    is_closed: bool = False  # the next entry point, or the end of the stream, has come


class Coded(NamedTuple):
    """Where a frame is among the packets."""

    group: PacketGroup
    packet: KeptPacket
