"""Where AIS comes from: a receiver on the network, or a recording."""

import logging
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from edge.ais.message import Message
from edge.ais.nmea import LONGEST_LINE, Decoder
from edge.ais.recordings import is_table, log_chunks, table_content
from edge.ais.table import read_table
from edge.core.errors import HullprintError
from edge.core.pictures import in_name_order
from edge.video.source import split_url

log = logging.getLogger(__name__)

POLL_S = 0.5
CONNECT_S = 10
RECONNECT_AFTER_S = 300  # of silence, because a broken TCP connection may give no error
FIRST_RETRY_S = 1
LONGEST_RETRY_S = 30
GPSD_GREETING = b'{"class":"VERSION"'
GPSD_REQUEST = b'?WATCH={"enable":true,"json":true,"scaled":true,"split24":true}\n'
# Some relays leave out the line ends. A sentence's checksum is then followed by the next sentence or its tag block.
JOINT = re.compile(rb"(?<=\*[0-9A-Fa-f]{2})[ \t\0]*(?=[!$][A-Z]{4,6},|\\[a-z]:)")


def messages_from(source: str, decoder: Decoder, day_first: bool | None) -> Iterator[Message]:
    """Yield messages until the source ends."""
    if "://" not in source:
        yield from recorded(Path(source).expanduser(), decoder, day_first)
        return
    with closing(NetworkFeed(source)) as feed:
        try:
            yield from filter(None, map(decoder.decode, feed.lines(threading.Event())))
        except OSError as error:
            raise HullprintError(f"AIS {feed}: {error.strerror or error}", "Check the receiver's address.") from None


def recorded(path: Path, decoder: Decoder, day_first: bool | None) -> Iterator[Message]:
    """Yield the messages of a file, or of the files in a folder."""
    if not path.exists():
        raise HullprintError(f"{path} does not exist", "Give tcp://HOST:PORT, udp://HOST:PORT, or a file.")
    found = False
    for file in in_name_order(path.glob("[!.]*.*")) if path.is_dir() else [path]:
        count = 0
        for message in _read_file(file, decoder, day_first):
            count += 1
            yield message
        found = found or count > 0
        if not count and file != path and not is_table(file):
            log.warning("%s holds no AIS message, and is skipped", file)
    if not found:
        remedy = "Give lines of NMEA or of JSON, or a table whose name ends in .csv. Unpack a .zip file first."
        raise HullprintError(f"{path} holds no AIS message", remedy)


def _read_file(path: Path, decoder: Decoder, day_first: bool | None) -> Iterator[Message]:
    if is_table(path):
        return read_table(table_content(path), str(path), day_first)
    return filter(None, map(decoder.decode, _lines(log_chunks(path))))


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *whole, rest = JOINT.sub(b"\n", rest[: LONGEST_LINE + 1] + chunk).replace(b"\r", b"\n").split(b"\n")
        yield from whole
    yield rest


class NetworkFeed:
    """A live AIS feed. It connects to a TCP address, or listens on a UDP address."""

    def __init__(self, url: str) -> None:
        parts = split_url(url, ("tcp", "udp"), "The AIS feed's")
        if not parts.port:
            raise HullprintError("The AIS feed's URL has no port", "Write it as tcp://HOST:PORT or udp://HOST:PORT.")
        self._scheme = parts.scheme
        self._address = (parts.hostname or "", parts.port)
        self._udp_socket: socket.socket | None = None
        if parts.scheme == "udp":
            self._udp_socket = socket.socket(
                socket.AF_INET6 if ":" in self._address[0] else socket.AF_INET, socket.SOCK_DGRAM
            )
            try:
                self._udp_socket.bind(self._address)
            except OSError as error:
                self.close()
                raise HullprintError(
                    f"Cannot listen on {self} ({error.strerror})", "Give an address of this machine."
                ) from None

    def __str__(self) -> str:
        return f"{self._scheme}://{self._address[0]}:{self._address[1]}"

    def close(self) -> None:
        if self._udp_socket:
            self._udp_socket.close()

    def lines(self, stop: threading.Event) -> Iterator[bytes]:
        """Yield lines until the connection ends."""
        if self._udp_socket:
            yield from _lines(packet + b"\n" for packet in _received(self._udp_socket, stop))
        else:
            with socket.create_connection(self._address, CONNECT_S) as stream:
                for number, line in enumerate(_lines(_received(stream, stop))):
                    if number == 0 and line.startswith(GPSD_GREETING):  # gpsd sends nothing more until it is asked
                        stream.sendall(GPSD_REQUEST)
                    yield line

    def lines_with_reconnect(self, stop: threading.Event) -> Iterator[bytes]:
        """Yield lines until `stop` is set, and reconnect after each failure."""
        pause_s = FIRST_RETRY_S
        logged_problem = None
        while not stop.is_set():
            try:
                for line in self.lines(stop):
                    if line:
                        pause_s = FIRST_RETRY_S
                        logged_problem = None
                    yield line
                problem = "it hung up"
            except OSError as error:
                problem = error.strerror or str(error)
            if problem != logged_problem and not stop.is_set():
                log.warning("AIS %s: %s. Trying again.", self, problem)
                logged_problem = problem
            stop.wait(pause_s)
            pause_s = min(2 * pause_s, LONGEST_RETRY_S)


def _received(connection: socket.socket, stop: threading.Event) -> Iterator[bytes]:
    connection.settimeout(POLL_S)
    is_stream = connection.type == socket.SOCK_STREAM
    silent_s = 0.0
    while not stop.is_set():
        try:
            chunk = connection.recv(1 << 16)
            silent_s = 0
        except TimeoutError:
            silent_s += POLL_S
            if silent_s > RECONNECT_AFTER_S and is_stream:
                raise TimeoutError("it has gone silent") from None
            continue
        if is_stream and not chunk:
            return
        yield chunk
