"""The whole of retraining: from a site's gallery to a new bundle, and advice on whether to use it."""

import json
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from edge.app.models import Models
from edge.app.state_folder import open_to_change
from edge.core.command_line import progress
from edge.core.errors import HullprintError
from edge.core.settings import Site
from edge.inference.bundle import Bundle
from edge.inference.verifier import FILE_NAME as VERIFIER_FILE
from edge.reid.embeddings import Embeddings
from edge.store.backup import copy_gallery
from edge.store.database import FILE_NAME as GALLERY_FILE
from edge.store.gallery import Gallery
from edge.store.packing import unpack_crops
from trainer.bundling import export_run
from trainer.data.holdout import held_out
from trainer.data.non_vessels import marked_pictures
from trainer.engine.loop import start_accelerator
from trainer.identity.trained import FILE_NAME, TrainedIdentity
from trainer.identity.warm_start import identifier_of
from trainer.networks import cohort
from trainer.retraining.calibration import TrackPairs, recalibrated
from trainer.retraining.labels import GalleryLabels, read_labels
from trainer.retraining.model_comparison import BundleScores, ModelComparison
from trainer.retraining.recipe import RetrainingRecipe
from trainer.retraining.tuning import tune, with_look_alikes_open
from trainer.retraining.windows import read_windows
from trainer.verifier.tokens import TokenCache
from trainer.verifier.tuning import MOST_VESSELS, tuned_for_site

log = logging.getLogger(__name__)

FEWEST_VESSELS = 8
INT8_CROPS = 64


def retrain(data: Path, models: Path | None, recipe: RetrainingRecipe, out: Path) -> ModelComparison:
    """Resumes from what `out` already holds."""
    base = Bundle.open(models)
    if (out / "bundle").resolve() == base.folder.resolve():
        raise HullprintError(f"{base.folder} would be overwritten", "Choose a new --out folder.")
    labels = _labels_of_copy(data, base, recipe, out / "gallery")
    names = np.array(labels.names)
    least = 2 / len(labels.open)
    is_set_aside = np.isin(names, list(held_out(names, min(max(recipe.held_out, least), 1 - least))))
    training = np.flatnonzero(~is_set_aside)
    set_aside = np.flatnonzero(is_set_aside[labels.vessel])
    log.info("%d tracks of %d vessels, of which %d are set aside", len(labels.tracks), len(names), is_set_aside.sum())

    identifier = identifier_of(base, recipe.brighten)
    manifest = base.manifest.identity
    identifier.to(start_accelerator(recipe.loop).device)
    windows = read_windows(labels, identifier, recipe, out / "tokens", base.manifest.model_id)
    originals = np.flatnonzero(windows.is_own)
    training_labels = with_look_alikes_open(labels, windows.embedded(identifier, originals), manifest.calibration)
    tune(identifier, windows, training_labels, training, recipe, out)
    first_tracks = np.unique(labels.vessel, return_index=True)[1][training][: cohort.SIZE]
    identifier.cohort.fit(torch.from_numpy(windows.embedded(identifier, originals[first_tracks]).mcformer))

    pairs = TrackPairs.of(windows.embedded(identifier, originals[set_aside]), set_aside, labels)
    fused = recalibrated(manifest.calibration, pairs)
    without_completion = replace(pairs, comparison=pairs.comparison.without_completion())
    baseline = recalibrated(manifest.calibration_without_completion, without_completion)
    trained = TrainedIdentity(
        identifier.cpu(),
        fused,
        baseline,
        names[~is_set_aside].tolist(),
        names[is_set_aside].tolist(),
        manifest.decision,
        bow=manifest.bow,
    )
    trained.save(out / FILE_NAME)
    samples = _written_samples(labels, out / "int8-crops") if "int8" in base.precisions("crop") else None
    verifier = _tuned_verifier(base, labels, recipe, out)
    export_run(out, {"--base": models, "--verifier": verifier, "--int8-crops": samples})

    present, new = (_bundle_scores(folder, labels, set_aside) for folder in (base.folder, out / "bundle"))
    comparison = ModelComparison(present, new, pairs.vessel[pairs.same])
    (out / "contest.json").write_text(json.dumps(comparison.figures(), indent=1) + "\n")
    return comparison


def _labels_of_copy(data: Path, base: Bundle, recipe: RetrainingRecipe, folder: Path) -> GalleryLabels:
    """Read the labels from a copy of the gallery. The original may change, and a resumed run needs the same tracks."""
    if resumed := (folder / GALLERY_FILE).exists():
        log.info("Resuming with the copy of the gallery in %s", folder)
    else:
        copy_gallery(data, folder / GALLERY_FILE)
    with open_to_change(folder) as connection:
        gallery = Gallery(connection)
        labels = read_labels(gallery, recipe.most_tracks)
        model_id = gallery.model_id
    if len(labels.open) < FEWEST_VESSELS:
        if not resumed:
            (folder / GALLERY_FILE).unlink()
        cause = f"{data} holds pictures of {len(labels.open)} vessels"
        raise HullprintError(cause, f"Let at least {FEWEST_VESSELS} pass first; a few hundred teach much more.")
    if model_id not in ("none", base.manifest.model_id):
        log.warning("The daemon ran with model %s. To start from that one, give it with --models.", model_id)
    return labels


def _tuned_verifier(base: Bundle, labels: GalleryLabels, recipe: RetrainingRecipe, out: Path) -> Path | None:
    """The base's verifier, after it has learned the things that operators marked as not vessels.

    None if there is nothing to learn. The export then keeps the base's.
    """
    verifier = base.verifier()
    marked = marked_pictures(out / "gallery")
    if not (verifier and marked):
        return None
    log.info("The verifier learns %d pictures that are marked as not a vessel", len(marked))
    vessels = [unpack_crops(crops[:1])[0].picture for crops in labels.crops[:MOST_VESSELS]]
    token_of = TokenCache(Models(Site(models=base.folder, backend="cpu")).embedder, out / "verifier")
    (out / VERIFIER_FILE).write_bytes(tuned_for_site(verifier, marked, vessels, token_of, recipe.seed).stored())
    return out / VERIFIER_FILE


def _written_samples(labels: GalleryLabels, folder: Path) -> Path:
    """Write crops of the site's vessels, on which the export calibrates the graph in 8 bits."""
    folder.mkdir(exist_ok=True)
    for number, crops in enumerate(labels.crops[:INT8_CROPS]):
        Image.fromarray(unpack_crops(crops[:1])[0].picture).save(folder / f"{number:02}.png")
    return folder


def _bundle_scores(bundle: Path, labels: GalleryLabels, tracks: NDArray[np.int64]) -> BundleScores:
    """Score the bundle on these tracks, with the code that a daemon runs on a CPU."""
    embedder = Models(Site(models=bundle, backend="cpu")).embedder
    embedded = [embedder.embed(unpack_crops(labels.crops[one])) for one in progress(list(tracks), "Comparing")]
    pairs = TrackPairs.of(Embeddings.joined(embedded), tracks, labels)
    return BundleScores.of(pairs, embedder.manifest)
