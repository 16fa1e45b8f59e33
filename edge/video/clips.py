"""Writes a camera's packets into an MP4 file, without encoding them again."""

import io
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

import av

from edge.core.packets import KeptPacket

TICKS_PER_S = 90_000


def as_mp4(packets: Sequence[KeptPacket]) -> bytes:
    """`packets` are in decoding order, and start with a key frame."""
    stream_format = packets[0].format
    assert stream_format
    shown = _presentation_times(packets)
    # Each packet must be decoded before it is shown, and after the packet before it.
    in_order = sorted(shown)
    delay = max(slot - own for slot, own in zip(in_order, shown, strict=True))
    steps = [after - before for before, after in pairwise(in_order)] or [TICKS_PER_S // 25]
    content = io.BytesIO()
    with av.open(content, "w", "mp4") as clip:
        stream = clip.add_stream_from_template(stream_format.template, opaque=True)
        stream.time_base = Fraction(1, TICKS_PER_S)
        if stream_format.codec == "hevc":
            stream.codec_context.codec_tag = "hvc1"  # Safari plays no other
        for kept, pts, slot, step in zip(packets, shown, in_order, [*steps, steps[-1]], strict=False):
            packet = av.Packet(bytes(kept.packet))  # a copy, because a decoder may be reading the original
            packet.stream = stream
            packet.time_base = Fraction(1, TICKS_PER_S)
            packet.pts = pts - in_order[0]
            packet.dts = slot - delay - in_order[0]
            packet.duration = step
            packet.is_keyframe = kept.packet.is_keyframe
            clip.mux(packet)
    return content.getvalue()


def shown_span(packets: Sequence[KeptPacket]) -> tuple[float, float]:
    """The stream times of the clip's first and last frame."""
    times = [packet.stream_s for packet in packets if packet.stream_s is not None]
    return min(times), max(times)


def _presentation_times(packets: Sequence[KeptPacket]) -> list[int]:
    """In ticks, all different.

    A packet whose frame was not passed on, as where two recordings overlap, is needed by those after it. It is
    shown for a single tick.
    """
    times: list[int] = []
    taken: set[int] = set()
    latest = round(shown_span(packets)[0] * TICKS_PER_S) - len(packets)
    for packet in packets:
        ticks = latest + 1 if packet.stream_s is None else round(packet.stream_s * TICKS_PER_S)
        while ticks in taken:
            ticks += 1
        taken.add(ticks)
        times.append(ticks)
        latest = max(latest, ticks)
    return times
