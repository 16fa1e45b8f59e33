"""Decides whether a track that is found in a berth continues an earlier stay there."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.core.boxes import overlap
from edge.core.events import seconds_between
from edge.core.pictures import Floats
from edge.store.stays import Stay

SAME_PLACE = 0.5  # the least intersection over union of two boxes


@dataclass(frozen=True, eq=False)
class UnassignedTrack:
    """A track in a berth that has no stay yet."""

    vessel_id: str | None
    box: Floats  # where it was first seen in the berth
    entered_at: str


def place_overlap(stay: Stay, box: Floats) -> float:
    return float(overlap(np.array([stay.track.box]), box[None])[0, 0])


def could_be_continued(stay: Stay, others: Sequence[Stay], newcomer: UnassignedTrack, absent_s: float) -> bool:
    """An open stay can. One that has ended can only if the vessel may have been there all along."""
    if newcomer.entered_at < stay.arrived_at:  # an earlier recording
        return False
    if stay.vessel_id and newcomer.vessel_id and stay.vessel_id != newcomer.vessel_id:
        return False
    if not stay.left_at:
        return True
    if stay.departure_seen and seconds_between(stay.left_at, newcomer.entered_at) > absent_s:
        return False
    box = np.array(stay.track.box)
    return not any(one.arrived_at >= stay.left_at and place_overlap(one, box) >= SAME_PLACE for one in others)


def same_vessel(stays: Sequence[Stay], newcomer: UnassignedTrack) -> Stay | None:
    own = [stay for stay in stays if newcomer.vessel_id and stay.vessel_id == newcomer.vessel_id]
    return max(own, key=lambda stay: stay.last_seen_at, default=None)


def same_place(stays: Sequence[Stay], newcomer: UnassignedTrack) -> Stay | None:
    near = [stay for stay in stays if place_overlap(stay, newcomer.box) >= SAME_PLACE]
    return max(near, key=lambda stay: (not stay.left_at, place_overlap(stay, newcomer.box)), default=None)
