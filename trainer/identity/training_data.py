"""The vessels of a training run, their folds, and the sample sources that are made from them."""

import logging
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from edge.core.errors import HullprintError
from trainer.data.backdrops import Backdrops
from trainer.data.catalogue import RecordedPassage, by_vessel
from trainer.data.holdout import folds
from trainer.data.looks import looks_of, related, surely_two
from trainer.data.synthesis import Augmentation, PassageSynthesiser
from trainer.engine.loop import start_accelerator
from trainer.identity.context import TrainingContext
from trainer.identity.sample_source import CachedSampleSource, FreshSampleSource
from trainer.identity.token_cache import TokenCache
from trainer.identity.trunk_tuning import tune_trunk
from trainer.networks.patch_head import PatchHead
from trainer.networks.trunks import FrozenTrunk
from trainer.recipes.identity import IdentityRecipe

log = logging.getLogger(__name__)

Vessels = dict[str, list[RecordedPassage]]

FEWEST_VESSELS = 4


@dataclass(frozen=True)
class TrainingData:
    recipe: IdentityRecipe
    vessels: Vessels
    backdrops: Backdrops
    unnamed: list[RecordedPassage] = field(default_factory=list)

    def __post_init__(self) -> None:
        if (fewest := min(map(len, by_source(self.vessels)), default=0)) < FEWEST_VESSELS:
            cause = f"The training data holds {fewest} vessels"
            raise HullprintError(cause, f"Give at least {FEWEST_VESSELS}: two to learn from and two to calibrate on.")

    @classmethod
    def of(cls, recipe: IdentityRecipe, passages: list[RecordedPassage], backdrops: Backdrops) -> Self:
        vessels = by_vessel(passages)
        if recipe.most_made_up:
            rng = np.random.default_rng(0)
            for names in by_source(vessels):
                for name in rng.permutation([one for one in names if not vessels[one][1:]])[recipe.most_made_up :]:
                    del vessels[name]
        return cls(recipe, vessels, backdrops, [one for one in passages if not one.vessel])

    @cached_property
    def folds(self) -> list[set[str]]:
        """The first is set aside. It and the rest each get at least two vessels of every data set."""
        dealt: dict[int, set[str]] = defaultdict(set)
        for names in by_source(self.vessels):
            least = 2 / len(names)
            share = min(max(self.recipe.held_out, least), 1 - least)
            some = folds(related({name: looks_of(self.vessels[name]) for name in names}), share)
            if len(names) - len(some[0]) < 2:  # nearly all are of one family
                some = folds([[name] for name in names], share)
            for number, fold in enumerate(some):
                dealt[number] |= fold
        return [fold for fold in dealt.values() if fold]

    def split(self, fold: int = 0) -> tuple[Vessels, Vessels]:
        """The vessels to train on, and those of this fold."""
        set_aside = self.folds[fold]
        training = {name: passages for name, passages in self.vessels.items() if name not in set_aside}
        return training, {name: passages for name, passages in self.vessels.items() if name in set_aside}

    @cached_property
    def look_alikes(self) -> dict[str, list[str]]:
        """For each vessel, the others of its fold and the unnamed passages that look like it and surely are not."""
        named = {name: looks for name, passages in self.vessels.items() if (looks := looks_of(passages))}
        unnamed = {_name(one): looks_of([one]) for one in self.unnamed}
        return {
            vessel: [
                name for name in [*sorted(fold & named.keys()), *unnamed] if surely_two(named[vessel], looks[name])
            ]
            for looks in [named | unnamed]
            for fold in self.folds
            for vessel in sorted(fold & named.keys())
        }

    @cached_property
    def sampled(self) -> Vessels:
        """All that samples are made of."""
        used = {name for names in self.look_alikes.values() for name in names}
        return self.vessels | {_name(one): [one] for one in self.unnamed if _name(one) in used}

    def fresh(self, augmentation: Augmentation) -> FreshSampleSource:
        traffic = [passages[0] for passages in self.split()[0].values()]
        return FreshSampleSource(
            self.sampled, PassageSynthesiser(self.recipe.crop, augmentation, self.backdrops, traffic)
        )

    def cached(self, trunk: FrozenTrunk, out: Path, head: PatchHead | None = None) -> CachedSampleSource:
        """Fit the trunk, tune it together with `head` if the recipe says so, and cache its tokens."""
        settings = self.recipe.frozen_trunk
        assert settings
        training, _ = self.split()
        fresh = self.fresh(settings.augmentation)
        cache = TokenCache(out / "tokens", self.sampled, settings, fresh.synthesiser)
        cache.fit_trunk(trunk.eval(), list(training))
        if head and settings.adapter_rank and settings.tuning_schedule:
            tune_trunk(
                trunk, head, TrainingContext(self.recipe, training, fresh, out, self.look_alikes), fresh.synthesiser
            )
        elif settings.tuning_schedule:
            log.warning("The trunk is not tuned: that needs `train`, an adapter_rank and a patch head.")
        return CachedSampleSource(cache.samples(trunk, start_accelerator(self.recipe.loop)))


def _name(unnamed: RecordedPassage) -> str:
    return f"{unnamed.source + 1}/?{Path(*unnamed.frames[0].parts[-2:])}"


def by_source(vessels: Vessels) -> list[list[str]]:
    names = defaultdict(list)
    for name, passages in vessels.items():
        names[passages[0].source].append(name)
    return list(names.values())
