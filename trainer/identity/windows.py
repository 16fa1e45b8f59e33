"""Cuts windows of K crops from samples, and collects them into batches."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from edge.window.crop import filled, layout
from trainer.data.catalogue import RecordedPassage
from trainer.engine.loop import Batch
from trainer.identity.sample_source import SampleSource
from trainer.identity.token_cache import Sample
from trainer.recipes.identity import Schedule

GOLDEN_RATIO = (1 + 5**0.5) / 2
UNNAMED = -1  # the vessel of a window that is only known not to be certain others
ODOMETRY_ERROR = 0.025  # the tracker's error in placing a sliding crop, in hull lengths


@dataclass(frozen=True)
class Window:
    """A run of `count` consecutive crops of a sample."""

    source: Sample
    first: int
    count: int
    vessel: int = 0

    @classmethod
    def random(cls, source: Sample, vessel: int, rng: Generator) -> "Window":
        """A random run of the sample's crops, because the daemon often decides before the whole hull has passed."""
        count = int(rng.integers(len(source.placements))) + 1
        return cls(source, int(rng.integers(len(source.placements) - count + 1)), count, vessel)


def collate(windows: list[Window], size: int, rng: Generator) -> Batch:
    """Make a batch that holds each crop once. `slots` [n, K] lists each window's crops, and may repeat one."""
    crops: dict[str, list[Tensor]] = {name: [] for name in windows[0].source.tensors}
    slots = []
    layouts = []
    spans = []
    for window in windows:
        rows = filled(range(window.first, window.first + window.count), size)
        distinct = sorted(set(rows))
        slots.append([len(crops["seen"]) + distinct.index(row) for row in rows])
        for name, tensor in window.source.tensors.items():
            crops[name] += [tensor[row] for row in distinct]
        error = rng.normal(0, ODOMETRY_ERROR, len(window.source.placements)) * (window.source.kind == "sliding")
        true = [(window.source.placements[row], error[row]) for row in rows]
        layouts.append(layout([replace(one, start=one.start + offset, end=one.end + offset) for one, offset in true]))
        spans.append([(one.start, one.end) for one, _ in true])
    return {name: torch.stack(column) for name, column in crops.items()} | {
        "slots": torch.tensor(slots),
        "layout": torch.from_numpy(np.stack(layouts)),
        "spans": torch.tensor(spans, dtype=torch.float32),
        "vessel": torch.tensor([window.vessel for window in windows]),
        "passage": torch.tensor([window.source.passage for window in windows]),
    }


def inputs_of(batch: Batch) -> Tensor:
    return batch["patches"] if "patches" in batch else batch["crops"]


def fixed_windows(samples: SampleSource, vessels: dict[str, list[RecordedPassage]]) -> Iterator[Window]:
    """A fixed set of windows of these vessels, whole and partial."""
    rng = np.random.default_rng(0)
    for vessel, name in enumerate(vessels):
        for one in samples.fixed_samples(name):
            yield (
                Window.random(one, vessel, rng)
                if one.kind == "sliding"
                else Window(one, 0, len(one.placements), vessel)
            )


def in_batches(windows: Iterable[Window], size: int, count: int = 32) -> Iterator[Batch]:
    windows = iter(windows)
    rng = np.random.default_rng(0)
    while chunk := list(islice(windows, count)):
        yield collate(chunk, size, rng)


