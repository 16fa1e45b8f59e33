"""What a model is tested on: which sightings are the queries, and which the gallery."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edge.core.errors import HullprintError
from trainer.data.backdrops import Backdrops
from trainer.data.catalogue import Catalogue, Sighting, by_vessel, refuse_leaks, without_set
from trainer.data.passes import Augmentation, Kind, PassMaker
from trainer.evaluation.ranking import UNKNOWN_CAMERA, Integers, Labels
from trainer.identity.token_cache import Pass
from trainer.identity.trained import Trained
from trainer.identity.windows import Window

MADE_UP_PASSES = 3


@dataclass(frozen=True)
class Trial:
    method: str  # in words, for the report
    sightings: list[Sighting]
    queries: Integers  # of `sightings`
    gallery: Integers
    kind: Kind
    maker: PassMaker

    @classmethod
    def of(cls, catalogue: Catalogue, trained: Trained, backdrops: Backdrops) -> Self:
        sightings = catalogue.query + catalogue.gallery or catalogue.train
        used = {*trained.trained_on, *trained.calibrated_on}
        refuse_leaks(used | set(map(without_set, used)), sightings)
        vessels = len(by_vessel(sightings))
        if vessels < 2:
            raise HullprintError("The test data holds one vessel", "Give at least two, so that there is a choice.")
        maker = PassMaker(trained.identifier.recipe.crop, Augmentation(), backdrops, sightings)
        if catalogue.query and catalogue.gallery:
            queries, gallery = np.split(np.arange(len(sightings)), [len(catalogue.query)])
            return cls("The data's own queries against its own gallery.", sightings, queries, gallery, "given", maker)
        if vessels < len(sightings):
            everything = np.arange(len(sightings))
            return cls("Each sighting against all the others.", sightings, everything, everything, "given", maker)
        # Without cameras, since the same-camera rule would leave out every match.
        repeated = [Sighting(one.vessel, one.frames) for one in sightings] * MADE_UP_PASSES
        queries, gallery = np.split(np.arange(len(repeated)), [vessels])
        method = "Each vessel has one picture, so its passes are made up. They do not test a change of viewpoint."
        return cls(method, repeated, queries, gallery, "whole", maker)

    def labels(self) -> Labels:
        _, vessel = np.unique([one.vessel for one in self.sightings], return_inverse=True)
        _, camera = np.unique([one.camera or "" for one in self.sightings], return_inverse=True)
        camera[[not one.camera for one in self.sightings]] = UNKNOWN_CAMERA
        return Labels(vessel, camera, np.arange(len(vessel)))

    def window(self, item: int, hidden: float = 0) -> Window:
        """The same on every call. `hidden` is the share of the hull to cut away."""
        shots = self.maker.make(self.sightings[item], self.kind, np.random.default_rng(item), hidden)
        return Window(Pass.of_shots(self.kind, shots), 0, len(shots))
