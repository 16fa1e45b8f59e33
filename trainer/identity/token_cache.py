"""Runs the frozen trunk once over a fixed set of samples, and stores its tokens on disk."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator, PartialState
from torch import Tensor
from tqdm import tqdm

from edge.core.errors import HullprintError
from edge.window.crop import Placement
from trainer.data.catalogue import RecordedPassage
from trainer.data.synthesis import Kind, PassageSynthesiser, SyntheticCrop
from trainer.engine.checkpoint import Checkpoint
from trainer.networks.trunks import FrozenTrunk
from trainer.recipes.identity import FrozenTrunkSettings

VESSELS_PER_SHARD = 16
SAMPLE_CROPS = 512
CROPS_AT_ONCE = 8
UNNAMED_KINDS: list[Kind] = ["given", "whole"]  # such a passage is only ever a negative


@dataclass(frozen=True)
class Sample:
    """One real or synthetic passage as network input. Each crop has one row in each tensor, and one placement."""

    kind: Kind
    tensors: dict[str, Tensor]  # `seen`, `cover`, and either `crops` or the trunk's `patches` and `summary`
    placements: list[Placement]
    passage: int = 0  # the index of the vessel's recorded passage that it was made from

    @classmethod
    def of_crops(cls, kind: Kind, rendered: list[SyntheticCrop], passage: int = 0) -> "Sample":
        columns = zip(*((one.picture, one.seen, one.cover) for one in rendered), strict=True)
        crops, seen, cover = (torch.from_numpy(np.stack(column)) for column in columns)
        tensors = {"crops": crops, "seen": seen, "cover": cover}
        return cls(kind, tensors, [one.placement for one in rendered], passage)


@torch.no_grad()
def through(trunk: FrozenTrunk, samples: Sequence[Sample], state: Accelerator) -> list[Sample]:
    """The same samples, with the trunk's tokens in place of the crops."""
    crops = torch.cat([one.tensors["crops"] for one in samples])
    # In half precision each call converts all weights, which for a single crop takes as long as the rest.
    with state.autocast():
        outputs = (trunk(batch.to(trunk.patch_mean.device)) for batch in crops.split(CROPS_AT_ONCE))
        read = [(patches.half().cpu(), summary.float().cpu()) for patches, summary in outputs]
    patches, summaries = (
        torch.cat(each).split([len(one.placements) for one in samples]) for each in zip(*read, strict=True)
    )
    return [
        replace(
            one,
            tensors={"seen": one.tensors["seen"], "cover": one.tensors["cover"], "patches": own, "summary": summary},
        )
        for one, own, summary in zip(samples, patches, summaries, strict=True)
    ]


def fingerprint(vessels: dict[str, list[RecordedPassage]]) -> str:
    """A hash that changes when a picture is added, removed, replaced or moved to another vessel."""
    frames = [(name, frame) for name, passages in vessels.items() for one in passages for frame in one.frames]
    return hashlib.sha256(
        repr([(name, frame.name, frame.stat().st_size) for name, frame in frames]).encode()
    ).hexdigest()


def sample_crops(passages: list[RecordedPassage], synthesiser: PassageSynthesiser, kinds: tuple[Kind, ...]) -> Tensor:
    rng = np.random.default_rng(0)
    chosen = [passages[number] for number in rng.permutation(len(passages))[:SAMPLE_CROPS]]
    crops = [synthesiser.make(one, kinds[number % len(kinds)], rng)[0].picture for number, one in enumerate(chosen)]
    return torch.from_numpy(np.stack(crops))


def _each_kind(counts: dict[Kind, int]) -> list[Kind]:
    return [kind for kind, count in counts.items() for _ in range(count)]