@dataclass(frozen=True)
class VesselSampler:
    """Chooses the P vessels of PK sampling.

    The vessels are shuffled once per round. In each step, every process takes a different slice of that order.
    """

    total: int
    wanted: int
    processes: int
    seed: int

    @property
    def count(self) -> int:
        return min(self.wanted, max(self.total // self.processes, 2))

    def __call__(self, number: int, process: int) -> list[int]:
        round_number, batch_index = divmod(number, max(self.total // (self.count * self.processes), 1))
        order = np.random.default_rng([self.seed, round_number]).permutation(self.total)
        first = (batch_index * self.processes + process) * self.count
        return [int(vessel) for vessel in order.take(range(first, first + self.count), mode="wrap")]


@dataclass(frozen=True)
class SourceSampler:
    """Takes each batch from one data set. A set gets batches in proportion to its number of passages."""

    members: list[list[int]]  # the vessels of each set
    passages: list[int]  # the number of passages in each set
    wanted: int
    processes: int
    seed: int

    @classmethod
    def of(cls, vessels: dict[str, list[RecordedPassage]], wanted: int, processes: int, seed: int) -> "SourceSampler":
        each = list(vessels.values())
        sources = sorted({one[0].source for one in each})
        members = [[number for number, one in enumerate(each) if one[0].source == source] for source in sources]
        return cls(members, [sum(len(each[number]) for number in one) for one in members], wanted, processes, seed)

    @property
    def count(self) -> int:
        return max(self._sampler(source).count for source in range(len(self.members)))

    def __call__(self, number: int, process: int) -> list[int]:
        # Multiples of the golden ratio spread each set's batches evenly over the run.
        places = np.arange(number + 1) * GOLDEN_RATIO % 1 * sum(self.passages)
        sources = np.searchsorted(np.cumsum(self.passages), places, "right")
        source = int(sources[-1])
        batch_index = int((sources[:-1] == source).sum())
        return [self.members[source][one] for one in self._sampler(source)(batch_index, process)]

    def steps(self, schedule: Schedule, accumulate: int) -> int:
        """An epoch is long enough to show every vessel once, and to show as many windows as there are passages."""
        vessels_per_epoch = max(sum(map(len, self.members)), sum(self.passages) / schedule.windows)
        steps = math.ceil(schedule.epochs * vessels_per_epoch / (self.count * self.processes * accumulate))
        return max(steps, schedule.least_steps)

    def _sampler(self, source: int) -> VesselSampler:
        return VesselSampler(len(self.members[source]), self.wanted, self.processes, self.seed)


@dataclass(frozen=True)
class WindowBatches:
    """A `MakeBatch` of P vessels with K windows each.

    A vessel's windows come from different passages where possible. Its first window shows the whole hull.
    """

    samples: SampleSource
    vessels: dict[str, list[RecordedPassage]]
    sampler: SourceSampler
    windows: int
    size: int
    partial_share: float
    # For each vessel, the vessels and unnamed passages that look like it and surely are not. A batch gets one for each
    # vessel. They may show any other vessel, so `different` [n, n] marks the pairs that are known to be two.
    look_alikes: Mapping[str, list[str]] = field(default_factory=dict)

    def __call__(self, number: int, process: int) -> Batch:
        rng = np.random.default_rng([self.sampler.seed, number, process])
        odds = self.partial_share * self.windows / (self.windows - 1)
        names = list(self.vessels)
        windows = []
        for vessel in self.sampler(number, process):
            passages = np.resize(rng.permutation(len(self.vessels[names[vessel]])), self.windows)
            for slot, passage in enumerate(passages.tolist()):
                source = self.samples.draw(names[vessel], passage, slot > 0 and rng.random() < odds, rng)
                windows.append(Window.random(source, vessel, rng))
        others = [self.look_alikes.get(names[window.vessel], []) for window in windows]
        unnamed = [some[rng.integers(len(some))] for some in others[:: self.windows] if some]
        for name in unnamed:
            passage = int(rng.integers(len(self.vessels[name]))) if name in self.vessels else 0
            windows.append(Window.random(self.samples.draw(name, passage, False, rng), UNNAMED, rng))
        batch = collate(windows, self.size, rng)
        different = batch["vessel"][:, None] != batch["vessel"]
        for row, name in enumerate(unnamed, len(others)):
            different[row, : len(others)] = different[: len(others), row] = torch.tensor(
                [name in one for one in others]
            )
        return batch | {"different": different}
