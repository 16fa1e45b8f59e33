"""RTSP cameras that send stored H.264 packets in a loop, all from one thread.

The RTP packets are made once, and a frame is one system call. So the cameras leave the cores to the daemon.
"""

import base64
import heapq
import socket
import struct
import threading
import time
from dataclasses import dataclass
from functools import cache

import av
import numpy as np
from av.bitstream import BitStreamFilterContext

PAYLOAD_BYTES = 1400  # as on Ethernet
PAYLOAD_TYPE = 96
TICKS_PER_S = 90_000
SPS, PPS, FRAGMENT = 7, 8, 28  # types of units


@dataclass(frozen=True)
class _RtpFrame:
    content: np.ndarray  # its packets, as they are interleaved on RTSP's connection
    starts: np.ndarray  # [packets, 1]

    def stamped(self, first_number, ticks):
        content = self.content.copy()
        numbers = (first_number + np.arange(len(self.starts))).astype(">u2")
        content[self.starts + np.arange(6, 8)] = numbers.view(np.uint8).reshape(-1, 2)
        content[self.starts + np.arange(8, 12)] = list((ticks % 2**32).to_bytes(4))
        return content


class StoredCameras:
    """A context manager. Camera `name` is `offsets_s[name]` into the pieces at the Unix time `began_at`."""

    def __init__(self, server, pieces, fps, offsets_s):
        self.latest_s = 0.0  # the most that a frame was sent too late
        self._server = server
        self._fps = fps
        self._offsets_s = offsets_s
        self._frames = [frame for piece in pieces for frame in _rtp_frames(piece)]
        self._parameter_sets = [unit for unit in _units(pieces[0])[0] if unit[0] & 0x1F in (SPS, PPS)]
        self._off = threading.Event()
        self._thread = threading.Thread(target=self._play, daemon=True)

    def __enter__(self):
        self._connections = {name: self._announce(name) for name in self._offsets_s}
        self.began_at = time.time()
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._off.set()
        self._thread.join()
        for connection in self._connections.values():
            connection.close()

    def _announce(self, name):
        url = self._server.camera(name)["source"]
        sets = ",".join(base64.b64encode(unit).decode() for unit in self._parameter_sets)
        description = (
            f"v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns={name}\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\n"
            f"m=video 0 RTP/AVP {PAYLOAD_TYPE}\r\na=rtpmap:{PAYLOAD_TYPE} H264/{TICKS_PER_S}\r\n"
            f"a=fmtp:{PAYLOAD_TYPE} packetization-mode=1; sprop-parameter-sets={sets}\r\na=control:streamid=0\r\n"
        )
        requests = [
            (f"ANNOUNCE {url}", "Content-Type: application/sdp\r\n", description),
            (f"SETUP {url}/streamid=0", "Transport: RTP/AVP/TCP;unicast;interleaved=0-1;mode=record\r\n", ""),
            (f"RECORD {url}", "", ""),
        ]
        connection = socket.create_connection(("127.0.0.1", self._server.port), timeout=60)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        session = ""
        with connection.makefile("r", encoding="latin-1") as answers:
            for number, (request, headers, body) in enumerate(requests):
                headers += f"{session}CSeq: {number}\r\nContent-Length: {len(body)}\r\n"
                connection.sendall(f"{request} RTSP/1.0\r\n{headers}\r\n{body}".encode())
                assert " 200 " in (status := answers.readline()), status
                while line := answers.readline().strip():
                    if line.startswith("Session:"):
                        session = line.partition(";")[0] + "\r\n"
        return connection

    def _play(self):
        began_s = time.monotonic()
        # For each camera: when its next frame is due, its name, that frame's number, and its next packet's number.
        due = [(0.0, name, int(offset_s * self._fps), 0) for name, offset_s in sorted(self._offsets_s.items())]
        while not self._off.is_set():
            due_s, name, number, packet_number = due[0]
            early_s = began_s + due_s - time.monotonic()
            self.latest_s = max(self.latest_s, -early_s)
            time.sleep(max(early_s, 0))
            frame = self._frames[number % len(self._frames)]
            self._connections[name].sendall(frame.stamped(packet_number, number * TICKS_PER_S // self._fps))
            next_s = (number + 1) / self._fps - self._offsets_s[name]
            heapq.heapreplace(due, (next_s, name, number + 1, packet_number + len(frame.starts)))


def _units(piece):
    """The NAL units of each frame."""
    with av.open(str(piece)) as video:
        to_annex_b = BitStreamFilterContext("h264_mp4toannexb", video.streams.video[0])
        frames = [bytes(one) for packet in video.demux(video=0) if packet.size for one in to_annex_b.filter(packet)]
    return [[unit.rstrip(b"\0") for unit in frame.split(b"\0\0\1")[1:]] for frame in frames]


@cache
def _rtp_frames(piece):
    frames = []
    for units in _units(piece):
        payloads = [payload for unit in units for payload in _payloads(unit)]
        packets = []
        for place, payload in enumerate(payloads, 1):
            marker = 0x80 * (place == len(payloads))
            header = struct.pack(">cBHBBHII", b"$", 0, 12 + len(payload), 0x80, marker | PAYLOAD_TYPE, 0, 0, 1)
            packets.append(header + payload)
        starts = np.cumsum([0, *map(len, packets[:-1])])
        frames.append(_RtpFrame(np.frombuffer(b"".join(packets), np.uint8), starts[:, None]))
    return frames


def _payloads(unit):
    """A long unit goes in fragments: FU-A of RFC 6184."""
    if len(unit) <= PAYLOAD_BYTES:
        return [unit]
    payloads = []
    for at in range(1, len(unit), PAYLOAD_BYTES):
        flags = 0x80 * (at == 1) | 0x40 * (at + PAYLOAD_BYTES >= len(unit))
        payloads.append(bytes([unit[0] & 0xE0 | FRAGMENT, flags | unit[0] & 0x1F]) + unit[at : at + PAYLOAD_BYTES])
    return payloads
