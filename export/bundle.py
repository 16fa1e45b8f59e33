"""Writes a model bundle."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from edge.core.errors import HullprintError
from edge.core.settings import Precision
from edge.inference.bundle import MANIFEST, Bundle, GraphName, file_name
from edge.inference.manifest import Manifest
from export.graphs import Exporter
from trainer.identity.trained import TrainedIdentity

log = logging.getLogger(__name__)

IDENTITY_GRAPHS: tuple[GraphName, ...] = ("crop", "window", "correlate")
PLAIN = Exporter()
GRAPH_SUFFIXES = (".onnx", ".weights")


def write_bundle(
    out: Path,
    identity: TrainedIdentity | None,
    detector: Path | None = None,
    *,
    classes: Sequence[str] = (),
    base: Path | None = None,
    exporter: Exporter = PLAIN,
) -> None:
    """Models that are not given are copied from `base`, or the starter. Nothing is written until all checks pass."""
    if (
        out.exists()
        and not (out / MANIFEST).exists()
        and any(one.suffix not in (*GRAPH_SUFFIXES, ".partial", ".md") for one in out.iterdir())
    ):
        raise HullprintError(f"{out} holds other files than a bundle's", "Give a new folder.")
    if detector:
        detector_files, detector_manifest = exporter.detector(detector, classes)
    else:
        base_bundle = Bundle.open(base)
        detector_files = base_bundle.files("detector")
        detector_manifest = base_bundle.manifest.detector
    if identity:
        identity_files, identity_manifest = exporter.identity(identity)
    else:
        base_bundle = Bundle.open(base)
        identity_files = {name: file for graph in IDENTITY_GRAPHS for name, file in base_bundle.files(graph).items()}
        identity_manifest = base_bundle.manifest.identity

    files = detector_files | identity_files
    checksums = {name: hashlib.sha256(file).hexdigest() for name, file in files.items()}
    model_id = hashlib.sha256("".join(checksums[name] for name in sorted(identity_files)).encode()).hexdigest()[:12]
    manifest = Manifest(model_id=model_id, checksums=checksums, detector=detector_manifest, identity=identity_manifest)
    files[MANIFEST] = f"{manifest.model_dump_json(indent=1)}\n".encode()
    out.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (out / f"{name}.partial").write_bytes(content)
    for name in files:
        (out / f"{name}.partial").replace(out / name)
    for graph in ("detector", "crop"):  # delete precisions that are left over from an earlier export
        for name in {file_name(graph, precision) for precision in get_args(Precision)} - set(files):
            (out / name).unlink(missing_ok=True)
    log.info("Wrote model %s to %s", model_id, out)
