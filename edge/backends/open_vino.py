"""OpenVINO, on the CPU."""

import sys
import threading
from typing import Any

from numpy.typing import NDArray

from edge.backends.interface import BackendName, Graph, Tensors, Workload


def import_openvino() -> Any:
    """Its model converter, which nothing here needs, reports usage as soon as it is imported."""
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    import openvino

    return openvino


class OpenVino:
    name: BackendName = "openvino"
    on_gpu = False

    def __init__(self) -> None:
        self._core = import_openvino().Core()
        self.device = self._core.get_property("CPU", "FULL_DEVICE_NAME").strip()

    def load(self, model: bytes, workload: Workload) -> Graph:
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",  # left alone, it takes bfloat16 where it can, whatever the graph says
            "NUM_STREAMS": str(workload.callers),
            "INFERENCE_NUM_THREADS": workload.callers * workload.threads,
            "ENABLE_CPU_PINNING": False,
        }
        compiled = self._core.compile_model(self._core.read_model(model), "CPU", settings)
        own = threading.local()

        def run(pictures: NDArray[Any]) -> Tensors:
            if not hasattr(own, "request"):
                own.request = compiled.create_infer_request()
            return list(own.request.infer([pictures]).to_tuple())

        return run
