"""onnxruntime, on the CPU or through CUDA."""

import io
import logging
import platform
from contextlib import redirect_stdout
from typing import Any

import onnx
import onnxruntime
from numpy.typing import NDArray

from edge.core.errors import HullprintError
from edge.core.settings import BackendName
from edge.inference.backends.gpu_access import access_advice
from edge.inference.backends.interface import RUN_REMEDY, Graph, Tensors, UnavailableError, Workload

log = logging.getLogger(__name__)

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
PROVIDER_OPTIONS = {CUDA: {"cudnn_conv_algo_search": "HEURISTIC"}}  # the default is slow for each new shape


class Session:
    """A loaded graph. It ignores inputs that the graph lacks, which happens when a module is switched off."""

    def __init__(self, model: bytes, threads: int = 0, provider: str = CPU) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3  # errors only
        options.intra_op_num_threads = threads
        options.enable_mem_pattern = False  # it would keep a plan for every shape that it has seen
        # The cores are shared with decoders and other graphs. Busy-waiting would double the cost of a small input.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        providers = [(provider, PROVIDER_OPTIONS.get(provider, {}))]
        self._session = onnxruntime.InferenceSession(model, options, providers, enable_fallback=0)
        if self._session.get_providers()[0] != provider:  # onnxruntime itself only warns, and takes the CPU
            raise UnavailableError(f"onnxruntime could not start its {provider}")
        self._session._model_bytes = None  # frees a copy that is needed only for falling back to the CPU
        self._inputs = [one.name for one in self._session.get_inputs()]

    def __call__(self, *in_order: NDArray[Any], **by_name: NDArray[Any]) -> Tensors:
        inputs = dict(zip(self._inputs, in_order, strict=False)) | by_name
        try:
            return list(self._session.run(None, {name: inputs[name] for name in self._inputs}))
        except Exception as error:  # onnxruntime's errors share no base class
            raise HullprintError(f"onnxruntime cannot run a graph ({str(error)[:300]})", RUN_REMEDY) from None


class Cpu:
    name: BackendName = "cpu"
    device = platform.machine()
    on_gpu = False

    def load(self, model: bytes, workload: Workload) -> Graph:
        return Session(model, workload.threads)


class Cuda:
    name: BackendName = "cuda"
    device = "GPU 0"
    on_gpu = True

    def __init__(self) -> None:
        with redirect_stdout(io.StringIO()) as printed:  # standard output may be a command's JSON
            onnxruntime.preload_dlls()  # finds CUDA and cuDNN where pip has put them
        for line in printed.getvalue().splitlines():
            log.warning("onnxruntime: %s", line)
        trivial = '<ir_version: 8, opset_import: ["": 18]> probe (float[1] x) => (float[1] y) {y = Relu(x)}'
        try:
            Session(onnx.parser.parse_model(trivial).SerializeToString(), 1, CUDA)
        except Exception as error:  # onnxruntime's errors share no base class
            raise UnavailableError(_last_line(error) + access_advice()) from None

    def load(self, model: bytes, workload: Workload) -> Graph:
        try:
            return Session(model, 1, CUDA)
        except Exception as error:
            cause = f"CUDA cannot load the {workload.name} graph ({_last_line(error)})"
            raise HullprintError(cause, "Check the GPU's free memory, or set another `backend`.") from None


def has_cuda() -> bool:
    return CUDA in onnxruntime.get_available_providers()


def _last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2][:300]
