"""Where passes come from: a cache of tokens for a frozen trunk, or made afresh for one that learns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.random import Generator

from trainer.data.catalogue import Sighting
from trainer.data.passes import Kind, PassMaker
from trainer.identity.token_cache import Pass


class Stock(Protocol):
    def draw(self, vessel: str, sighting: int, sliding: bool, rng: Generator) -> Pass:
        """A pass at random, made from this sighting if there is a suitable one."""

    def survey(self, vessel: str) -> Iterator[Pass]:
        """The same passes on every call."""


@dataclass(frozen=True)
class CachedStock:
    passes: dict[str, list[Pass]]

    def draw(self, vessel: str, sighting: int, sliding: bool, rng: Generator) -> Pass:
        passes = self.passes[vessel]
        suitable = [one for one in passes if (one.kind == "sliding") == sliding] or passes
        suitable = [one for one in suitable if one.sighting == sighting] or suitable
        return suitable[rng.integers(len(suitable))]

    def survey(self, vessel: str) -> Iterator[Pass]:
        return iter(self.passes[vessel])


@dataclass(frozen=True)
class FreshStock:
    vessels: dict[str, list[Sighting]]
    maker: PassMaker
    kinds: tuple[Kind, ...] = ("whole", "whole", "sliding")  # of a survey

    def draw(self, vessel: str, sighting: int, sliding: bool, rng: Generator) -> Pass:
        pictures = self.vessels[vessel][sighting]
        kind: Kind = "sliding" if sliding else "passing" if pictures.frames[1:] else "whole"
        return Pass.of_shots(kind, self.maker.make(pictures, kind, rng), sighting)

    def survey(self, vessel: str) -> Iterator[Pass]:
        sightings, rng = self.vessels[vessel], np.random.default_rng(list(vessel.encode(errors="replace")))
        for number in range(max(len(sightings), len(self.kinds))):
            kind = self.kinds[number % len(self.kinds)]
            sighting = number % len(sightings)
            yield Pass.of_shots(kind, self.maker.make(sightings[sighting], kind, rng), sighting)
