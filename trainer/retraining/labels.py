"""Divides a site's labelled tracks into those that are trained on, and those that the two bundles are asked about."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edge.identity.labels import SiteLabels
from edge.store.gallery import Gallery
from edge.store.packing import StoredCrop
from trainer.data.holdout import held_out
from trainer.retraining.recipe import RetrainingRecipe

MOST_OF_A_VESSEL = 6  # tracks, or a ferry would be all that is learned and asked


@dataclass(frozen=True)
class Split:
    training: dict[str, list[str]]  # each vessel's tracks, by its first
    asked: set[str]  # tracks
    strangers: set[str]  # those of them whose vessel is not trained on at all
    returning: int  # the vessels whose return is asked about

    @classmethod
    def of(cls, labels: SiteLabels, recipe: RetrainingRecipe) -> Self:
        """A bundle meets regulars and strangers. So some vessels are set aside, and the latest passage of the others.

        An unlabelled track is a vessel of its own, which teaches only through its frames and their variations.
        """
        groups = defaultdict(list)
        for one in labels.tracks:
            if labels.is_labelled(one.track_id):
                groups[labels.vessel(one.track_id)].append(one.track_id)
        vessels = {tracks[0]: tracks[-MOST_OF_A_VESSEL - 1 :] for tracks in groups.values()}
        set_aside = held_out((name for name in vessels if vessels[name][1:]), recipe.held_out)
        strangers = {one for name in set_aside for one in vessels.pop(name)}
        latest = {tracks.pop() for tracks in vessels.values() if tracks[2:]}
        left_out = {None, *(one.vessel_id for one in labels.tracks if labels.is_labelled(one.track_id))}
        unlabelled = {one.vessel_id: one.track_id for one in labels.tracks if one.vessel_id not in left_out}
        ranked = sorted(vessels.items(), key=lambda item: -len(item[1]))
        ranked += [(one, [one]) for one in list(unlabelled.values())[::-1][: len(vessels) // 2]]
        fitting = np.cumsum([len(tracks) for _, tracks in ranked]).searchsorted(recipe.most_tracks, "right")
        return cls(dict(ranked[:fitting]), strangers | latest, strangers, len(set_aside) + len(latest))


@dataclass(frozen=True)
class TrainingLabels:
    """Tracks with the same label are one vessel. Two labels are taken for two vessels, unless the pair is `open`."""

    tracks: list[str]
    crops: list[list[StoredCrop]]
    vessel: NDArray[np.int64]  # [tracks]: each track's label
    open: NDArray[np.bool_]  # [vessels, vessels]: these two may be one vessel
    apart: NDArray[np.bool_]  # [vessels, vessels]: these two are known to be different

    @classmethod
    def of(cls, gallery: Gallery, labels: SiteLabels, vessels: dict[str, list[str]]) -> Self:
        """The daemon's matches are no labels. But two vessels that it has under one id are not taken for two."""
        ids = {one.track_id: one.vessel_id for one in labels.tracks}
        filed = [{ids[one] for one in tracks} - {None} for tracks in vessels.values()]
        undecided, apart = np.zeros((2, len(vessels), len(vessels)), bool)
        for (first, name), (second, other) in combinations(enumerate(vessels), 2):
            apart[first, second] = labels.is_same(name, other) is False
            undecided[first, second] = not (apart[first, second] or filed[first].isdisjoint(filed[second]))
        tracks = [one for each in vessels.values() for one in each]
        vessel = np.repeat(np.arange(len(vessels)), list(map(len, vessels.values())))
        crops = list(map(gallery.observations.crops, tracks))
        return cls(tracks, crops, vessel, undecided | undecided.T, apart | apart.T)
