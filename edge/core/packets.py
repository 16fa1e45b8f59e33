"""A video's packets, as the camera has encoded them."""

import io
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

import av

# Some H.264 has no whole key frames, and renews the picture strip by strip instead. One such refresh should make it
# whole, but FFmpeg spoils the first if that begins where the frames' numbers wrap around.
REFRESHES_NEEDED = 2


@dataclass(frozen=True, eq=False)
class StreamFormat:
    """What a file needs in order to hold a stream's packets. It stays valid after the stream has been closed."""

    codec: str
    template: av.VideoStream
    extradata: bytes | None
    signature: object  # packets can be in one clip if this is equal
    pixel_aspect: Fraction | None  # as the stream states it
    aspect: float | None  # as the camera's settings do
    parameter_sets: tuple[bytes, ...] = ()  # those that the packets last carried. They replace the extradata

    @classmethod
    def of(cls, stream: av.VideoStream, aspect: float | None) -> "StreamFormat":
        codec = stream.codec_context
        # PyAV copies a stream's parameters only from one open container to another. This one is never written.
        template = av.open(io.BytesIO(), "w", "mp4").add_stream_from_template(stream, opaque=True)
        name = codec.codec.canonical_name
        signature = name, codec.width, codec.height, codec.extradata
        return cls(name, template, codec.extradata, signature, stream.sample_aspect_ratio, aspect)


@dataclass(eq=False, slots=True)
class KeptPacket:
    packet: av.Packet  # its `pts` is replaced with `number`, so that a decoded frame names its packet
    number: int  # in decoding order
    stamp_s: float | None  # the camera's own presentation time
    is_broken: bool  # it or a packet that it depends on is incomplete
    is_entry: bool  # decoding can start here
    format: StreamFormat | None  # None if no clip can hold it
    is_refreshing: bool = False  # a gradual refresh has not made the picture whole yet
    stream_s: float | None = None  # that of its frame, once that has been passed on
    is_lead_in: bool = False  # a clip needs it, but does not show it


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
