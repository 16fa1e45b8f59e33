"""Builds TensorRT engines ahead of time, into the cache that the daemon reads."""

import logging
from pathlib import Path

from edge.app.models import Models
from edge.core.settings import Site

log = logging.getLogger(__name__)


def build_engines(bundle: Path) -> None:
    models = Models(Site(models=bundle, backend="tensorrt"))
    for name in list(models.precisions):
        for precision in models.bundle.precisions(name):
            models.precisions[name] = precision
            error = models.check(name, models.load(name))
            log.info("The %s engine in %s differs from the exact graph by %.2g", name, precision, error)
