"""TensorRT 10 and 11. Networks are strongly typed: their precision is whatever the ONNX graph says."""

import math
import threading
from typing import Any

import numpy as np
import tensorrt as trt
from cuda.bindings import runtime
from numpy.typing import NDArray
from platformdirs import user_cache_path

from edge.core.errors import HullprintError
from edge.core.settings import BackendName
from edge.inference.backends.cuda_stream import REMEDY, Buffer, Stream, describe_gpu
from edge.inference.backends.engines import cached_engine, engine_path, with_symmetric_ranges
from edge.inference.backends.interface import Graph, Tensors, UnavailableError, Workload

BUILD_REMEDY = "Set another `precision`, or `backend: cuda`."
BINDING_ERRORS = (RuntimeError, TypeError, ValueError)  # a constructor that fails in C++ raises TypeError
LOGGER = trt.Logger(trt.Logger.ERROR)  # TensorRT uses the first logger that it gets for the whole process


class TensorRt:
    name: BackendName = "tensorrt"
    on_gpu = True

    def __init__(self) -> None:
        self._major = int(trt.__version__.partition(".")[0])
        if self._major < 10:
            raise UnavailableError(f"TensorRT {trt.__version__} is older than 10")
        try:
            status, count = runtime.cudaGetDeviceCount()
        except RuntimeError as error:  # some versions of the bindings raise where there is no driver
            raise UnavailableError(error) from None
        if not count:
            raise UnavailableError(f"no GPU answers ({status.name})")
        try:
            self.device = f"{describe_gpu()}, TensorRT {trt.__version__}"
            self._runtime = trt.Runtime(LOGGER)
        except (HullprintError, *BINDING_ERRORS) as error:
            raise UnavailableError(f"it cannot start on this GPU and driver ({error})") from None

    def load(self, model: bytes, workload: Workload) -> Graph:
        path = engine_path(user_cache_path("hullprint") / "engines", model, workload, self.device)
        try:
            engine = cached_engine(path, lambda: self._build(model, workload), self._runtime.deserialize_cuda_engine)
        except OSError as error:
            cause = f"TensorRT's engine cannot be kept in {path.parent} ({error.strerror})"
            raise HullprintError(cause, "Check its permissions and the free disk space.") from None
        except BINDING_ERRORS as error:
            raise HullprintError(
                f"TensorRT could not build the {workload.name} engine ({error})", BUILD_REMEDY
            ) from None
        if engine is None or (context := engine.create_execution_context()) is None:
            raise HullprintError(f"TensorRT cannot load {path}", "Check the GPU's free memory.")
        return _Engine(engine, context, self._runtime)

    def _build(self, model: bytes, workload: Workload) -> bytes:
        builder = trt.Builder(LOGGER)
        # From 11 on, every network is strongly typed.
        flags = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED) if self._major == 10 else 0
        network = builder.create_network(flags)
        parser = trt.OnnxParser(network, LOGGER)
        if not parser.parse(with_symmetric_ranges(model)):
            reason = parser.get_error(0).desc()
            raise HullprintError(f"TensorRT cannot read the {workload.name} graph ({reason})", BUILD_REMEDY)
        profile = builder.create_optimization_profile()
        config = builder.create_builder_config()
        profile.set_shape(network.get_input(0).name, workload.smallest, workload.usual, workload.largest)
        config.add_optimization_profile(profile)
        if (plan := builder.build_serialized_network(network, config)) is None:
            raise HullprintError(f"TensorRT could not build the {workload.name} engine", BUILD_REMEDY)
        return bytes(plan)


class _Engine:
    def __init__(self, engine: Any, context: Any, trt_runtime: Any) -> None:
        # The engine must outlive the context, and TensorRT's runtime must outlive the engine.
        self._context = context
        self._engine = engine
        self._runtime = trt_runtime
        names = [engine.get_tensor_name(number) for number in range(engine.num_io_tensors)]
        (self._input,) = (name for name in names if engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT)
        self._outputs = [name for name in names if name != self._input]
        self._buffers: dict[str, Buffer] = {}
        self._stream = Stream()
        self._lock = threading.Lock()

    def __call__(self, pictures: NDArray[Any]) -> Tensors:
        with self._lock:
            if not self._context.set_input_shape(self._input, pictures.shape):
                raise HullprintError(f"TensorRT's engine does not take the shape {pictures.shape}", BUILD_REMEDY)
            self._host_array(self._input)[:] = pictures
            outputs = {name: self._host_array(name) for name in self._outputs}
            self._buffers[self._input].upload(pictures.nbytes)
            if not self._context.execute_async_v3(int(self._stream.handle)):
                raise HullprintError("TensorRT could not run its engine", REMEDY)
            for name, output in outputs.items():
                self._buffers[name].download(output.nbytes)
            self._stream.wait()
            return [output.copy() for output in outputs.values()]

    def _host_array(self, name: str) -> NDArray[Any]:
        """A tensor's pinned memory, in its current shape. A buffer is replaced only if it is too small."""
        shape = tuple(self._context.get_tensor_shape(name))
        dtype = np.dtype(trt.nptype(self._engine.get_tensor_dtype(name)))
        size = math.prod(shape) * dtype.itemsize
        if name not in self._buffers or self._buffers[name].size < size:
            self._buffers[name] = Buffer(size, self._stream)
            self._context.set_tensor_address(name, self._buffers[name].on_device)
        return self._buffers[name].view(shape, dtype)
