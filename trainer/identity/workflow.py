"""The whole of identity training: from photographs to trained, fused and calibrated models."""

import logging
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
import torch

from edge.app.models import Models
from edge.core.errors import HullprintError
from edge.core.settings import Site
from edge.inference.bundle import Bundle
from edge.inference.decision import Decision
from edge.inference.manifest import SHORTLIST, IdentityManifest
from edge.inference.verifier import FILE_NAME as VERIFIER_FILE
from edge.reid.known import Observed
from trainer.data.backdrops import Backdrops
from trainer.data.catalogue import RecordedPassage, by_vessel
from trainer.data.holdout import held_out
from trainer.data.looks import looks_of, surely_two
from trainer.data.synthesis import Augmentation, PassageSynthesiser
from trainer.engine.loop import start_accelerator
from trainer.identity.calibration import calibrate, calibrate_without_completion
from trainer.identity.completion_objective import train_completion
from trainer.identity.context import TrainingContext
from trainer.identity.decision import Label, Traffic, fit_decision
from trainer.identity.embedding import embed_windows
from trainer.identity.mcformer_stages import train_mcformer
from trainer.identity.pairs import LabelledPairs
from trainer.identity.patch_objective import train_patches
from trainer.identity.sample_source import CachedSampleSource, FreshSampleSource, SampleSource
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
from trainer.verifier.transfer import sample_pictures, transferred

log = logging.getLogger(__name__)

FEWEST_VESSELS = 4
MOST_REPLAYED = 600  # vessels of each data set, to fit the decision
MOST_RETURNS = 12
MADE_UP_PASSAGES = 2


@dataclass(frozen=True)
class TrainingData:
    """The vessels of a run, and the sample sources that are made from them."""

    recipe: IdentityRecipe
    vessels: dict[str, list[RecordedPassage]]
    backdrops: Backdrops
    unnamed: list[RecordedPassage] = field(default_factory=list)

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
        return cls(recipe, vessels, backdrops, [one for one in passages if not one.vessel])

    def split(self) -> tuple[dict[str, list[RecordedPassage]], dict[str, list[RecordedPassage]]]:
        """Return the vessels to train on and those set aside for calibration. Each gets at least two of every set."""
        set_aside: set[str] = set()
        for names in _by_source(self.vessels):
            least = 2 / len(names)
            set_aside |= held_out(names, min(max(self.recipe.held_out, least), 1 - least))
        training = {name: passages for name, passages in self.vessels.items() if name not in set_aside}
        return training, {name: passages for name, passages in self.vessels.items() if name in set_aside}

    @cached_property
    def look_alikes(self) -> dict[str, list[str]]:
        """For each training vessel, the unnamed passages that surely show another, and not one that is set aside."""
        training, set_aside = self.split()
        kept_out = looks_of(one for passages in set_aside.values() for one in passages)
        unnamed = {_name(one): looks for one in self.unnamed if (looks := looks_of([one])) and not looks & kept_out}
        return {
            vessel: [name for name, other in unnamed.items() if surely_two(looks, other)]
            for vessel, passages in training.items()
            if (looks := looks_of(passages))
        }

    @cached_property
    def sampled(self) -> dict[str, list[RecordedPassage]]:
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
        train_patches(identifier.patches, TrainingContext(recipe, training, cached, out, data.look_alikes))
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
    manifest = IdentityManifest(
        crop=recipe.crop,
        window=recipe.window,
        shortlist=SHORTLIST,
        calibration=fused,
        calibration_without_completion=baseline,
        decision=earlier.decision if earlier else Decision(),
        defaults=recipe.defaults,
        crop_features=[],
        description=[],
    )
    sets = [{name: data.vessels[name] for name in names} for names in _by_source(data.vessels)]
    decision = fit_decision(manifest, [_traffic(identifier, plain, one, set_aside) for one in sets], recipe.seed)
    if recipe.frozen_trunk and recipe.frozen_trunk.pretrained and (recipe.frozen_trunk.tuning_schedule or not earlier):
        _write_verifier(identifier, data, out)
    trained = TrainedIdentity(identifier.cpu(), fused, baseline, list(training), list(set_aside), decision)
    trained.save(out / FILE_NAME)
    return trained


def _write_verifier(identifier: Identifier, data: TrainingData, out: Path) -> None:
    """The trunk's class token has changed, so the starter's verifier cannot be used as it is."""
    embedder = Models(Site(backend="cpu")).embedder
    if embedder.verifier:
        passages = [one for each in data.split()[0].values() for one in each]
        pictures = sample_pictures(passages, data.fresh(Augmentation()).synthesiser)
        (out / VERIFIER_FILE).write_bytes(transferred(embedder.verifier, embedder, identifier, pictures).stored())


def _traffic(
    identifier: Identifier, samples: SampleSource, vessels: dict[str, list[RecordedPassage]], set_aside: Container[str]
) -> Traffic:
    """One window of each passage, in a random order. A vessel with one photograph returns in made-up passages."""
    rng = np.random.default_rng(0)
    names = sorted(vessels, key=lambda name: name not in set_aside)[:MOST_REPLAYED]
    windows = []
    for vessel, name in enumerate(names):
        own = list(fixed_windows(samples, {name: vessels[name]}))
        order = [replace(own[place], vessel=vessel) for place in rng.permutation(len(own))]
        of_passages = list({one.source.passage: one for one in order}.values())
        windows += of_passages[:MOST_RETURNS] if of_passages[1:] else order[:MADE_UP_PASSAGES]
    embedded = embed_windows(identifier, windows).embeddings
    passages = [Observed(str(row), None, None, 0, 0, embedded[[row]]) for row in rng.permutation(len(windows))]
    labels = [Label(name, set(), name in set_aside) for name in names]
    real = min(sum(len(vessels[name]) for name in names) / len(windows), 1)
    return Traffic(passages, {str(row): labels[one.vessel] for row, one in enumerate(windows)}, real)


def _held_out_pairs(
    identifier: Identifier, samples: SampleSource, set_aside: dict[str, list[RecordedPassage]]
) -> LabelledPairs:
    """The pairs to calibrate on. Each data set is weighted by its number of passages."""
    sets = [{name: set_aside[name] for name in names} for names in _by_source(set_aside)]
    pairs = [LabelledPairs.of(embed_windows(identifier, fixed_windows(samples, vessels))) for vessels in sets]
    return LabelledPairs.joined(pairs, [sum(map(len, vessels.values())) for vessels in sets])
