"""Builds TensorRT engines ahead of time, into the cache that the daemon reads. This needs no torch."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from edge.app.models import Models
from edge.core.errors import HullprintError
from edge.core.settings import BackendName, Site
from edge.inference.backends.choice import start_backend
from edge.inference.backends.engine_builder import EngineBuilder
from edge.inference.backends.engines import engine_folder, stored_engine
from edge.inference.backends.interface import UnavailableError, Workload
from edge.text.loading import text_graphs
from edge.text.model_files import is_switched_off, load_text_models

log = logging.getLogger(__name__)

REMEDY = "See docs/speed.md for how to install it. For an RTX card in another machine, give --gpu."


def local_tensorrt() -> BackendName:
    """The one of the two that the daemon would take on this machine."""
    try:
        return start_backend("tensorrt").name
    except UnavailableError as reason:
        with suppress(UnavailableError):
            return start_backend("tensorrt-rtx").name
        raise HullprintError(f"The back end tensorrt is not active: {reason}", REMEDY) from None


def builder_for(capability: str) -> EngineBuilder:
    try:
        return EngineBuilder("tensorrt-rtx", capability)
    except ImportError as error:
        remedy = "In Hullprint's checkout, run: pip install '.[tensorrt-rtx]'"
        raise HullprintError(f"TensorRT for RTX cannot be loaded ({error})", remedy) from None
    except UnavailableError as reason:
        raise HullprintError(str(reason), "Give --gpu what `nvidia-smi --query-gpu=compute_cap` prints.") from None


def build_and_check(bundle: Path | None, backend: BackendName) -> None:
    """For this machine's GPU."""
    models = Models(Site(models=bundle, backend=backend))
    for name in list(models.precisions):
        for precision in models.bundle.precisions(name):
            models.precisions[name] = precision
            error = models.check(name, models.load(name))
            log.info("The %s engine in %s differs from the exact graph by %.2g", name, precision, error)
    if models.reader_if_available()[0]:
        log.info("The text models' engines read a test picture")


def build_for_another_machine(bundle: Path | None, builder: EngineBuilder) -> None:
    """The daemon checks each engine when it starts."""
    for model, workload in gpu_graphs(bundle):
        stored_engine(model, workload, builder.target, builder.build, load=len)
    log.info("The engines for %s are in %s. Copy that folder to the daemon's machine.", builder.target, engine_folder())


def gpu_graphs(bundle: Path | None) -> Iterator[tuple[bytes, Workload]]:
    """Every graph that a GPU would run, in every precision."""
    models = Models(Site(models=bundle, backend="cpu"))
    for name in models.precisions:
        for precision in models.bundle.precisions(name):
            yield models.bundle.graph(name, precision), models.workload(name)
    try:
        yield from () if is_switched_off() else text_graphs(load_text_models(None))
    except HullprintError as error:
        log.warning("The text models get no engines: %s", error)
