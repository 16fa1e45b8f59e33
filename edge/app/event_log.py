"""The file of `--events`."""

import mmap
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def journal(path: Path | None, show: Callable[[str], None]) -> Iterator[Callable[[str], None]]:
    if not path:
        yield show
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_file() and path.stat().st_size:
        _mend(path)
    with path.open("a", encoding="utf-8", buffering=1) as lines:

        def append(event: str) -> None:
            lines.write(event + "\n")
            show(event)

        yield append


def _mend(path: Path) -> None:
    """A kill or a full disk may have cut the last event short. It has not been released, so it comes again."""
    with path.open("rb") as stored, mmap.mmap(stored.fileno(), 0, access=mmap.ACCESS_READ) as content:
        whole = content.rfind(b"\n") + 1
        torn = whole < len(content) and b'{"specversion"'.startswith(content[whole : whole + 14])
    if torn:
        os.truncate(path, whole)