class TokenCache:
    """Writes each shard atomically, so that an interrupted run can resume after the last complete shard."""

    def __init__(
        self,
        folder: Path,
        vessels: dict[str, list[RecordedPassage]],
        settings: FrozenTrunkSettings,
        synthesiser: PassageSynthesiser,
    ) -> None:
        self.folder = folder
        self.vessels = vessels
        self.settings = settings
        self.synthesiser = synthesiser
        made_from = {
            "crop": list(synthesiser.size),
            "data": fingerprint(vessels),
            "backdrops": len(synthesiser.backdrops.frames),
        }
        self.origin = settings.model_dump(mode="json") | made_from

    def fit_trunk(self, trunk: FrozenTrunk, vessels: list[str]) -> None:
        """Fit the trunk's principal components on these vessels and cache them. A warm-started trunk keeps its own."""
        path = self.folder / "axes.safetensors"
        with PartialState().main_process_first():
            if not path.exists():
                if not trunk.patch_axes.any():
                    sample = sample_crops(
                        [self.vessels[name][0] for name in vessels], self.synthesiser, ("whole", "sliding")
                    )
                    trunk.fit(sample.to(trunk.patch_mean.device))
                Checkpoint(dict(trunk.named_buffers(recurse=False)), self.origin).save(path)
        trunk.load_state_dict(self._load(path).tensors, strict=False)

    def samples(self, trunk: FrozenTrunk, state: Accelerator) -> dict[str, list[Sample]]:
        names = list(self.vessels)
        shards = [names[first : first + VESSELS_PER_SHARD] for first in range(0, len(names), VESSELS_PER_SHARD)]
        paths = [self.folder / f"{number:05}.safetensors" for number in range(len(shards))]
        own_shards = [n for n in range(state.process_index, len(shards), state.num_processes) if not paths[n].exists()]
        for number in tqdm(own_shards, "caching tokens", disable=not (own_shards and state.is_main_process)):
            rng = np.random.default_rng([1, number])
            owners, made = zip(*((name, one) for name in shards[number] for one in self._make(name, rng)), strict=True)
            self._write(paths[number], list(zip(owners, through(trunk, made, state), strict=True)))
        state.wait_for_everyone()
        samples: dict[str, list[Sample]] = {name: [] for name in names}
        for path in paths:
            shard = self._load(path)
            first = 0
            for name, kind, placements, passage in shard.metadata["passes"]:
                rows = {key: tensor[first : first + len(placements)] for key, tensor in shard.tensors.items()}
                samples[name].append(Sample(kind, rows, [Placement(*one) for one in placements], passage))
                first += len(placements)
        return samples

    def _write(self, path: Path, made: list[tuple[str, Sample]]) -> None:
        tensors = {key: torch.cat([one.tensors[key] for _, one in made]) for key in made[0][1].tensors}
        index = [(name, one.kind, list(map(astuple, one.placements)), one.passage) for name, one in made]
        Checkpoint(tensors, self.origin, {"passes": index}).save(path)

    def _make(self, vessel: str, rng: np.random.Generator) -> Iterator[Sample]:
        passages = self.vessels[vessel]
        kinds = _each_kind(self.settings.passes) if passages[0].vessel else UNNAMED_KINDS
        order = rng.permutation(len(passages)).tolist()
        own = _each_kind(self.settings.passes_of_sighting) if passages[1:] else []
        plan = [(kind, passage) for kind in own for passage in range(len(passages))]
        count = len(kinds) if own else max(len(kinds), len(passages))  # so that every recorded passage is used
        plan += [(kinds[number % len(kinds)], order[number % len(order)]) for number in range(count)]
        for kind, passage in plan:
            yield Sample.of_crops(kind, self.synthesiser.make(passages[passage], kind, rng), passage)

    def _load(self, path: Path) -> Checkpoint:
        shard = Checkpoint.load(path)
        if not shard.was_made_with(self.origin):
            cause = f"{self.folder} was made from another recipe or other data"
            raise HullprintError(cause, "Choose a new --out folder, or delete this one to start again.")
        return shard
