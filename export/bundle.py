"""Writes a model bundle."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import numpy as np
import torch
from safetensors import SafetensorError

from edge.core.errors import HullprintError
from edge.core.settings import Precision
from edge.inference.bundle import MANIFEST, Bundle, GraphName, file_name
from edge.inference.manifest import Manifest
from edge.inference.parity import probes
from edge.inference.verifier import FEATURE, Verifier
from edge.inference.verifier import FILE_NAME as VERIFIER_FILE
from export.graphs import Exporter
from trainer.identity.trained import TrainedIdentity

log = logging.getLogger(__name__)

IDENTITY_GRAPHS: tuple[GraphName, ...] = ("crop", "window", "correlate")
PLAIN = Exporter()
GRAPH_SUFFIXES = (".onnx", ".weights")
SAME_TRUNK_COSINE = 0.9  # of two class tokens for one picture, of which one may come from a graph in 8 bits


def write_bundle(
    out: Path,
    identity: TrainedIdentity | None,
    detector: Path | None = None,
    *,
    verifier: Verifier | None = None,
    classes: Sequence[str] = (),
    base: Path | None = None,
    exporter: Exporter = PLAIN,
) -> None:
    """Models that are not given are copied from `base`, or the starter. Nothing is written until all checks pass."""
    if (
        out.exists()
        and not (out / MANIFEST).exists()
        and any(
            one.suffix not in (*GRAPH_SUFFIXES, ".partial", ".md") and one.name != VERIFIER_FILE
            for one in out.iterdir()
        )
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
    verifier = verifier or Bundle.open(base).verifier()
    if verifier and (identity is None or _fits(verifier, identity)):
        files[VERIFIER_FILE] = verifier.stored()
    elif verifier:
        log.warning(
            "The verifier is for another trunk, and is left out. Give the bundle that the models started from"
            " in --base, or train one with `python -m trainer verifier`."
        )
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
    if VERIFIER_FILE not in files:
        (out / VERIFIER_FILE).unlink(missing_ok=True)
    log.info("Wrote bundle %s, with identity model %s, to %s", manifest.bundle_id, model_id, out)


def read_verifier(path: Path) -> Verifier:
    try:
        return Verifier.from_stored(path.read_bytes())
    except (SafetensorError, KeyError, TypeError):
        raise HullprintError(
            f"{path} holds no verifier", f"Give the {VERIFIER_FILE} of `python -m trainer verifier`."
        ) from None


@torch.no_grad()
def _fits(verifier: Verifier, identity: TrainedIdentity) -> bool:
    """Whether these identity models give the class token that the verifier was trained on."""
    network = identity.identifier.eval()
    probe = torch.from_numpy(probes("crop", *network.recipe.crop)[0][None])
    (token,) = verifier.tokens(network.read_crops(probe)[FEATURE].numpy())
    if token.shape != verifier.probe_token.shape:
        return False
    lengths = np.linalg.norm(token) * np.linalg.norm(verifier.probe_token)
    return bool(token @ verifier.probe_token >= SAME_TRUNK_COSINE * lengths)
