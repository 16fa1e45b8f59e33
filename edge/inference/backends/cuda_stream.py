"""One CUDA stream, and the pinned buffers that it copies through."""

import ctypes
import weakref
from typing import Any

import numpy as np
from cuda.bindings import runtime
from numpy.typing import DTypeLike, NDArray

from edge.core.errors import HullprintError

REMEDY = "Check the GPU with nvidia-smi, and start again."


def call(function: Any, *arguments: Any) -> Any:
    """The bindings return a status, and then the result if there is one."""
    status, *result = function(*arguments)
    if status != runtime.cudaError_t.cudaSuccess:
        raise HullprintError(f"{function.__name__} failed with {status.name}", REMEDY)
    return result[0] if result else None


def describe_gpu() -> tuple[str, str]:
    """Its name and its compute capability."""
    gpu = call(runtime.cudaGetDeviceProperties, 0)
    return gpu.name.decode(), f"{gpu.major}.{gpu.minor}"


class Stream:
    def __init__(self) -> None:
        self.handle = call(runtime.cudaStreamCreate)
        weakref.finalize(self, runtime.cudaStreamDestroy, self.handle)

    def wait(self) -> None:
        call(runtime.cudaStreamSynchronize, self.handle)


class Buffer:
    """Memory of one size on the GPU and on the host. The host side is pinned, so that copies are asynchronous."""

    def __init__(self, size: int, stream: Stream) -> None:
        self.size = size
        self._stream = stream
        self.on_device = int(call(runtime.cudaMalloc, size))
        weakref.finalize(self, runtime.cudaFree, self.on_device)
        self._on_host = int(call(runtime.cudaMallocHost, size))
        weakref.finalize(self, runtime.cudaFreeHost, self._on_host)
        self._bytes = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(self._on_host))

    def view(self, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        return np.ndarray(shape, dtype, self._bytes)

    def upload(self, size: int) -> None:
        kind = runtime.cudaMemcpyKind.cudaMemcpyHostToDevice
        call(runtime.cudaMemcpyAsync, self.on_device, self._on_host, size, kind, self._stream.handle)

    def download(self, size: int) -> None:
        kind = runtime.cudaMemcpyKind.cudaMemcpyDeviceToHost
        call(runtime.cudaMemcpyAsync, self._on_host, self.on_device, size, kind, self._stream.handle)
