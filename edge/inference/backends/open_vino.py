"""OpenVINO, on the CPU."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numpy.typing import NDArray

from edge.core.errors import HullprintError
from edge.core.settings import BackendName
from edge.inference.backends.interface import RUN_REMEDY, Graph, Tensors, Workload


def import_openvino() -> Any:
    """Import OpenVINO without its model converter, which is not needed and sends usage reports when imported."""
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
            "INFERENCE_PRECISION_HINT": "f32",  # by default it uses bfloat16 where it can, even for fp32
            "NUM_STREAMS": str(workload.callers),
            "INFERENCE_NUM_THREADS": workload.callers * workload.threads,
            "ENABLE_CPU_PINNING": False,
        }
        with _as_user_error(workload):
            compiled = self._core.compile_model(self._core.read_model(model), "CPU", settings)
        per_thread = threading.local()

        def run(pictures: NDArray[Any]) -> Tensors:
            with _as_user_error(workload):
                if not hasattr(per_thread, "request"):
                    per_thread.request = compiled.create_infer_request()
                return list(per_thread.request.infer([pictures]).to_tuple())

        return run


@contextmanager
def _as_user_error(workload: Workload) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = f"OpenVINO cannot run the {workload.name} graph ({str(error)[-300:]})"
        raise HullprintError(cause, RUN_REMEDY) from None
