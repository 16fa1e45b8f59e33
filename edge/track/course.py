"""Says whether a frame shows what the tracks predict, so that the frames before it can be left out."""

from collections.abc import Collection, Sequence

import numpy as np

from edge.core.boxes import FRAME_MARGIN, inside, overlap, sizes
from edge.core.pictures import Floats
from edge.track.assignment import LEAST_BACKGROUND_AFFINITY, affinity, assign
from edge.track.confirmation import DUPLICATE_SHARE
from edge.track.state import Track, expected_boxes

ON_COURSE = LEAST_BACKGROUND_AFFINITY  # with this, the tracker gives a track its box in any case
SAME_VESSEL = 0.5  # intersection over union
WELL_INSIDE = 0.25  # in its own lengths from the frame's side
LEAVING_SHARE = 0.5  # of its last width. A vessel that should show less than this may have left


def are_on_course(doubted: Collection[Track], tracks: Sequence[Track], boxes: Floats, time_s: float) -> bool:
    """Each of the `doubted` tracks has a box of its own where it is expected, or has left, or is still lost.

    And no hull has come well into view meanwhile. Its first whole views may be its only ones, before a pylon or a lock.
    """
    pairs = assign(list(tracks), boxes, np.zeros(len(boxes), bool), time_s, ON_COURSE)
    found = {tracks[row]: boxes[column] for row, column in pairs.items()}
    if any(_has_come_in(track, box) for track, box in found.items()):
        return False
    return all(one not in found if one.misses else one in found or _may_have_left(one, time_s) for one in doubted)


def newcomers(tracks: Sequence[Track], boxes: Floats, time_s: float) -> Floats:
    """The boxes that show neither a track nor a part of a vessel under way."""
    is_tracked = overlap(boxes, expected_boxes(tracks, time_s)).max(1, initial=0) >= SAME_VESSEL
    followed = [one for one in tracks if one.is_followed]
    expected = expected_boxes(followed, time_s)
    margins = np.array([one.search_margin(time_s) for one in followed])
    is_tracked |= affinity(expected, boxes, margins).max(0, initial=0) >= ON_COURSE
    return np.asarray(boxes[~is_tracked & (inside(boxes, expected).max(1, initial=0) <= DUPLICATE_SHARE)])


def _has_come_in(track: Track, box: Floats) -> bool:
    was_cut = np.array([track.box[0], 1 - track.box[2]]) < FRAME_MARGIN
    is_clear = np.array([box[0], 1 - box[2]]) > WELL_INSIDE * sizes(box)[0]
    return bool(track.under_way and (was_cut & is_clear).any())


def _may_have_left(track: Track, time_s: float) -> bool:
    expected = track.expected(time_s)
    is_at_side = expected[0] < FRAME_MARGIN or expected[2] > 1 - FRAME_MARGIN
    return bool(is_at_side and sizes(expected)[0] < LEAVING_SHARE * sizes(track.box)[0])
