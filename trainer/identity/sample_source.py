"""Sources of training samples: cached tokens for a frozen trunk, or newly made crops for a trainable one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.random import Generator

from trainer.data.catalogue import RecordedPassage
from trainer.data.synthesis import Kind, PassageSynthesiser
from trainer.identity.token_cache import Sample


class SampleSource(Protocol):
    def draw(self, vessel: str, passage: int, sliding: bool, rng: Generator) -> Sample:
        """A random sample of the vessel. If possible, it is made from the recorded passage with this index."""

    def fixed_samples(self, vessel: str) -> Iterator[Sample]:
        """A fixed set of the vessel's samples, the same on every call."""


@dataclass(frozen=True)
class CachedSampleSource:
    samples: dict[str, list[Sample]]

    def draw(self, vessel: str, passage: int, sliding: bool, rng: Generator) -> Sample:
        samples = self.samples[vessel]
        suitable = [one for one in samples if (one.kind == "sliding") == sliding] or samples
        suitable = [one for one in suitable if one.passage == passage] or suitable
        return suitable[rng.integers(len(suitable))]

    def fixed_samples(self, vessel: str) -> Iterator[Sample]:
        return iter(self.samples[vessel])


@dataclass(frozen=True)
class FreshSampleSource:
    vessels: dict[str, list[RecordedPassage]]
    synthesiser: PassageSynthesiser
    kinds: tuple[Kind, ...] = ("whole", "whole", "sliding")  # the kinds that `fixed_samples` makes

    def draw(self, vessel: str, passage: int, sliding: bool, rng: Generator) -> Sample:
        pictures = self.vessels[vessel][passage]
        kind: Kind = "sliding" if sliding else "passing" if pictures.frames[1:] else "whole"
        return Sample.of_crops(kind, self.synthesiser.make(pictures, kind, rng), passage)

    def fixed_samples(self, vessel: str) -> Iterator[Sample]:
        passages = self.vessels[vessel]
        rng = np.random.default_rng(list(vessel.encode(errors="replace")))
        for number in range(max(len(passages), len(self.kinds))):
            kind = self.kinds[number % len(self.kinds)]
            passage = number % len(passages)
            yield Sample.of_crops(kind, self.synthesiser.make(passages[passage], kind, rng), passage)
