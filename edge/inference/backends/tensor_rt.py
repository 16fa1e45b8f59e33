"""Runs the engines of TensorRT, or of TensorRT for RTX."""

import math
import threading
from typing import Any

import numpy as np
import onnx
from cuda.bindings import runtime
from numpy.typing import NDArray

from edge.core.errors import HullprintError
from edge.core.settings import BackendName
from edge.inference.backends.cuda_stream import REMEDY, Buffer, Stream, describe_gpu
from edge.inference.backends.engine_builder import BINDING_ERRORS, BUILD_REMEDY, EngineBuilder, Library
from edge.inference.backends.engines import stored_engine
from edge.inference.backends.gpu_access import access_advice
from edge.inference.backends.interface import Graph, Tensors, UnavailableError, Workload


class TensorRt:
    on_gpu = True

    def __init__(self, library: Library) -> None:
        self.name: BackendName = library
        try:
            status, count = runtime.cudaGetDeviceCount()
        except RuntimeError as error:  # some versions of the bindings raise where there is no driver
            raise UnavailableError(error) from None
        if not count:
            raise UnavailableError(f"no GPU answers ({status.name}){access_advice()}")
        try:
            gpu, capability = describe_gpu()
            self._builder = EngineBuilder(library, capability, gpu)
            self._runtime = self._builder.trt.Runtime(self._builder.logger)
        except (HullprintError, *BINDING_ERRORS) as error:
            raise UnavailableError(f"it cannot start on this GPU and driver ({error})") from None
        self.device = f"{gpu}, version {self._builder.trt.__version__}"

    def load(self, model: bytes, workload: Workload) -> Graph:
        builder = self._builder
        engine = stored_engine(model, workload, builder.target, builder.build, self._runtime.deserialize_cuda_engine)
        if engine is None or (context := engine.create_execution_context()) is None:
            raise HullprintError(f"TensorRT cannot load the {workload.name} engine", "Check the GPU's free memory.")
        outputs = [one.name for one in onnx.load_from_string(model).graph.output]  # an engine need not keep the order
        return _Engine(builder.trt, self._runtime, engine, context, outputs)


class _Engine:
    def __init__(self, trt: Any, trt_runtime: Any, engine: Any, context: Any, outputs: list[str]) -> None:
        # The engine must outlive the context, and TensorRT's runtime must outlive the engine.
        self._context = context
        self._engine = engine
        self._runtime = trt_runtime
        names = [engine.get_tensor_name(number) for number in range(engine.num_io_tensors)]
        (self._input,) = (name for name in names if engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT)
        self._outputs = outputs
        self._dtypes = {name: np.dtype(trt.nptype(engine.get_tensor_dtype(name))) for name in names}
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
        dtype = self._dtypes[name]
        size = math.prod(shape) * dtype.itemsize
        if name not in self._buffers or self._buffers[name].size < size:
            self._buffers[name] = Buffer(size, self._stream)
            self._context.set_tensor_address(name, self._buffers[name].on_device)
        return self._buffers[name].view(shape, dtype)
