"""Collects the verifier's training set."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edge.core.command_line import progress
from edge.core.errors import HullprintError
from edge.core.pictures import Floats, is_picture
from edge.inference.verifier import Content
from trainer.data.frames import read_frames
from trainer.data.holdout import held_out
from trainer.verifier import samples
from trainer.verifier.recipe import VerifierRecipe
from trainer.verifier.samples import Detect, Sample, generator_for, some_of
from trainer.verifier.tokens import TokenCache

log = logging.getLogger(__name__)

Sources = dict[Path, Callable[[Generator], Iterator[Sample]]]  # a picture -> what makes its samples


@dataclass(frozen=True)
class SampleSet:
    tokens: Floats  # [n, d]
    contents: NDArray[np.int64]
    is_held_out: NDArray[np.bool_]


def find_sources(
    frames: Path,
    crops: Sequence[Path],
    land: Path | None,
    detect: Detect,
    recipe: VerifierRecipe,
    hulls: Sequence[Path] = (),
) -> Sources:
    sources: Sources = {}
    labelled = {frame.path: frame for frame in read_frames(frames)}
    longest_first = sorted(recipe.groups, key=len, reverse=True)
    for start, group in recipe.groups.items():
        own = [path for path in labelled if next(filter(path.name.startswith, longest_first), None) == start]
        sources |= {one: partial(samples.of_frame, labelled[one], group, detect) for one in some_of(own, group.frames)}
    for folder in crops:
        sources |= {one: partial(samples.of_vessel, one) for one in some_of(_pictures(folder), recipe.crops)}
    if land:
        sources |= {one: partial(samples.of_land, one) for one in some_of(_pictures(land), recipe.land)}
        sources[Path("drawn ships")] = samples.of_drawn_ships
    for one in some_of(list(labelled), recipe.rafts if hulls else 0):
        sources[one.with_stem(f"{one.stem} with a raft")] = partial(samples.of_raft, labelled[one], hulls)
    return sources


def collect(sources: Sources, token_of: TokenCache, recipe: VerifierRecipe) -> SampleSet:
    aside = held_out((path.name for path in sources), recipe.held_out_share)
    rows = []
    for path in progress(list(sources), "Running the trunk on the training crops"):
        try:
            made = list(sources[path](generator_for(path, recipe.seed)))
        except HullprintError as error:
            log.warning("Skipped: %s", error.args[0])
            continue
        is_held_out = path.name in aside or path.name.startswith(tuple(recipe.held_out))
        rows += [(token_of(one.picture), one.content, is_held_out) for one in made]
    if not {Content.WHOLE, Content.SCENERY} <= {content for _, content, is_held_out in rows if not is_held_out}:
        cause = "The pictures give no whole vessel, or no scenery, to train on"
        raise HullprintError(cause, "Give more frames, or add --crops and --land.")
    return SampleSet(*map(np.array, zip(*rows, strict=True)))


def _pictures(folder: Path) -> list[Path]:
    if not (paths := sorted(filter(is_picture, folder.rglob("*")))):
        raise HullprintError(f"{folder} holds no pictures", "Give a folder of JPEG or PNG files.")
    return paths
