"""Simulated cameras that publish to MediaMTX, and a proxy that drops packets between it and the daemon."""

import socket
import threading
import time
from contextlib import suppress
from http.client import parse_headers
from itertools import count, cycle

import av

CODECS = {
    "h264": ("libx264", {"preset": "ultrafast", "tune": "zerolatency"}),
    "h265": ("libx265", {"preset": "ultrafast", "tune": "zerolatency", "x265-params": "log-level=none:open-gop=0"}),
    "mjpeg": ("mjpeg", {"huffman": "default", "force_duplicated_matrix": "1"}),  # the only JPEG that RTP carries
}


class Camera:
    """A context manager that streams pictures in a loop, in real time."""

    def __init__(self, server, name, pictures, codec="h264", fps=5, key_every=5):
        self._url = server.camera(name)["source"]
        self._pictures = cycle(pictures)
        self._size = pictures[0].shape[:2]
        self._codec = codec
        self._fps = fps
        self._key_every = key_every

    def __enter__(self):
        self._off = threading.Event()
        playing = threading.Event()
        self._thread = threading.Thread(target=self._play, args=[playing], daemon=True)
        self._thread.start()
        assert playing.wait(60)
        return self

    def __exit__(self, *_):
        self._off.set()
        self._thread.join()

    def _play(self, playing):
        with av.open(self._url, "w", "rtsp", {"rtsp_transport": "tcp"}) as out:
            encoder, options = CODECS[self._codec]
            stream = out.add_stream(encoder, self._fps, options | {"g": str(self._key_every), "threads": "1"})
            stream.height, stream.width = self._size
            stream.pix_fmt = "yuvj420p" if encoder == "mjpeg" else "yuv420p"
            began = time.monotonic()
            for number, picture in enumerate(self._pictures):
                out.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
                playing.set()
                if self._off.wait(began + (number + 1) / self._fps - time.monotonic()):
                    return


class LossyProxy:
    """A proxy for RTSP over TCP. It drops each video packet for whose number `loses` returns true."""

    def __init__(self, port, loses):
        self._port = port
        self._loses = loses
        self.lost = 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                server = socket.create_connection(("127.0.0.1", self._port))
                for job in (self._requests, self._answers):
                    threading.Thread(target=job, args=[client, server], daemon=True).start()

    def _requests(self, client, server):
        with suppress(OSError), client, server:
            while chunk := client.recv(4096):
                server.sendall(chunk)

    def _answers(self, client, server):
        number = 0
        with suppress(OSError), server.makefile("rb") as answers:
            while first := answers.read(1):
                if first != b"$":  # a line of text
                    client.sendall(first + answers.readline())
                    continue
                head = answers.read(3)
                packet = first + head + answers.read(int.from_bytes(head[1:]))
                number = number + 1
                if self._loses(number):
                    self.lost += 1
                else:
                    client.sendall(packet)


class ScriptedCamera:
    """An RTSP server that sends these packets of H.264 or H.265 to each client at once, and then hangs up."""

    def __init__(self, packets, codec="h264", fps=10, tls=None, loses=lambda connection, number: False):
        """It sends no `sprop` lines, so the parameter sets have to be among the packets."""
        self._frames = [[unit.rstrip(b"\0") for unit in bytes(one).split(b"\0\0\1")[1:]] for one in packets]
        self._description = f"v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 {codec.upper()}/90000\r\na=control:1\r\n"
        self._ticks = 90_000 // fps
        self._loses = loses
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"{'rtsps' if tls else 'rtsp'}://127.0.0.1:{self._listener.getsockname()[1]}/live"
        if tls:
            self._listener = tls.wrap_socket(self._listener, server_side=True)
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self):
        self._listener.close()

    def _serve(self):
        for connection in count():
            if self._listener.fileno() < 0:
                return
            with suppress(OSError), self._listener.accept()[0] as client, client.makefile("rb") as requests:
                while self._answer(requests, client) not in ("PLAY", ""):
                    pass
                self._play(client, connection)
                client.shutdown(socket.SHUT_WR)
                requests.read()

    def _answer(self, requests, client):
        method = requests.readline().decode().partition(" ")[0]
        body = self._description if method == "DESCRIBE" else ""
        head = f"RTSP/1.0 200 OK\r\nCSeq: {parse_headers(requests)['CSeq']}\r\nContent-Length: {len(body)}\r\n"
        client.sendall(f"{head}Session: 7\r\nTransport: RTP/AVP/TCP;interleaved=0-1\r\n\r\n{body}".encode())
        return method

    def _play(self, client, connection):
        units = ((n, unit, unit is frame[-1]) for n, frame in enumerate(self._frames) for unit in frame)
        for number, (frame, unit, is_last) in enumerate(units):
            header = bytes([0x80, 96 + 128 * is_last]) + number.to_bytes(2) + (frame * self._ticks).to_bytes(4)
            if not self._loses(connection, number):
                client.sendall(b"$\0" + (12 + len(unit)).to_bytes(2) + header + b"ssrc" + unit)
