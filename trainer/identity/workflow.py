"""From photographs to two trained, fused and calibrated models."""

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
from trainer.data.catalogue import Sighting, by_vessel
from trainer.data.holdout import held_out
from trainer.data.passes import Augmentation, PassMaker
from trainer.engine.loop import start_accelerator
from trainer.identity.calibration import calibrate, calibrate_without_completion
from trainer.identity.completion_objective import train_completion
from trainer.identity.describing import describe
from trainer.identity.mcformer_stages import train_mcformer
from trainer.identity.pairs import LabelledPairs
from trainer.identity.patch_objective import train_patches
from trainer.identity.recipe import IdentityRecipe
from trainer.identity.school import School
from trainer.identity.stock import CachedStock, FreshStock, Stock
from trainer.identity.token_cache import TokenCache, sample_crops
from trainer.identity.trained import FILE_NAME, Trained
from trainer.identity.warm_start import start_from
from trainer.identity.windows import survey
from trainer.networks import cohort
from trainer.networks.identifier import Identifier
from trainer.networks.trunks import FrozenTrunk

log = logging.getLogger(__name__)

FEWEST_VESSELS = 4


@dataclass(frozen=True)
class Material:
    """The vessels, divided into those to learn from and those to calibrate on."""

    recipe: IdentityRecipe
    vessels: dict[str, list[Sighting]]
    backdrops: Backdrops

    def __post_init__(self) -> None:
        if (fewest := min(map(len, _by_source(self.vessels)), default=0)) < FEWEST_VESSELS:
            cause = f"The training data holds {fewest} vessels"
            raise HullprintError(cause, f"Give at least {FEWEST_VESSELS}: two to learn from and two to calibrate on.")

    @classmethod
    def of(cls, recipe: IdentityRecipe, sightings: list[Sighting], backdrops: Backdrops) -> Self:
        vessels = by_vessel(sightings)
        if recipe.most_made_up:
            rng = np.random.default_rng(0)
            for names in _by_source(vessels):
                for name in rng.permutation([one for one in names if not vessels[one][1:]])[recipe.most_made_up :]:
                    del vessels[name]
        return cls(recipe, vessels, backdrops)

    def divided(self) -> tuple[dict[str, list[Sighting]], dict[str, list[Sighting]]]:
        aside: set[str] = set()
        for names in _by_source(self.vessels):
            least = 2 / len(names)
            aside |= held_out(names, min(max(self.recipe.held_out, least), 1 - least))
        learning = {name: sightings for name, sightings in self.vessels.items() if name not in aside}
        return learning, {name: sightings for name, sightings in self.vessels.items() if name in aside}

    def fresh(self, augmentation: Augmentation) -> FreshStock:
        traffic = [sightings[0] for sightings in self.divided()[0].values()]
        return FreshStock(self.vessels, PassMaker(self.recipe.crop, augmentation, self.backdrops, traffic))

    def cached(self, trunk: FrozenTrunk, folder: Path) -> CachedStock:
        settings = self.recipe.frozen_trunk
        assert settings
        cache = TokenCache(folder, self.vessels, settings, self.fresh(settings.augmentation).maker)
        cache.fit_trunk(trunk.eval(), list(self.divided()[0]))
        return CachedStock(cache.passes(trunk, start_accelerator(self.recipe.loop)))


def _by_source(vessels: dict[str, list[Sighting]]) -> list[list[str]]:
    names = defaultdict(list)
    for name, sightings in vessels.items():
        names[sightings[0].source].append(name)
    return list(names.values())


def train_identity(
    sightings: list[Sighting], backdrops: Backdrops, recipe: IdentityRecipe, out: Path
) -> Trained | None:
    """Every step goes on from what `out` already holds. Only the main process gets the result."""
    accelerator = start_accelerator(recipe.loop)
    material = Material.of(recipe, sightings, backdrops)
    learning, aside = material.divided()
    log.info("Training on %d vessels, with %d set aside for calibration", len(learning), len(aside))
    torch.manual_seed(recipe.seed)
    identifier = Identifier(recipe)
    starter = Bundle.open() if recipe.warm_start else None
    earlier = starter.manifest.identity if starter and start_from(starter, identifier) else None
    identifier.to(accelerator.device)
    cached = material.cached(identifier.trunk, out / "tokens") if identifier.trunk else None

    def stock(augmentation: Augmentation) -> Stock:
        return cached or material.fresh(augmentation)

    train_mcformer(identifier.mcformer, School(recipe, learning, stock(recipe.mcformer.augmentation), out))
    train_completion(identifier.completion, School(recipe, learning, stock(recipe.completion.augmentation), out))
    if identifier.patches and cached:
        train_patches(identifier.patches, School(recipe, learning, cached, out))
    if not accelerator.is_main_process:
        return None
    if identifier.texture:
        firsts = [sightings[0] for sightings in learning.values()]
        sample = sample_crops(firsts, material.fresh(Augmentation()).maker, ("whole",))
        identifier.eval().fit_texture(sample.to(accelerator.device))
    plain = stock(Augmentation())
    first_passes = (next(survey(plain, dict([vessel]))) for vessel in islice(learning.items(), cohort.SIZE))
    identifier.cohort.fit(torch.from_numpy(describe(identifier.eval(), first_passes).descriptions.mcformer))
    pairs = _held_out_pairs(identifier, plain, aside)
    fused = calibrate(pairs, recipe.turning, earlier.calibration if earlier else None)
    baseline = calibrate_without_completion(
        pairs, recipe.turning, earlier.calibration_without_completion if earlier else None
    )
    trained = Trained(identifier.cpu(), fused, baseline, list(learning), list(aside))
    trained.save(out / FILE_NAME)
    return trained


def _held_out_pairs(identifier: Identifier, stock: Stock, aside: dict[str, list[Sighting]]) -> LabelledPairs:
    """Each set of data counts as much as it has sightings."""
    sets = [{name: aside[name] for name in names} for names in _by_source(aside)]
    pairs = [LabelledPairs.of(describe(identifier, survey(stock, vessels))) for vessels in sets]
    return LabelledPairs.joined(pairs, [sum(map(len, vessels.values())) for vessels in sets])
