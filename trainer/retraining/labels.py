"""Turns a gallery into training labels: which tracks are one vessel, and which vessels are known to differ."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from edge.identity.known import TOGETHER_S
from edge.identity.review import Review
from edge.store.gallery import Gallery
from edge.store.packing import StoredCrop
from edge.store.training_tracks import TrainingTrack, training_tracks


@dataclass(frozen=True)
class GalleryLabels:
    """Tracks with the same label are one vessel. Two labels are taken for two vessels, unless the pair is `open`."""

    tracks: list[str]
    crops: list[list[StoredCrop]]
    vessel: NDArray[np.int64]  # [tracks]: each track's label
    open: NDArray[np.bool_]  # [vessels, vessels]: these two may be one vessel
    apart: NDArray[np.bool_]  # [vessels, vessels]: these two are known to be different

    @property
    def names(self) -> list[str]:
        """Each vessel's smallest track id. Unlike its label, this usually stays the same in a later backup."""
        return [min(np.array(self.tracks)[self.vessel == one]) for one in range(len(self.open))]


def read_labels(gallery: Gallery, most_tracks: int) -> GalleryLabels:
    """Within this module, a track is referred to by its index in the sorted list of tracks."""
    tracks = [one for one in training_tracks(gallery.sql, most_tracks) if gallery.observations.crops(one.track_id)]
    tracks.sort(key=lambda track: track.track_id)
    questions = filter(None, (Review(gallery).question(one.track_id) for one in tracks))
    in_doubt = {one.track_id: [candidate.vessel_id for candidate in one.candidates] for one in questions}
    by_vessel = _group_by_vessel(tracks, in_doubt)
    together = _pairs_in_view_together(tracks)
    by_mmsi = _group_by_trusted_mmsi(tracks, together)
    labels = _join_groups(tracks, by_mmsi, list(by_vessel.values()))
    count = len(np.unique(labels))

    undecided = np.zeros((count, count), bool)
    for index, track in enumerate(tracks):
        for other in filter(None, map(gallery.vessel, [*in_doubt.get(track.track_id, ()), track.vessel_id])):
            undecided[labels[index], labels[by_vessel.get(other.id, [])]] = True

    apart = np.zeros((count, count), bool)
    for first, second in together:
        apart[labels[first], labels[second]] = True
    for vessel_id, indices in by_vessel.items():
        for other_id in gallery.vessels.apart_from(gallery.existing_vessel(vessel_id)):
            apart[np.ix_(labels[indices], labels[by_vessel.get(other_id, [])])] = True
    with_mmsi = labels[[indices[0] for indices in by_mmsi]]
    apart[np.ix_(with_mmsi, with_mmsi)] = True

    off_diagonal = ~np.eye(count, dtype=bool)
    apart = (apart | apart.T) & off_diagonal
    undecided = (undecided | undecided.T) & off_diagonal & ~apart
    track_ids = [track.track_id for track in tracks]
    return GalleryLabels(track_ids, list(map(gallery.observations.crops, track_ids)), labels, undecided, apart)


def _group_by_vessel(tracks: list[TrainingTrack], in_doubt: Container[str]) -> dict[str, list[int]]:
    """A match that still waits for review is left out."""
    groups = defaultdict(list)
    for index, track in enumerate(tracks):
        if track.vessel_id and not (track.verdict == "matched" and track.track_id in in_doubt):
            groups[track.vessel_id].append(index)
    return groups


def _pairs_in_view_together(tracks: list[TrainingTrack]) -> set[tuple[int, int]]:
    by_camera = defaultdict(list)
    for index, track in enumerate(tracks):
        if track.run:
            by_camera[track.run, track.camera].append(index)
    return {
        (first, second)
        for indices in by_camera.values()
        for first, second in combinations(indices, 2)
        if _overlap(tracks[first], tracks[second])
    }


def _overlap(first: TrainingTrack, second: TrainingTrack) -> bool:
    """For two passages of one run and camera. Two passages from one snapshot have the same single time and file."""
    assert first.first_s is not None and first.last_s is not None
    assert second.first_s is not None and second.last_s is not None
    overlap_s = min(first.last_s, second.last_s) - max(first.first_s, second.first_s)
    same_snapshot = first.first_s == first.last_s == second.first_s == second.last_s and first.file == second.file
    return overlap_s > TOGETHER_S or same_snapshot


def _group_by_trusted_mmsi(tracks: list[TrainingTrack], together: set[tuple[int, int]]) -> list[list[int]]:
    """An MMSI that two different hulls have sent is not trusted."""
    groups = defaultdict(list)
    for index, track in enumerate(tracks):
        if track.mmsi:
            groups[track.mmsi].append(index)
    return [
        indices
        for indices in groups.values()
        if not any(tracks[one].other_hull for one in indices) and together.isdisjoint(combinations(indices, 2))
    ]


def _join_groups(
    tracks: list[TrainingTrack], by_mmsi: list[list[int]], by_vessel: list[list[int]]
) -> NDArray[np.int64]:
    """Each track's label. If a vessel's tracks have different MMSIs, the daemon's matches for it are not trusted."""
    consistent = [indices for indices in by_vessel if len({tracks[one].mmsi for one in indices} - {None}) <= 1]
    groups = DisjointSet(range(len(tracks)))
    for indices in (*by_mmsi, *consistent):
        for index in indices:
            groups.merge(indices[0], index)
    return np.unique([groups[index] for index in range(len(tracks))], return_inverse=True)[1]
