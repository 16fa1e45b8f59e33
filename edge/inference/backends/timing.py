"""Finds the back end that runs a graph fastest on this machine.

The answer is kept on disk. Back ends round differently, so a choice that varied between runs could change decisions.
"""

import hashlib
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from edge.inference.backends.interface import Backend, Graph, Workload

log = logging.getLogger(__name__)

ROUNDS = 6


def fastest_backend(backends: Sequence[Backend], model: bytes, workload: Workload, folder: Path) -> Backend:
    key = hashlib.sha256(model)
    key.update(repr(([(one.name, one.device) for one in backends], workload.usual, workload.threads)).encode())
    path = folder / f"{workload.name}-{key.hexdigest()[:24]}"
    with suppress(OSError, StopIteration):
        name = path.read_bytes()
        return next(one for one in backends if one.name.encode() == name)
    seconds = _usual_times([one.load(model, workload) for one in backends], np.zeros(workload.usual, np.uint8))
    times = ", ".join(f"{1000 * s:.0f} ms on {one.name}" for one, s in zip(backends, seconds, strict=True))
    log.info("The %s graph takes %s", workload.name, times)
    fastest = backends[int(np.argmin(seconds))]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(fastest.name.encode())
    except OSError as error:
        log.warning("The back ends will be timed again at the next start (%s). Set `backend` to avoid that.", error)
    return fastest


def _usual_times(graphs: Sequence[Graph], pictures: np.ndarray) -> list[float]:
    """Processor time, which other programs on the machine hardly change.

    The median counts, because a virtual machine's clock now and then gives a round no time at all.
    """
    seconds = np.empty((len(graphs), ROUNDS))
    for turn in range(ROUNDS):
        for place, graph in enumerate(graphs):
            began = time.process_time()
            graph(pictures)
            seconds[place, turn] = time.process_time() - began
    return list(np.median(seconds, 1))
