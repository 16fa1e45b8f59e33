"""Chooses a back end: the one asked for, or the best that the machine has."""

import importlib
import logging
from typing import Literal

from edge.core.errors import HullprintError
from edge.core.settings import BackendName
from edge.inference.backends.gpu_access import has_driver
from edge.inference.backends.interface import Backend, UnavailableError

log = logging.getLogger(__name__)

BEST_FIRST: tuple[BackendName, ...] = ("tensorrt", "tensorrt-rtx", "cuda", "openvino", "cpu")
REMEDY = "See docs/speed.md for how to install it, or set `backend` to auto."


class NotInstalledError(UnavailableError):
    pass


def start_backend(name: BackendName) -> Backend:
    from edge.inference.backends.onnx_runtime import Cpu, Cuda, has_cuda

    if name == "tensorrt-rtx" and not has_driver():  # it may be there only to build for another machine
        raise NotInstalledError("NVIDIA's driver is not installed")
    try:
        if name == "tensorrt" or name == "tensorrt-rtx":
            importlib.import_module(name.replace("-", "_"))  # torch, too, installs the CUDA bindings
            from edge.inference.backends.tensor_rt import TensorRt

            return TensorRt(name)
        if name == "openvino":
            from edge.inference.backends.open_vino import OpenVino

            return OpenVino()
    except ImportError as error:  # a library that is installed but cannot be loaded gets a warning
        missing = isinstance(error, ModuleNotFoundError)
        raise NotInstalledError(f"{error.name} is not installed") if missing else UnavailableError(error) from None
    if name == "cuda" and not has_cuda():
        raise NotInstalledError("onnxruntime-gpu is not installed")
    return Cuda() if name == "cuda" else Cpu()


def choose_backend(wanted: BackendName | Literal["auto"], after: BackendName | None = None) -> Backend:
    """`after` is a back end that has failed. `auto` then tries only those that rank below it."""
    remaining = BEST_FIRST[BEST_FIRST.index(after) + 1 :] if after else BEST_FIRST
    for name in remaining if wanted == "auto" else (wanted,):
        try:
            return start_backend(name)
        except UnavailableError as reason:
            if wanted == "auto" and not isinstance(reason, NotInstalledError):
                log.warning("The back end %s is installed but not used: %s", name, reason)
            cause = f"The back end {name} is not active: {reason}"
    raise HullprintError(cause, REMEDY)
