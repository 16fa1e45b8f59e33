"""Makes a camera's TLS connections on behalf of FFmpeg and httpx, which talk to it without TLS on loopback.

FFmpeg cannot check a certificate by its fingerprint, and checks none for the segments of HLS.
"""

import asyncio
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from urllib.parse import urlsplit

from edge.core.errors import HullprintError
from edge.core.ports import LOOPBACK
from edge.video.certificates import TlsPeer
from edge.video.source import URL_REMEDY, Source

PORTS = {"https": 443, "rtsps": 322}
CONNECT_S = 8  # less than the readers wait, so that they can give the reason
CHUNK_BYTES = 1 << 16


class TlsTunnel:
    """It listens until the process ends, so that no other program can take its port and be sent a password."""

    def __init__(self, peer: TlsPeer, host: str) -> None:
        """`host` is as the URL has it, with any port."""
        self._peer = peer
        self._host = host.encode()
        self._failure: HullprintError | None = None  # of the latest connection
        listener = socket.create_server((LOOPBACK, 0))
        self._entrance = f"{LOOPBACK}:{listener.getsockname()[1]}"
        threading.Thread(target=asyncio.run, args=[self._serve(listener)], name="TLS", daemon=True).start()

    def address_of(self, source: Source) -> str:
        url = urlsplit(source.address)
        login, at, _ = url.netloc.rpartition("@")
        return url._replace(scheme=url.scheme.removesuffix("s"), netloc=login + at + self._entrance).geturl()

    def raise_failure(self, source: Source) -> None:
        """A reader sees only that the tunnel has hung up."""
        if failure := self._failure:
            reason, remedy = failure.args
            raise HullprintError(f"{source.shown} cannot be opened ({reason})", remedy) from None

    async def _serve(self, listener: socket.socket) -> None:
        server = await asyncio.start_server(self._relay, sock=listener)
        await server.serve_forever()

    async def _relay(self, requests: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        try:
            answers, camera = await asyncio.wait_for(self._peer.connect(), CONNECT_S)
        except HullprintError as error:
            self._failure = error
        except (OSError, UnicodeError) as error:
            self._failure = HullprintError(str(error) or "no answer", URL_REMEDY)
        else:
            self._failure = None
            await asyncio.gather(
                _copy(requests, camera, self._with_true_host), _copy(answers, client, self._with_redirect_to_entrance)
            )
        finally:
            client.close()

    def _with_true_host(self, request: bytes) -> bytes:
        return request.replace(b"\nHost: %s\r" % self._entrance.encode(), b"\nHost: %s\r" % self._host)

    def _with_redirect_to_entrance(self, answer: bytes) -> bytes:
        if not answer.startswith(b"HTTP/1."):
            return answer
        head, blank_line, body = answer.partition(b"\r\n\r\n")
        head = head.replace(b": https://%s/" % self._host, b": http://%s/" % self._entrance.encode())
        return head + blank_line + body


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, edit: Callable[[bytes], bytes]) -> None:
    with suppress(OSError):
        while chunk := await reader.read(CHUNK_BYTES):
            writer.write(edit(chunk))
            await writer.drain()
    writer.close()


_shared_tunnel = cache(TlsTunnel)
_making = threading.Lock()


def tunnel_for(source: Source) -> TlsTunnel | None:
    """None if the source does not use TLS, or is set not to check it."""
    if source.scheme not in PORTS or source.camera.verify_certificate is False:
        return None
    url = urlsplit(source.address)
    peer = TlsPeer.of(source.camera, url.hostname or "", url.port or PORTS[source.scheme])
    with _making:
        return _shared_tunnel(peer, url.netloc.rpartition("@")[2])
