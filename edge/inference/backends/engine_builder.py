"""Builds engines with TensorRT 10 or 11, or with TensorRT for RTX, which has the same API and needs no GPU for it.

Networks are strongly typed: their precision is whatever the ONNX graph says.
"""

import importlib
from functools import cache
from typing import Any, Literal

from edge.core.errors import HullprintError
from edge.inference.backends.engines import with_symmetric_ranges
from edge.inference.backends.interface import UnavailableError, Workload

Library = Literal["tensorrt", "tensorrt-rtx"]

BUILD_REMEDY = "Set another `precision`, or `backend: cuda`."
BINDING_ERRORS = (RuntimeError, TypeError, ValueError)  # a constructor that fails in C++ raises TypeError


class EngineBuilder:
    def __init__(self, library: Library, capability: str, gpu: str = "") -> None:
        """`capability` is the GPU's compute capability, such as 8.6, and `gpu` is its name if it is in this machine."""
        self.trt = importlib.import_module(library.replace("-", "_"))
        self.logger = _logger(self.trt)
        self._architecture = None
        version = self.trt.__version__
        if library == "tensorrt":
            if int(version.partition(".")[0]) < 10:
                raise UnavailableError(f"TensorRT {version} is older than 10")
            self.target = f"{gpu}, compute capability {capability}, TensorRT {version}"
            return
        members = self.trt.ComputeCapability.__members__
        known = {f"{name[2:-1]}.{name[-1]}": one for name, one in members.items() if name.startswith("SM")}
        if capability not in known:
            raise UnavailableError(f"TensorRT for RTX builds for {', '.join(known)}, and not for {capability}")
        self._architecture = known[capability]
        self.target = f"compute capability {capability}, TensorRT for RTX {version}"  # its engines fit any such card

    def build(self, model: bytes, workload: Workload) -> bytes:
        cause = f"TensorRT could not build the {workload.name} engine"
        try:
            builder = self.trt.Builder(self.logger)
            network, _parser = self.parse(builder, model, workload.name)
            profile = builder.create_optimization_profile()
            profile.set_shape(network.get_input(0).name, workload.smallest, workload.usual, workload.largest)
            config = builder.create_builder_config()
            config.add_optimization_profile(profile)
            if self._architecture is not None:
                config.num_compute_capabilities = 1
                config.set_compute_capability(self._architecture, 0)
            plan = builder.build_serialized_network(network, config)
        except BINDING_ERRORS as error:
            raise HullprintError(f"{cause} ({error})", BUILD_REMEDY) from None
        if plan is None:
            raise HullprintError(cause, BUILD_REMEDY)
        return bytes(plan)

    def parse(self, builder: Any, model: bytes, name: str) -> tuple[Any, Any]:
        """The network, and its parser, which owns the weights and so has to be kept."""
        # Only TensorRT 10 has networks that are not strongly typed.
        is_10 = self.trt.__version__.startswith("10.")
        flags = 1 << int(self.trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED) if is_10 else 0
        network = builder.create_network(flags)
        parser = self.trt.OnnxParser(network, self.logger)
        if not parser.parse(with_symmetric_ranges(model)):
            raise HullprintError(f"TensorRT cannot read the {name} graph ({parser.get_error(0).desc()})", BUILD_REMEDY)
        return network, parser


@cache
def _logger(trt: Any) -> Any:
    """TensorRT uses the first logger that it gets for the whole process."""
    return trt.Logger(trt.Logger.ERROR)
