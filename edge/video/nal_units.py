"""Splits an H.264 or H.265 packet into its NAL units, and reads what their headers say."""

from collections.abc import Iterable, Iterator

import av

NAL_CODECS = ("h264", "hevc")
H264_SLICES = range(1, 6)
H264_IDR = 5
H264_INTRA_STARTS = ("1011", "10001000")  # in Exp-Golomb bits: macroblock 0, then slice type 2 or 7
H264_PARAMETER_SETS = (7, 8)
H264_SPS = 7
H265_SLICES = range(32)
H265_NON_REFERENCE = (0, 2, 4)  # within their temporal layer. A higher layer may still refer to them
H265_PARAMETER_SETS = (32, 33, 34)
H265_SPS = 33
HEADER_BYTES = 3
START_CODE = b"\0\0\1"


class NalReader:
    def __init__(self, codec: str, extradata: bytes | None) -> None:
        extradata = extradata or b""
        self._is_h264 = codec == "h264"
        self._parameter_set_types = H264_PARAMETER_SETS if self._is_h264 else H265_PARAMETER_SETS
        # In an MP4 file, each unit follows its length, and the extradata says how many bytes that has.
        at = 4 if self._is_h264 else 21
        is_mp4 = extradata[:1] == b"\x01" and len(extradata) > at
        self._length_bytes = extradata[at] % 4 + 1 if is_mp4 else 0
        self._top_layer = 0  # of H.265's temporal layers, counted from 1. It is 0 if the stream does not say
        if not self._is_h264 and is_mp4:
            self._top_layer = extradata[at] >> 3 & 7
        elif not self._is_h264:
            layers = [(one[2] >> 1 & 7) + 1 for one in self._units(extradata) if self._type(one) == H265_SPS]
            self._top_layer = max(layers, default=0)

    def is_idr(self, packet: av.Packet) -> bool:
        """Whether the first slice of this H.264 packet starts the decoding afresh."""
        types = map(self._type, self._units(bytes(packet)))
        return next((one for one in types if one in H264_SLICES), None) == H264_IDR

    def is_intra(self, packet: av.Packet) -> bool:
        """Whether the first slice of this H.264 packet refers to no other frame."""
        first = next((one for one in self._units(bytes(packet)) if self._type(one) in H264_SLICES), None)
        return first is not None and f"{first[1]:08b}".startswith(H264_INTRA_STARTS)

    def is_disposable(self, packet: av.Packet) -> bool:
        """Whether all other frames can be decoded without this packet."""
        for header in self._units(bytes(packet)):
            unit_type = self._type(header)
            if unit_type in self._parameter_set_types:
                return False
            if self._is_h264 and unit_type in H264_SLICES:
                return header[0] >> 5 == 0  # nal_ref_idc
            if not self._is_h264 and unit_type in H265_SLICES:
                return unit_type in H265_NON_REFERENCE and header[1] & 7 == self._top_layer
        return False

    def parameter_sets(self, packet: av.Packet) -> tuple[bytes, ...]:
        units = self._units(bytes(packet))
        return tuple(bytes(one).rstrip(b"\0") for one in units if self._type(one) in self._parameter_set_types)

    def is_sps(self, unit: bytes) -> bool:
        return self._type(unit) == (H264_SPS if self._is_h264 else H265_SPS)

    def with_start_codes(self, packet: av.Packet) -> bytes:
        return annex_b(self._units(bytes(packet))) if self._length_bytes else bytes(packet)

    def _type(self, unit: bytes | memoryview) -> int:
        return unit[0] & 0x1F if self._is_h264 else unit[0] >> 1 & 0x3F

    def _units(self, data: bytes) -> Iterator[memoryview]:
        at = 0 if self._length_bytes else data.find(START_CODE)
        while 0 <= at < len(data):
            start = at + (self._length_bytes or len(START_CODE))
            at = start + int.from_bytes(data[at:start]) if self._length_bytes else data.find(START_CODE, start)
            if len(unit := memoryview(data)[start : at if at >= 0 else None]) >= HEADER_BYTES:
                yield unit


def annex_b(units: Iterable[bytes | memoryview]) -> bytes:
    """The units, each after a start code."""
    return b"".join(b"\0" + START_CODE + unit for unit in units)
