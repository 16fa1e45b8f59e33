"""Writes a camera's packets into an MP4 file, without encoding them again unless a part must be hidden."""

import io
from collections.abc import Sequence
from fractions import Fraction
from itertools import chain, pairwise

import av

from edge.core.frame import Frame
from edge.core.packets import KeptPacket, StreamFormat
from edge.core.privacy import Areas
from edge.video.nal_units import NalReader, annex_b

TICKS_PER_S = 90_000


def as_mp4(packets: Sequence[KeptPacket]) -> bytes:
    """`packets` are in decoding order, and start with a key frame. An edit list hides those of the lead-in."""
    stream_format = packets[0].format
    assert stream_format
    contents = list(map(_content, packets))
    zero = round(shown_span(packets)[0] * TICKS_PER_S)
    shown = _presentation_times(packets)
    # Each packet must be decoded before it is shown, and after the packet before it.
    in_order = sorted(shown)
    delay = max(slot - own for slot, own in zip(in_order, shown, strict=True))
    steps = [after - before for before, after in pairwise(in_order)] or [TICKS_PER_S // 25]
    content = io.BytesIO()
    with av.open(content, "w", "mp4") as clip:
        stream = clip.add_stream_from_template(stream_format.template, opaque=True)
        stream.time_base = Fraction(1, TICKS_PER_S)
        _describe(stream, stream_format, contents[0])
        if stream_format.codec == "hevc":
            stream.codec_context.codec_tag = "hev1" if _changes_parameter_sets(packets) else "hvc1"
        for kept, data, pts, slot, step in zip(packets, contents, shown, in_order, [*steps, steps[-1]], strict=False):
            packet = av.Packet(data)
            packet.stream = stream
            packet.time_base = Fraction(1, TICKS_PER_S)
            packet.pts = pts - zero
            packet.dts = slot - delay - zero
            packet.duration = step
            packet.is_keyframe = kept.is_entry or kept is packets[0]  # a player must not start at a gradual refresh
            clip.mux(packet)
    return content.getvalue()


def without_areas(clip: bytes, areas: Areas, aspect: float) -> bytes:
    """The clip with these areas blacked out, upright and as H.264. It holds none of the camera's own packets."""
    content = io.BytesIO()
    with av.open(io.BytesIO(clip), "r") as original, av.open(content, "w", "mp4") as hidden:
        source = original.streams.video[0]
        source.codec_context.thread_count = 1
        stream = hidden.add_stream("libx264", 25, {"preset": "superfast", "crf": "25", "bf": "0", "threads": "1"})
        stream.time_base = stream.codec_context.time_base = Fraction(1, TICKS_PER_S)
        for number, decoded in enumerate(original.decode(source)):
            picture = Frame("", 0, 0, decoded, true_aspect=aspect, privacy=areas).picture
            if number == 0:
                stream.height, stream.width = (side - side % 2 for side in picture.shape[:2])  # as H.264 needs
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.time_base = stream.time_base
            frame.pts = round(decoded.time * TICKS_PER_S)
            hidden.mux(stream.encode(frame))
        hidden.mux(stream.encode())
    return content.getvalue()


def shown_span(packets: Sequence[KeptPacket]) -> tuple[float, float]:
    """The stream times of the clip's first and last frame."""
    times = [packet.stream_s for packet in packets if packet.stream_s is not None and not packet.is_lead_in]
    return min(times), max(times)


def _content(kept: KeptPacket) -> bytes:
    """A copy, because a decoder may be reading the original. It is framed as the clip's extradata is."""
    if kept.format and kept.format.parameter_sets:
        return NalReader(kept.format.codec, kept.format.extradata).with_start_codes(kept.packet)
    return bytes(kept.packet)


def _describe(stream: av.VideoStream, stream_format: StreamFormat, key_frame: bytes) -> None:
    """The template is as old as the connection, so the picture's size is taken from decoding the key frame."""
    codec = stream.codec_context
    if stream_format.parameter_sets:
        codec.extradata = annex_b(stream_format.parameter_sets)
    frames = [*codec.decode(av.Packet(key_frame)), *codec.decode(None)]
    pixel_aspect = stream_format.pixel_aspect
    if aspect := stream_format.aspect:
        is_turned = any(round(frame.rotation / 90) % 2 for frame in frames)
        pixel_aspect = Fraction((1 / aspect if is_turned else aspect) * codec.height / codec.width)
    if pixel_aspect:
        codec.sample_aspect_ratio = pixel_aspect.limit_denominator(1000)


def _changes_parameter_sets(packets: Sequence[KeptPacket]) -> bool:
    """`hvc1`, the only kind of H.265 that Safari plays, has room for one set of them."""
    carried = (NalReader("hevc", one.format.extradata).parameter_sets(one.packet) for one in packets if one.format)
    return not set(chain(*carried)) <= set(packets[0].format.parameter_sets if packets[0].format else ())


def _presentation_times(packets: Sequence[KeptPacket]) -> list[int]:
    """In ticks, all different.

    A packet whose frame was not passed on, as where two recordings overlap, is needed by those after it. It is
    shown for a single tick.
    """
    times: list[int] = []
    taken: set[int] = set()
    latest = round(min(one.stream_s for one in packets if one.stream_s is not None) * TICKS_PER_S) - len(packets)
    for packet in packets:
        ticks = latest + 1 if packet.stream_s is None else round(packet.stream_s * TICKS_PER_S)
        while ticks in taken:
            ticks += 1
        taken.add(ticks)
        times.append(ticks)
        latest = max(latest, ticks)
    return times
