"""Simulated cameras that publish to MediaMTX, and a proxy that drops packets between it and the daemon."""

import socket
import threading
import time
from contextlib import suppress
from itertools import cycle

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
