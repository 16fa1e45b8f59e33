"""The file of `--events`."""

import mmap
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def event_log(path: Path | None, show: Callable[[str], None]) -> Iterator[Callable[[str], None]]:
    """Yields a function that appends an event to the file, if there is one, and then shows it."""
    if not path:
        yield show
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_file() and path.stat().st_size:
        _drop_incomplete_event(path)
    with path.open("a", encoding="utf-8", buffering=1) as lines:

        def append(event: str) -> None:
            lines.write(event + "\n")
            show(event)

        yield append


def _drop_incomplete_event(path: Path) -> None:
    """A kill or a full disk may have cut the last event short. It has not been released, so it comes again."""
    with path.open("rb") as stored, mmap.mmap(stored.fileno(), 0, access=mmap.ACCESS_READ) as content:
        whole = content.rfind(b"\n") + 1
        is_incomplete = whole < len(content) and b'{"specversion"'.startswith(content[whole : whole + 14])
    if is_incomplete:
        os.truncate(path, whole)
