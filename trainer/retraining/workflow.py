"""The whole of retraining: from a site's gallery to a new bundle, and advice on whether to use it."""

import json
import logging
from pathlib import Path

import numpy as np
from PIL import Image

from edge.app.allocator import give_back_memory
from edge.app.models import Models
from edge.app.state_folder import open_to_change
from edge.core.errors import HullprintError
from edge.core.settings import Site
from edge.identity.labels import SiteLabels
from edge.identity.questions import questions
from edge.inference.bundle import Bundle
from edge.inference.verifier import FILE_NAME as VERIFIER_FILE
from edge.store.backup import copy_gallery
from edge.store.database import FILE_NAME as GALLERY_FILE
from edge.store.gallery import Gallery
from edge.store.packing import unpack_crops
from trainer.bundling import export_run
from trainer.data.non_vessels import marked_pictures
from trainer.engine.loop import start_accelerator
from trainer.identity.trained import FILE_NAME, TrainedIdentity
from trainer.identity.warm_start import identifier_of
from trainer.retraining.contest import Contest, judged
from trainer.retraining.labels import Split, TrainingLabels
from trainer.retraining.recipe import RetrainingRecipe
from trainer.retraining.tuning import tune, with_look_alikes_open
from trainer.retraining.windows import read_windows
from trainer.verifier.tokens import TokenCache
from trainer.verifier.tuning import MOST_VESSELS, tuned_for_site

log = logging.getLogger(__name__)

INT8_CROPS = 64
CONTEST_FILE = "contest.json"


def retrain(data: Path, models: Path | None, recipe: RetrainingRecipe, out: Path) -> str:
    """Returns the advice. Resumes from what `out` already holds."""
    base = Bundle.open(models)
    if (out / "bundle").resolve() == base.folder.resolve():
        raise HullprintError(f"{base.folder} would be overwritten", "Choose a new --out folder.")
    if "patches" not in base.manifest.identity.description:
        raise HullprintError(
            f"{base.folder} has no patch head to retrain", "Leave out --models, to start from the starter."
        )
    # The original may change, and a resumed run needs the same tracks.
    if (copy := out / "gallery" / GALLERY_FILE).exists():
        log.info("Resuming with the copy of the gallery in %s", copy.parent)
    else:
        copy_gallery(data, copy)
    with open_to_change(copy.parent) as connection:
        gallery = Gallery(connection)
        if gallery.model_id not in ("none", base.manifest.model_id):
            log.warning(
                "The daemon ran with model %s. To start from that one, give it with --models.", gallery.model_id
            )
        labels = SiteLabels(gallery)
        split = Split.of(labels, recipe)
        open_questions = (
            f"{len(questions(gallery))} questions are open in the console's Review, and each answer is a label."
        )
        if split.returning >= recipe.fewest_returning:
            log.info("%s", open_questions)
            _write_bundle(base, models, TrainingLabels.of(gallery, labels, split.training), recipe, out)
            contest = Contest(*(judged(one, gallery, labels, split) for one in (base.folder, out / "bundle")))
            (out / CONTEST_FILE).write_text(json.dumps(contest.figures(), indent=1) + "\n")
            return str(contest)
    copy.unlink()  # so that the same command reads the gallery again
    (out / CONTEST_FILE).write_text(json.dumps({"advice": "too few", "returning_vessels": split.returning}) + "\n")
    return (
        f"Keep the present bundle. Nothing was trained: it takes {recipe.fewest_returning} vessels with a labelled"
        f" return to set aside, and there are {split.returning}.\n"
        f"{open_questions} So is each passage that AIS or painted text names."
    )


def _write_bundle(
    base: Bundle, models: Path | None, labels: TrainingLabels, recipe: RetrainingRecipe, out: Path
) -> None:
    """The calibration and the decision stay. People label the hard cases, and a fit to those alone would be far off."""
    log.info("Training on %d tracks of %d vessels", len(labels.tracks), len(labels.open))
    identifier = identifier_of(base, recipe.brighten)
    manifest = base.manifest.identity
    own = identifier.recipe.model_copy(update={"defaults": manifest.defaults})
    identifier.to(start_accelerator(recipe.loop).device).recipe = own
    windows = read_windows(labels, identifier, recipe, out / "tokens", base.manifest.model_id)
    originals = windows.embedded(identifier, np.flatnonzero(windows.is_own))
    tune(identifier, windows, with_look_alikes_open(labels, originals, manifest.calibration), recipe, out)
    del windows, originals  # the export needs the memory
    give_back_memory()
    calibrations = manifest.calibration, manifest.calibration_without_completion
    trained_on = [labels.tracks[one] for one in np.unique(labels.vessel, return_index=True)[1]]
    trained = TrainedIdentity(identifier.cpu(), *calibrations, trained_on, [], manifest.decision, bow=manifest.bow)
    trained.save(out / FILE_NAME)
    samples = _written_samples(labels, out / "int8-crops") if "int8" in base.precisions("crop") else None
    verifier = _tuned_verifier(base, labels, recipe, out)
    export_run(out, {"--base": models, "--verifier": verifier, "--int8-crops": samples})


def _tuned_verifier(base: Bundle, labels: TrainingLabels, recipe: RetrainingRecipe, out: Path) -> Path | None:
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


def _written_samples(labels: TrainingLabels, folder: Path) -> Path:
    """Write crops of the site's vessels, on which the export calibrates the graph in 8 bits."""
    folder.mkdir(exist_ok=True)
    for number, crops in enumerate(labels.crops[:INT8_CROPS]):
        Image.fromarray(unpack_crops(crops[:1])[0].picture).save(folder / f"{number:02}.png")
    return folder
