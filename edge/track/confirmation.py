"""Decides when a new track is confirmed. Where false boxes are likely, a few detections are not enough."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.core.boxes import inside, overlap, sizes
from edge.core.pictures import Floats
from edge.track.state import Track

DUPLICATE_SHARE = 0.75  # a box with more than this share inside a vessel's box is a second box on that vessel
AROUND_SHARE = 0.6  # of a moored vessel's box, inside the new one
SCENE_AREA = 0.5  # of the frame; a larger box around a still track shows its surroundings
STEADY_OVERLAP = 0.85  # with the track's first box
SAME_EDGE = 0.1  # of the box's size
EXTRA_HITS = 2  # for a track that is confirmed by its movement
STEADY_FACTOR = 3  # a box around a moored vessel needs this many times the usual detections
LEAST_TRAVEL = 0.6  # in its own lengths, for a box that is on or around a still one


class Doubts(NamedTuple):
    is_unclear: bool  # little can be seen there
    is_on_still_track: bool
    is_around_moored: bool


def is_on(boxes: Floats, still: Floats) -> NDArray[np.bool_]:
    """Whether each box shows a part of a still track, several of them together, or one with its surroundings."""
    is_scene = is_around(boxes, still) & (sizes(boxes).prod(1) > SCENE_AREA)
    return np.asarray(is_scene | (inside(boxes, still).sum(1) > DUPLICATE_SHARE))


def is_around(boxes: Floats, moored: Floats) -> NDArray[np.bool_]:
    return np.asarray((inside(moored, boxes) > AROUND_SHARE).any(0))


def is_lower_part(part: Floats, whole: Floats) -> bool:
    """It has the same ends and the same waterline, as a hull without its superstructure has, and no second vessel."""
    errors = np.abs(part - whole) / np.tile(sizes(whole).clip(1e-3), 2)
    return bool(part[1] > whole[1] and (errors[[0, 2, 3]] < SAME_EDGE).all())


def weigh(track: Track, doubts: Doubts, needed_hits: int) -> bool:
    """Count the track's latest detection, and say whether the track can now be confirmed."""
    if not any(doubts):
        track.clear_hits += 1
        return track.clear_hits >= needed_hits
    if doubts.is_unclear or doubts.is_on_still_track or not _is_steady(track):
        track.clear_hits = 0
    else:  # it may be a larger vessel behind the moored one, or the whole of a hull that was found only in part
        track.clear_hits += 1
        return track.clear_hits >= STEADY_FACTOR * needed_hits
    if not track.has_moved or track.hits < needed_hits + EXTRA_HITS:
        return False
    # A box that jumps about on a vessel seems to move too, but it gets nowhere.
    return _travel(track) >= LEAST_TRAVEL or not (doubts.is_on_still_track or doubts.is_around_moored)


def _is_steady(track: Track) -> bool:
    return track.is_background and bool(overlap(track.box[None], track.first_box[None])[0, 0] >= STEADY_OVERLAP)


def _travel(track: Track) -> float:
    """How far its middle is from where it began, in its own lengths."""
    shift = (track.box - track.first_box).reshape(2, 2).mean(0)
    return float((np.abs(shift) / np.maximum(sizes(track.box), sizes(track.first_box)).clip(0.02).max()).max())
