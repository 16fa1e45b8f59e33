"""The whole of identity training: from photographs to trained, fused and calibrated models."""

import logging
from copy import deepcopy
from dataclasses import replace
from itertools import islice
from pathlib import Path

import torch

from edge.app.models import Models
from edge.core.settings import Site
from edge.inference.bundle import Bundle
from edge.inference.decision import Decision
from edge.inference.manifest import SHORTLIST, IdentityManifest
from edge.inference.verifier import FILE_NAME as VERIFIER_FILE
from trainer.data.backdrops import Backdrops
from trainer.data.catalogue import RecordedPassage
from trainer.data.synthesis import Augmentation
from trainer.engine.blending import blend_back
from trainer.engine.loop import start_accelerator
from trainer.identity import bows
from trainer.identity.calibration import calibrate, calibrate_without_completion
from trainer.identity.cases import Compared
from trainer.identity.completion_objective import train_completion
from trainer.identity.context import TrainingContext
from trainer.identity.decision import fit_decision
from trainer.identity.embedding import embed_windows
from trainer.identity.mcformer_stages import train_mcformer
from trainer.identity.pairs import LabelledPairs
from trainer.identity.patch_objective import train_patches
from trainer.identity.sample_source import SampleSource
from trainer.identity.token_cache import sample_crops
from trainer.identity.traffic import traffic_of
from trainer.identity.trained import FILE_NAME, Fold, TrainedIdentity
from trainer.identity.training_data import TrainingData, by_source
from trainer.identity.warm_start import warm_start
from trainer.identity.windows import fixed_windows
from trainer.networks import cohort
from trainer.networks.identifier import Identifier
from trainer.networks.patch_head import PatchHead
from trainer.recipes.identity import IdentityRecipe
from trainer.verifier.transfer import SamplePictures, transferred

log = logging.getLogger(__name__)


def train_identity(
    passages: list[RecordedPassage], backdrops: Backdrops, recipe: IdentityRecipe, out: Path
) -> TrainedIdentity | None:
    """Resumes from what `out` already holds. Only the main process returns the result; the others return None."""
    accelerator = start_accelerator(recipe.loop)
    data = TrainingData.of(recipe, passages, backdrops)
    training, set_aside = data.split()
    log.info("Training on %d vessels, with %d set aside for calibration", len(training), len(set_aside))
    torch.manual_seed(recipe.seed)
    identifier = Identifier(recipe)
    starter = Bundle.open() if recipe.warm_start else None
    earlier = starter.manifest.identity if starter and warm_start(starter, identifier) else None
    identifier.to(accelerator.device)
    cached = data.cached(identifier.trunk, out, identifier.patches) if identifier.trunk else None

    def sample_source(augmentation: Augmentation) -> SampleSource:
        return cached or data.fresh(augmentation)

    began = deepcopy(_heads(identifier)) if earlier else []
    folds = _train_heads(identifier.patches, data, cached, out) if identifier.patches and cached else []
    train_mcformer(
        identifier.mcformer, TrainingContext(recipe, training, sample_source(recipe.mcformer.augmentation), out)
    )
    train_completion(
        identifier.completion, TrainingContext(recipe, training, sample_source(recipe.completion.augmentation), out)
    )
    if not accelerator.is_main_process:
        return None
    if earlier:
        for tuned, before in zip(_heads(identifier), began, strict=True):
            blend_back(tuned, before, recipe.kept_share)
        for head in filter(None, (one.head for one in folds)):
            blend_back(head, began[-1], recipe.kept_share)
    if identifier.texture:
        firsts = [passages[0] for passages in training.values()]
        sample = sample_crops(firsts, data.fresh(Augmentation()).synthesiser, ("whole",))
        identifier.eval().fit_texture(sample.to(accelerator.device))
    plain = sample_source(Augmentation())
    identifier.eval()
    if len(training) > identifier.cohort.members.any(1).sum():  # among a few vessels every stranger would be rare
        first_windows = (next(fixed_windows(plain, dict([one]))) for one in islice(training.items(), cohort.SIZE))
        identifier.cohort.fit(torch.from_numpy(embed_windows(identifier, first_windows).embeddings.mcformer))
    unseen = folds or [Fold(list(set_aside), identifier.patches)]
    with identifier.using(unseen[0].head):
        pairs = _held_out_pairs(identifier, plain, set_aside)
    fused = calibrate(pairs, recipe.turning, earlier.calibration if earlier else None)
    baseline = calibrate_without_completion(
        pairs, recipe.turning, earlier.calibration_without_completion if earlier else None
    )
    manifest = IdentityManifest(
        crop=recipe.crop,
        window=recipe.window,
        shortlist=SHORTLIST,
        calibration=fused,
        calibration_without_completion=baseline,
        decision=earlier.decision if earlier else Decision(),
        defaults=recipe.defaults,
        crop_features=[],
        description=["patches"] if identifier.patches else [],
    )
    decision = fit_decision(manifest, [(one, Compared()) for one in traffic_of(data, plain, identifier, unseen)])
    bow = _carry_over(identifier, data, out, keeps_class_token=bool(earlier))
    trained_on = list(data.vessels if folds else training)
    trained = TrainedIdentity(identifier.cpu(), fused, baseline, trained_on, list(set_aside), decision, folds, bow)
    trained.save(out / FILE_NAME)
    return trained


def _heads(identifier: Identifier) -> list[torch.nn.Module]:
    return [identifier.mcformer, identifier.completion, *filter(None, [identifier.patches])]


def _train_heads(head: PatchHead, data: TrainingData, cached: SampleSource, out: Path) -> list[Fold]:
    """Train `head`, and one for each fold if the recipe asks for that."""
    context = TrainingContext(data.recipe, data.split()[0], cached, out, data.look_alikes)
    folds = []
    for number, vessels in enumerate(data.folds if head.settings.folds else ()):
        own = deepcopy(head)
        train_patches(own, replace(context, vessels=data.split(number)[0]), f"patches-{number + 1}")
        folds.append(Fold(sorted(vessels), own))
    train_patches(head, replace(context, vessels=data.vessels) if folds else context)
    return folds


def _carry_over(identifier: Identifier, data: TrainingData, out: Path, keeps_class_token: bool) -> list[float] | None:
    """Write a verifier and return a bow's weights that say of the new models what the starter's say of its own."""
    trunk = data.recipe.frozen_trunk
    if not (trunk and trunk.pretrained):
        return None
    starter = Models(Site(backend="cpu")).embedder
    passages = [one for each in data.vessels.values() for one in each]
    pictures = SamplePictures.of(passages, data.fresh(Augmentation()).synthesiser)
    if starter.verifier and (trunk.tuning_schedule or not keeps_class_token):
        verifier = transferred(starter.verifier, starter, identifier, [one for each in pictures for one in each])
        (out / VERIFIER_FILE).write_bytes(verifier.stored())
    return bows.carried_over(starter, identifier, pictures.whole) if identifier.patches else None


def _held_out_pairs(
    identifier: Identifier, samples: SampleSource, set_aside: dict[str, list[RecordedPassage]]
) -> LabelledPairs:
    """The pairs to calibrate on. Each data set is weighted by its number of passages."""
    sets = [{name: set_aside[name] for name in names} for names in by_source(set_aside)]
    pairs = [LabelledPairs.of(embed_windows(identifier, fixed_windows(samples, vessels))) for vessels in sets]
    return LabelledPairs.joined(pairs, [sum(map(len, vessels.values())) for vessels in sets])
