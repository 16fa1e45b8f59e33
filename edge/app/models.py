"""Puts a bundle's graphs on a back end, with the machine's cores shared out between them."""

import logging
import os
from dataclasses import dataclass, field
from functools import cached_property

from platformdirs import user_cache_path

from edge.app.allocator import give_back_memory
from edge.core.errors import HullprintError
from edge.core.scaling import SIDE_MULTIPLE, scaled_size
from edge.core.settings import Precision, Site
from edge.detect.detector import Detector
from edge.detect.roi_scheduler import CLOSE_UP_SIDE
from edge.inference.backends.choice import choose_backend
from edge.inference.backends.interface import Backend, Graph, Workload
from edge.inference.backends.onnx_runtime import Session
from edge.inference.backends.timing import fastest_backend
from edge.inference.batcher import Batcher
from edge.inference.bundle import Bundle
from edge.inference.parity import BackendGraph, check_agreement, probes
from edge.reid.embedder import Embedder
from edge.text.loading import load_reader
from edge.text.model_files import is_switched_off
from edge.text.reader import TextReader

log = logging.getLogger(__name__)

MOST_THREADS = 8  # these graphs are too small to gain from more
LARGEST_BATCH = 8


@dataclass
class Models:
    """Each model is loaded when it is first used."""

    site: Site
    live: bool = False
    bundle: Bundle = field(init=False)
    backends: dict[BackendGraph, Backend] = field(init=False)
    precisions: dict[BackendGraph, Precision] = field(init=False)

    def __post_init__(self) -> None:
        self.bundle = Bundle.open(self.site.models, self.site.trunk)
        backend = choose_backend(self.site.backend)
        self.backends = {"detector": backend, "crop": backend}
        self.precisions = {"detector": self._precision("detector"), "crop": self._precision("crop")}

    def __str__(self) -> str:
        precisions = ", ".join(f"{name} in {precision}" for name, precision in self.precisions.items())
        if self.backends["crop"].name != self.backend.name:
            precisions += f" on {self.backends['crop'].name}"
        manifest = self.bundle.manifest
        device = f"{self.backend.name} ({self.backend.device})"
        return f"Bundle {manifest.bundle_id} with identity model {manifest.model_id} on {device}: {precisions}"

    @property
    def backend(self) -> Backend:
        """The detector's. With `auto`, it changes if the detector cannot be loaded on it."""
        return self.backends["detector"]

    @cached_property
    def detector(self) -> Detector:
        loaded = self._ready("detector")
        # A batch's rounding depends on who else is in it, and recordings must give the same decisions on every run.
        batch = LARGEST_BATCH if self.backend.on_gpu and self.live else 1
        graph = Batcher(loaded, self.workload("detector").callers, batch)
        return Detector(graph, self.bundle.manifest.detector, whole_frames=self.backend.on_gpu)

    @cached_property
    def embedder(self) -> Embedder:
        return Embedder(self.bundle, Batcher(self._ready("crop"), at_once=1, largest_batch=1, name="trunk"))

    @cached_property
    def reader(self) -> TextReader:
        reader = load_reader(self.site, self.backend, 1 if self.site.cameras else self.workload("crop").threads)
        give_back_memory()
        return reader

    def reader_if_available(self) -> tuple[TextReader | None, str | None]:
        """The reader, unless reading is switched off. If its models cannot be had, the reason is returned instead."""
        if not self.site.text.enabled or is_switched_off():
            return None, None
        try:
            return self.reader, None
        except HullprintError as error:
            log.warning("Painted names are not read: %s", error)
            return None, str(error)

    def load(self, name: BackendGraph) -> Graph:
        return self.backends[name].load(self.bundle.graph(name, self.precisions[name]), self.workload(name))

    def check(self, name: BackendGraph, graph: Graph) -> float:
        _, height, width, _ = self.workload(name).usual
        exact, remedy = Session(self.bundle.graph(name)), "Set another `precision` or `backend`."
        return check_agreement(name, self.precisions[name], exact, graph, probes(name, width, height), remedy)

    def workload(self, name: BackendGraph) -> Workload:
        """Cameras detect side by side, each on few cores: that is quicker than each in turn on all."""
        cores = self.site.threads or usable_cores()
        # Even one camera keeps two threads busy: one decodes and detects, while another embeds.
        cameras = max(len(self.site.cameras), 2) if self.site.cameras else 1
        if name == "crop":
            identity = self.bundle.manifest.identity
            one, window = ((count, identity.crop[1], identity.crop[0], 3) for count in (1, identity.window))
            return Workload(name, one, one, window, threads=min(max(cores // min(cameras, 2), 1), MOST_THREADS))
        side = max(one.side for one in self.bundle.manifest.detector.passes)
        width, height = scaled_size(side, 1920, 1080)
        longest = max(side, CLOSE_UP_SIDE) + SIDE_MULTIPLE
        shapes = (1, SIDE_MULTIPLE, SIDE_MULTIPLE, 3), (1, height, width, 3), (LARGEST_BATCH, longest, longest, 3)
        callers = 1 if self.backend.on_gpu else min(cameras, cores)
        return Workload(name, *shapes, callers, min(cores // callers, MOST_THREADS))

    def _ready(self, name: BackendGraph) -> Graph:
        while True:
            backend = self.backends[name]
            model = self.bundle.graph(name, self.precisions[name])  # another back end cannot repair a faulty bundle
            try:
                if self.site.backend == "auto" and backend.name == "openvino":  # it is slower on some processors
                    folder = user_cache_path("hullprint") / "backends"
                    backend = fastest_backend([backend, choose_backend("cpu")], model, self.workload(name), folder)
                    self.backends[name] = backend
                graph = backend.load(model, self.workload(name))
                del model
                if backend.name != "cpu":  # the export has checked that one
                    self.check(name, graph)
            except HullprintError as error:
                if self.site.backend != "auto" or backend.name == "cpu":
                    raise
                self.backends[name] = choose_backend("auto", after=backend.name)
                self.precisions[name] = self._precision(name)
                log.warning(
                    "The %s graph goes to %s instead of %s: %s", name, self.backends[name].name, backend.name, error
                )
            else:
                give_back_memory()
                return graph

    def _precision(self, name: BackendGraph) -> Precision:
        held, wanted = self.bundle.precisions(name), self.site.precision
        if wanted == "auto":
            quickest: Precision = "fp16" if self.backends[name].on_gpu else "int8"
            return quickest if quickest in held else "fp32"
        if wanted not in {*self.bundle.precisions("detector"), *self.bundle.precisions("crop")}:
            cause = f"{self.bundle.folder} holds no graph in {wanted}"
            raise HullprintError(cause, "Set `precision` to auto, or export the bundle with it.")
        return wanted if wanted in held else "fp32"


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
