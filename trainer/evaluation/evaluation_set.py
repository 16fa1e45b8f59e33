"""Divides test data into queries and a gallery."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edge.core.errors import HullprintError
from trainer.data.backdrops import Backdrops
from trainer.data.catalogue import Catalogue, RecordedPassage, by_vessel, refuse_leaks, without_set
from trainer.data.synthesis import Augmentation, Kind, PassageSynthesiser
from trainer.evaluation.ranking import UNKNOWN_CAMERA, Integers, RankingLabels
from trainer.identity.token_cache import Sample
from trainer.identity.trained import TrainedIdentity
from trainer.identity.windows import Window

SYNTHETIC_PASSAGES = 3


@dataclass(frozen=True)
class EvaluationSet:
    method: str  # how the data was divided, in a sentence for the report
    passages: list[RecordedPassage]
    queries: Integers  # indices into `passages`
    gallery: Integers
    kind: Kind
    synthesiser: PassageSynthesiser

    @classmethod
    def of(cls, catalogue: Catalogue, trained: TrainedIdentity, backdrops: Backdrops) -> Self:
        passages = catalogue.query + catalogue.gallery or catalogue.train
        used = {*trained.trained_on, *trained.calibrated_on}
        refuse_leaks(used | set(map(without_set, used)), passages)
        vessels = len(by_vessel(passages))
        if vessels < 2:
            raise HullprintError("The test data holds one vessel", "Give at least two, so that there is a choice.")
        synthesiser = PassageSynthesiser(trained.identifier.recipe.crop, Augmentation(), backdrops, passages)
        if catalogue.query and catalogue.gallery:
            queries, gallery = np.split(np.arange(len(passages)), [len(catalogue.query)])
            return cls(
                "The data's own queries against its own gallery.", passages, queries, gallery, "given", synthesiser
            )
        if vessels < len(passages):
            everything = np.arange(len(passages))
            return cls("Each passage against all the others.", passages, everything, everything, "given", synthesiser)
        # Drop the camera labels. Otherwise the same-camera rule would exclude every true match.
        repeated = [RecordedPassage(one.vessel, one.frames) for one in passages] * SYNTHETIC_PASSAGES
        queries, gallery = np.split(np.arange(len(repeated)), [vessels])
        method = "Each vessel has one picture, so its passages are synthetic. They do not test a change of viewpoint."
        return cls(method, repeated, queries, gallery, "whole", synthesiser)

    def labels(self) -> RankingLabels:
        _, vessel = np.unique([one.vessel for one in self.passages], return_inverse=True)
        _, camera = np.unique([one.camera or "" for one in self.passages], return_inverse=True)
        camera[[not one.camera for one in self.passages]] = UNKNOWN_CAMERA
        return RankingLabels(vessel, camera, np.arange(len(vessel)))

    def window(self, item: int, hidden: float = 0) -> Window:
        """The window of one passage, the same on every call. `hidden` is the share of the hull to cut away."""
        crops = self.synthesiser.make(self.passages[item], self.kind, np.random.default_rng(item), hidden)
        return Window(Sample.of_crops(self.kind, crops), 0, len(crops))
