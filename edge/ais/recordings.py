"""Reads a recorded AIS file, which may be compressed."""

import bz2
import codecs
import gzip
import logging
import lzma
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from edge.core.errors import HullprintError

log = logging.getLogger(__name__)

CHUNK = 1 << 16
LARGEST_TABLE = 256 << 20
TABLES = (".csv", ".tsv")
COMPRESSED: dict[str, Callable[[Path, str], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def is_table(path: Path) -> bool:
    unpacked = path.with_suffix("") if path.suffix.lower() in COMPRESSED else path
    return unpacked.suffix.lower() in TABLES


def table_content(path: Path) -> bytes:
    content = bytearray()
    try:
        for chunk in _chunks(path):
            content += chunk
            if len(content) > LARGEST_TABLE:
                cause = f"{path} is larger than {LARGEST_TABLE >> 20} MiB"
                raise HullprintError(cause, "Cut it to the place and the hours.")
    except EOFError:  # refused, because the last row could end in the middle of a number
        raise HullprintError(f"{path} is cut short", "Copy or download it again.") from None
    return bytes(content)


def log_chunks(path: Path) -> Iterator[bytes]:
    chunks = _chunks(path)
    try:
        first = next(chunks, b"")
        whole = chain([first], chunks)
        if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # as PowerShell saves a program's output
            yield from (text.encode() for text in codecs.iterdecode(whole, "utf-16", "replace"))
        else:
            yield from whole
    except EOFError:
        log.warning("%s is cut short, or is still being written. It is read up to there.", path)


def _chunks(path: Path) -> Iterator[bytes]:
    open_compressed = COMPRESSED.get(path.suffix.lower())
    with open_compressed(path, "rb") if open_compressed else path.open("rb") as stored:
        try:
            while chunk := stored.read1(CHUNK):
                yield chunk
        except (OSError, zlib.error, lzma.LZMAError) as error:
            if not open_compressed:
                raise
            remedy = f"Copy it again, or take {path.suffix} off its name if it is not compressed."
            raise HullprintError(f"{path} cannot be unpacked ({error})", remedy) from None
