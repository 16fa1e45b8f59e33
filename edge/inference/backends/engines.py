"""Prepares graphs for TensorRT, and keeps its engines on disk. None of this needs TensorRT itself.

An engine can take minutes to build, and runs only on the kind of GPU and the version of TensorRT that built it.
"""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import onnx
from filelock import FileLock
from onnx import helper, numpy_helper
from platformdirs import user_cache_path

from edge.core.errors import HullprintError
from edge.inference.backends.interface import Workload

log = logging.getLogger(__name__)

Engine = TypeVar("Engine")


def engine_folder() -> Path:
    return user_cache_path("hullprint") / "engines"


def stored_engine(
    model: bytes,
    workload: Workload,
    device: str,
    build: Callable[[bytes, Workload], bytes],
    load: Callable[[bytes], Engine | None],
) -> Engine | None:
    path = engine_path(engine_folder(), model, workload, device)
    try:
        return cached_engine(path, lambda: build(model, workload), load)
    except OSError as error:
        cause = f"TensorRT's engine cannot be kept in {path.parent} ({error.strerror})"
        raise HullprintError(cause, "Check its permissions and the free disk space.") from None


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
        log.info("Building %s, which can take minutes, once", path)
        plan = build()
        path.write_bytes(hashlib.sha256(plan).digest() + plan)
        return load(plan)


def with_symmetric_ranges(stored: bytes) -> bytes:
    """TensorRT needs 8-bit values that are signed and centred on zero.

    Bundles store unsigned values, because a CPU is faster with those.
    """
    model = onnx.load_from_string(stored)
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    nodes = []
    ranges = {}
    for node in model.graph.node:
        quantising = node.op_type in ("QuantizeLinear", "DequantizeLinear") and len(node.input) == 3
        if quantising and constants[node.input[2]].data_type == onnx.TensorProto.UINT8:
            step, zero = (numpy_helper.to_array(constants[name]) for name in node.input[1:])
            if node.op_type == "QuantizeLinear" and zero == 0:  # a range that starts at zero also acts as a ReLU
                nodes.append(helper.make_node("Relu", [node.input[0]], [f"{node.output[0]}.positive"]))
                node.input[0] = nodes[-1].output[0]
            node.input[1] += ".signed"
            node.input[2] += ".signed"
            ranges[node.input[1]] = np.asarray(step * max(int(zero), 255 - int(zero)) / 127, np.float32)
            ranges[node.input[2]] = np.zeros((), np.int8)
        nodes.append(onnx.NodeProto.FromString(node.SerializeToString()))
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in ranges.items())
    return bytes(model.SerializeToString())
