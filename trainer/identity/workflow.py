"""The whole of identity training: from photographs to trained, fused and calibrated models."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
import torch

from edge.core.errors import HullprintError
from edge.inference.bundle import Bundle
from trainer.data.backdrops import Backdrops
from trainer.data.catalogue import RecordedPassage, by_vessel
from trainer.data.holdout import held_out
from trainer.data.synthesis import Augmentation, PassageSynthesiser
from trainer.engine.loop import start_accelerator
from trainer.identity.calibration import calibrate, calibrate_without_completion
from trainer.identity.completion_objective import train_completion
from trainer.identity.context import TrainingContext
from trainer.identity.embedding import embed_windows
from trainer.identity.mcformer_stages import train_mcformer
from trainer.identity.pairs import LabelledPairs
from trainer.identity.patch_objective import train_patches
from trainer.identity.sample_source import CachedSampleSource, FreshSampleSource, SampleSource
from trainer.identity.sisters import have_sisters
from trainer.identity.token_cache import TokenCache, sample_crops
from trainer.identity.trained import FILE_NAME, TrainedIdentity
from trainer.identity.trunk_tuning import tune_trunk
from trainer.identity.warm_start import warm_start
from trainer.identity.windows import fixed_windows
from trainer.networks import cohort
from trainer.networks.identifier import Identifier
from trainer.networks.patch_head import PatchHead
from trainer.networks.trunks import FrozenTrunk
from trainer.recipes.identity import IdentityRecipe

log = logging.getLogger(__name__)

FEWEST_VESSELS = 4


@dataclass(frozen=True)
class TrainingData:
    """The vessels of a run, and the sample sources that are made from them."""

    recipe: IdentityRecipe
    vessels: dict[str, list[RecordedPassage]]
    backdrops: Backdrops

    def __post_init__(self) -> None:
        if (fewest := min(map(len, _by_source(self.vessels)), default=0)) < FEWEST_VESSELS:
            cause = f"The training data holds {fewest} vessels"
            raise HullprintError(cause, f"Give at least {FEWEST_VESSELS}: two to learn from and two to calibrate on.")

    @classmethod
    def of(cls, recipe: IdentityRecipe, passages: list[RecordedPassage], backdrops: Backdrops) -> Self:
        vessels = by_vessel(passages)
        if recipe.most_made_up:
            rng = np.random.default_rng(0)
            for names in _by_source(vessels):
                for name in rng.permutation([one for one in names if not vessels[one][1:]])[recipe.most_made_up :]:
                    del vessels[name]
        return cls(recipe, vessels, backdrops)

    def split(self) -> tuple[dict[str, list[RecordedPassage]], dict[str, list[RecordedPassage]]]:
        """Return the vessels to train on and those set aside for calibration. Each gets at least two of every set."""
        set_aside: set[str] = set()
        for names in _by_source(self.vessels):
            least = 2 / len(names)
            set_aside |= held_out(names, min(max(self.recipe.held_out, least), 1 - least))
        training = {name: passages for name, passages in self.vessels.items() if name not in set_aside}
        return training, {name: passages for name, passages in self.vessels.items() if name in set_aside}

    def fresh(self, augmentation: Augmentation) -> FreshSampleSource:
        traffic = [passages[0] for passages in self.split()[0].values()]
        return FreshSampleSource(
            self.vessels, PassageSynthesiser(self.recipe.crop, augmentation, self.backdrops, traffic)
        )

    def cached(self, trunk: FrozenTrunk, out: Path, head: PatchHead | None = None) -> CachedSampleSource:
        """Fit the trunk, tune it together with `head` if the recipe says so, and cache its tokens."""
        settings = self.recipe.frozen_trunk
        assert settings
        training, _ = self.split()
        fresh = self.fresh(settings.augmentation)
        cache = TokenCache(out / "tokens", self.vessels, settings, fresh.synthesiser)
        cache.fit_trunk(trunk.eval(), list(training))
        if head and settings.adapter_rank and settings.tuning_schedule:
            tune_trunk(trunk, head, TrainingContext(self.recipe, training, fresh, out), fresh.synthesiser)
        elif settings.tuning_schedule:
            log.warning("The trunk is not tuned: that needs `train`, an adapter_rank and a patch head.")
        return CachedSampleSource(cache.samples(trunk, start_accelerator(self.recipe.loop)))


def _by_source(vessels: dict[str, list[RecordedPassage]]) -> list[list[str]]:
    names = defaultdict(list)
    for name, passages in vessels.items():
        names[passages[0].source].append(name)
    return list(names.values())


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

    train_mcformer(
        identifier.mcformer, TrainingContext(recipe, training, sample_source(recipe.mcformer.augmentation), out)
    )
    train_completion(
        identifier.completion, TrainingContext(recipe, training, sample_source(recipe.completion.augmentation), out)
    )
    if identifier.patches and cached:
        train_patches(identifier.patches, TrainingContext(recipe, training, cached, out))
    if not accelerator.is_main_process:
        return None
    if identifier.texture:
        firsts = [passages[0] for passages in training.values()]
        sample = sample_crops(firsts, data.fresh(Augmentation()).synthesiser, ("whole",))
        identifier.eval().fit_texture(sample.to(accelerator.device))
    plain = sample_source(Augmentation())
    first_windows = (next(fixed_windows(plain, dict([vessel]))) for vessel in islice(training.items(), cohort.SIZE))
    members = embed_windows(identifier.eval(), first_windows).embeddings
    identifier.cohort.fit(torch.from_numpy(members.mcformer))
    pairs = _held_out_pairs(identifier, plain, set_aside)
    fused = calibrate(pairs, recipe.turning, earlier.calibration if earlier else None)
    baseline = calibrate_without_completion(
        pairs, recipe.turning, earlier.calibration_without_completion if earlier else None
    )
    if recipe.known_fleets and identifier.fleets:
        identifier.fleets.fit(torch.from_numpy(members.mcformer), torch.from_numpy(have_sisters(members, fused)))
    trained = TrainedIdentity(identifier.cpu(), fused, baseline, list(training), list(set_aside))
    trained.save(out / FILE_NAME)
    return trained


def _held_out_pairs(
    identifier: Identifier, samples: SampleSource, set_aside: dict[str, list[RecordedPassage]]
) -> LabelledPairs:
    """The pairs to calibrate on. Each data set is weighted by its number of passages."""
    sets = [{name: set_aside[name] for name in names} for names in _by_source(set_aside)]
    pairs = [LabelledPairs.of(embed_windows(identifier, fixed_windows(samples, vessels))) for vessels in sets]
    return LabelledPairs.joined(pairs, [sum(map(len, vessels.values())) for vessels in sets])
