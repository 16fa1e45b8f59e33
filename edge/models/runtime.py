"""Runs a graph, through onnxruntime."""

import os
from typing import Any

import onnxruntime
from numpy.typing import NDArray


class Graph:
    def __init__(self, model: bytes, threads: int | None = None) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = threads or _usable_cores()
        # Several graphs take turns, and one that spins while idle takes the cores from the next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._inputs = [one.name for one in self._session.get_inputs()]

    def __call__(self, **inputs: NDArray[Any]) -> list[NDArray[Any]]:
        """Inputs that the graph has no use for, because a module is switched off, are ignored."""
        return list(self._session.run(None, {name: inputs[name] for name in self._inputs}))


def _usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, 8)  # these graphs are too small to gain from more
