"""Keeps TensorRT engines on disk.

An engine takes minutes to build, and runs only on the kind of GPU and the version of TensorRT that built it.
"""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from edge.inference.backends.interface import Workload

log = logging.getLogger(__name__)

Engine = TypeVar("Engine")


def engine_path(folder: Path, model: bytes, workload: Workload, device: str) -> Path:
    """`device` names the GPU and the version of TensorRT."""
    key = hashlib.sha256(model)
    key.update(repr((device, workload.smallest, workload.usual, workload.largest)).encode())
    return folder / f"{workload.name}-{key.hexdigest()[:24]}.engine"


def cached_engine(path: Path, build: Callable[[], bytes], load: Callable[[bytes], Engine | None]) -> Engine | None:
    """Load the engine, or build it if it is missing or unusable. The file holds a SHA-256, then the engine."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        stored = path.read_bytes() if path.exists() else b""
        # TensorRT does not check an engine, and may crash on a damaged one.
        if stored[:32] == hashlib.sha256(stored[32:]).digest() and (engine := load(stored[32:])) is not None:
            return engine
        log.info("Building %s, which takes some minutes, once", path)
        plan = build()
        path.write_bytes(hashlib.sha256(plan).digest() + plan)
        return load(plan)
