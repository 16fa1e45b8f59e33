"""Reads what the headers of an H.264 or H.265 packet's NAL units say about its frame."""

from collections.abc import Iterator

import av

H264_SLICES = range(1, 6)
H264_IDR = 5
H264_PARAMETER_SETS = (7, 8)
H265_SLICES = range(32)
H265_NON_REFERENCE = (0, 2, 4)  # within their temporal layer. A higher layer may still refer to them
H265_PARAMETER_SETS = (32, 33, 34)
H265_SPS = 33
HEADER_BYTES = 3


class NalReader:
    def __init__(self, codec: str, extradata: bytes | None) -> None:
        extradata = extradata or b""
        self._is_h264 = codec == "h264"
        # In an MP4 file, each unit follows its length, and the extradata says how many bytes that has.
        at = 4 if self._is_h264 else 21
        is_mp4 = extradata[:1] == b"\x01" and len(extradata) > at
        self._length_bytes = extradata[at] % 4 + 1 if is_mp4 else 0
        self._top_layer = 0  # of H.265's temporal layers, counted from 1. It is 0 if the stream does not say
        if not self._is_h264 and is_mp4:
            self._top_layer = extradata[at] >> 3 & 7
        elif not self._is_h264:
            layers = [(one[2] >> 1 & 7) + 1 for one in self._headers(extradata) if self._type(one) == H265_SPS]
            self._top_layer = max(layers, default=0)

    def is_idr(self, packet: av.Packet) -> bool:
        """Whether the first slice of this H.264 packet starts the decoding afresh."""
        types = map(self._type, self._headers(bytes(packet)))
        return next((one for one in types if one in H264_SLICES), None) == H264_IDR

    def is_disposable(self, packet: av.Packet) -> bool:
        """Whether all other frames can be decoded without this packet."""
        for header in self._headers(bytes(packet)):
            unit_type = self._type(header)
            if unit_type in (H264_PARAMETER_SETS if self._is_h264 else H265_PARAMETER_SETS):
                return False
            if self._is_h264 and unit_type in H264_SLICES:
                return header[0] >> 5 == 0  # nal_ref_idc
            if not self._is_h264 and unit_type in H265_SLICES:
                return unit_type in H265_NON_REFERENCE and header[1] & 7 == self._top_layer
        return False

    def _type(self, header: bytes) -> int:
        return header[0] & 0x1F if self._is_h264 else header[0] >> 1 & 0x3F

    def _headers(self, data: bytes) -> Iterator[bytes]:
        """The first bytes of each unit."""
        at = 0
        while True:
            if self._length_bytes:
                start = at + self._length_bytes
                at = start + int.from_bytes(data[at:start])
            else:
                start = data.find(b"\0\0\1", at) + 3
                at = start
            if start < (self._length_bytes or 3) or start + HEADER_BYTES > len(data):
                return
            yield data[start : start + HEADER_BYTES]
