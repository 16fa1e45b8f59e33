"""Writes a model bundle."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path

from edge.errors import HullprintError
from edge.models.bundle import MANIFEST, Bundle, GraphName, Manifest
from export.graphs import Exporter
from export.quantise import quantised
from trainer.identity.trained import Trained

log = logging.getLogger(__name__)

IDENTITY_GRAPHS: tuple[GraphName, ...] = ("crop", "window", "correlate")


def write_bundle(
    out: Path,
    identity: Trained | None,
    detector: Path | None = None,
    *,
    classes: Sequence[str] = (),
    base: Path | None = None,
    compact: bool = False,
    int8_frames: Path | None = None,
) -> None:
    """What is not given comes from the `base` bundle, or the starter. Nothing is written until every check passes."""
    if (
        out.exists()
        and not (out / MANIFEST).exists()
        and any(one.suffix not in (".onnx", ".partial", ".md") for one in out.iterdir())
    ):
        raise HullprintError(f"{out} holds other files than a bundle's", "Give a new folder.")
    exporter = Exporter(compact)
    if detector and int8_frames:
        graphs, detector_manifest = Exporter().detector(detector, classes)
        graphs["detector"] = quantised(graphs["detector"], detector_manifest.looks, int8_frames)
    elif detector:
        graphs, detector_manifest = exporter.detector(detector, classes)
    else:
        inherited = Bundle.open(base)
        graphs, detector_manifest = {"detector": inherited.path("detector").read_bytes()}, inherited.manifest.detector
    if identity:
        identity_graphs, identity_manifest = exporter.identity(identity)
    else:
        inherited = Bundle.open(base)
        identity_graphs = {name: inherited.path(name).read_bytes() for name in IDENTITY_GRAPHS}
        identity_manifest = inherited.manifest.identity
    graphs |= identity_graphs

    checksums = {name: hashlib.sha256(graph).hexdigest() for name, graph in graphs.items()}
    model_id = hashlib.sha256("".join(checksums[name] for name in IDENTITY_GRAPHS).encode()).hexdigest()[:12]
    manifest = Manifest(model_id=model_id, checksums=checksums, detector=detector_manifest, identity=identity_manifest)
    files = {f"{name}.onnx": graph for name, graph in graphs.items()} | {
        MANIFEST: f"{manifest.model_dump_json(indent=1)}\n".encode()
    }
    out.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (out / f"{name}.partial").write_bytes(content)
    for name in files:
        (out / f"{name}.partial").replace(out / name)
    log.info("Wrote model %s to %s", model_id, out)
