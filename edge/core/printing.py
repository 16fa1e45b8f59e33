"""Standard output and logging that cannot block the daemon, even if nothing reads them."""

import io
import logging
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, redirect_stdout
from typing import TextIO

log = logging.getLogger(__name__)

MOST_WAITING = 10_000  # writes
CLOSE_TIMEOUT_S = 2  # how long to wait at exit for a reader that reads nothing


def printable(value: object) -> str:
    """The value as text, with `?` for control characters, so that it cannot send escape codes to a terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in ("-" if value is None else str(value)))


def encodable(text: str, stream: TextIO | None) -> str:
    """The text, with escapes for the characters that the stream's encoding lacks."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


class BackgroundWriter(io.TextIOBase):
    """Writes on a thread of its own. If the reader falls too far behind, new text is dropped."""

    def __init__(self, stream: TextIO, name: str) -> None:
        stream.flush()
        self._name = name
        self._encoding = stream.encoding
        # Unbuffered, because Python cannot exit while a blocked thread holds a buffer's lock.
        self._file = open(stream.fileno(), "wb", buffering=0, closefd=False)  # noqa: SIM115
        # Its `put` takes no lock, so a finaliser may log in the middle of another write. `get` must have no timeout.
        self._waiting: queue.SimpleQueue[str | None] = queue.SimpleQueue()  # noqa: TID251
        self._written = 0
        self._dropping = False
        self._thread = threading.Thread(target=self._write_all, name=name, daemon=True)
        self._thread.start()

    def write(self, text: str) -> int:
        if self._waiting.qsize() < MOST_WAITING:
            self._waiting.put(text)
        elif not self._dropping:
            self._dropping = True
            log.warning("Nothing reads %s, so lines are left out of it. Events are still published.", self._name)
        return len(text)

    def close(self) -> None:
        """Write the remaining text. Give up if the reader stops reading."""
        if self.closed:
            return
        self._waiting.put(None)
        before = None
        while self._thread.is_alive() and self._written != before:
            before = self._written
            self._thread.join(CLOSE_TIMEOUT_S)
        super().close()

    def _write_all(self) -> None:
        failed = False
        while (text := self._waiting.get()) is not None:
            content = text.encode(self._encoding, "backslashreplace")
            try:
                while content and (count := self._file.write(content)):
                    content = content[count:]
            except OSError as error:
                if not failed:
                    log.warning("Cannot write to %s (%s). Events are still published.", self._name, error.strerror)
                failed = True
            self._written += 1


@contextmanager
def printing_in_background() -> Iterator[None]:
    """Send standard output and the log through background writers."""
    with ExitStack() as stack:
        for handler in logging.root.handlers:
            if isinstance(handler, logging.StreamHandler) and _is_file(handler.stream):
                writer = stack.enter_context(closing(BackgroundWriter(handler.stream, "the log")))
                stack.callback(handler.setStream, handler.setStream(writer))
        if _is_file(sys.stdout):
            writer = stack.enter_context(closing(BackgroundWriter(sys.stdout, "standard output")))
            stack.enter_context(redirect_stdout(writer))
        yield


def _is_file(stream: TextIO | None) -> bool:
    """A program may be started with a stream closed."""
    try:
        return stream is not None and stream.fileno() >= 0
    except (OSError, ValueError):
        return False
