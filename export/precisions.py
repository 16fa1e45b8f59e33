"""One graph in several precisions. Each is checked against the 32-bit graph, and all share one weights file."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field

import onnx
from onnx.external_data_helper import set_external_data

from edge.core.pictures import Picture
from edge.core.settings import Precision
from edge.inference.backends.onnx_runtime import Session
from edge.inference.bundle import file_name, with_trunk
from edge.inference.manifest import TrunkManifest
from edge.inference.parity import BackendGraph, check_agreement
from export.onnx_graph import store_halved

log = logging.getLogger(__name__)

SMALLEST_SHARED = 2048  # bytes
REMEDY = {
    "fp16": "No bundle was written. Run `python -m export` with --no-fp16.",
    "int8": "No bundle was written. Leave out --int8.",
}


@dataclass
class GraphVariants:
    """Checks each graph as the daemon will run it: as stored, and with the trunk filled in by the daemon's code."""

    name: BackendGraph
    compact: bool
    trunk: TrunkManifest | None = None
    _stored: dict[Precision, onnx.ModelProto] = field(default_factory=dict)

    def add_exact(self, model: onnx.ModelProto, check: Callable[[bytes], None]) -> None:
        check(self._store("fp32", deepcopy(model)))

    def add(self, precision: Precision, model: onnx.ModelProto, pictures: Sequence[Picture]) -> None:
        tried = Session(self._store(precision, model))
        exact = Session(with_trunk(deepcopy(self._stored["fp32"]), self.trunk))
        error = check_agreement(self.name, precision, exact, tried, pictures, REMEDY[precision])
        log.info("The %s graph in %s differs from the exact one by %.2g", self.name, precision, error)

    def files(self) -> dict[str, bytes]:
        """The files by name. The graphs refer to their weights as ONNX external data."""
        weights = bytearray()
        offsets = {}
        location = f"{self.name}.weights"
        for model in self._stored.values():
            for tensor in model.graph.initializer:
                if len(values := tensor.raw_data) >= SMALLEST_SHARED:
                    if (key := hashlib.sha256(values).digest()) not in offsets:
                        offsets[key] = len(weights)
                        weights += values + bytes(-len(values) % 64)
                    set_external_data(tensor, location, offsets[key], len(values))
                    tensor.ClearField("raw_data")
        graphs = {
            file_name(self.name, precision): model.SerializeToString() for precision, model in self._stored.items()
        }
        return graphs | {location: bytes(weights)}

    def _store(self, precision: Precision, model: onnx.ModelProto) -> bytes:
        if self.compact:
            store_halved(model)
        self._stored[precision] = model
        return with_trunk(deepcopy(model), self.trunk)
