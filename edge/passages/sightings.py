"""One vessel in one snapshot, and the evidence that two such sightings are one passage.

To join two boats is a wrong match, and sister ships follow each other closely. So the pixels, the embeddings, the
painted text and the way that it moves must all agree.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge.core.boxes import shows_both_ends, sizes
from edge.core.events import Direction
from edge.core.frame import Frame
from edge.core.pictures import Floats
from edge.inference.calibration import Calibration
from edge.reid.comparison import compare
from edge.reid.embeddings import Embeddings
from edge.reid.lettering import are_in_conflict
from edge.text.reading import Reading
from edge.track.cutouts import Cutout, Found, grown

MOMENTS_S = 60  # the longest pause in a passage that moves
AT_ONCE_S = 6  # a boat that follows another takes longer to reach its place
FASTEST = 0.75  # its own lengths a second. A second is added to each pause, since names often give whole ones
MOST_GROWTH = 1.35
SCALES = (0.93, 1, 1.07)
SEARCH_MARGIN = 0.15  # of the box
# A triggered camera shows the next boat at about the same place, so a boat that has hardly advanced may be another.
SLOWEST = 0.05  # lengths a second
CLEAR_ADVANCE = 0.3  # lengths
MOST_SETBACK = 0.1  # lengths

# Correlations of the pixels.
SIMILAR = 0.5
CLOSE = 0.75
IDENTICAL = 0.9
NEEDED = (SIMILAR, CLOSE, IDENTICAL)  # by the number of doubts

# Values of `likeness`.
SURELY_ALIKE = 0.4
ALIKE = 0.05  # for a hull that is cut off, or whose pixels are nearly identical


@dataclass(frozen=True, eq=False)
class Sighting:
    frame: Frame
    box: Floats
    embedding: Embeddings | None = None  # None if it was too small, or the verifier refused it
    bow: Direction | None = None
    readings: tuple[Reading, ...] = ()

    @cached_property
    def scene(self) -> Cutout:
        return Cutout.of_frame(self.frame.picture)

    @cached_property
    def cutout(self) -> Cutout:
        return self.scene.part(self.box)


@dataclass(frozen=True)
class Move:
    correlation: float
    shift: Floats  # of the hull, in shares of the frame


def likeness(earlier: Sighting, later: Sighting, calibration: Calibration) -> float:
    """The evidence that they are one vessel, as a share of what two copies of one picture would give.

    A share means much the same in any bundle. It is 0 if an embedding is missing, or if their paint says otherwise.
    """
    if earlier.embedding is None or later.embedding is None or are_in_conflict(later.readings, earlier.readings):
        return 0
    both = Embeddings.joined([earlier.embedding, later.embedding])
    log_ratios = calibration.log_ratio(compare(both, both, np.tri(2).T))
    return float(log_ratios[0, 1] / max(log_ratios.diagonal().mean(), 1))


def is_same_in_place(earlier: Sighting, later: Sighting, correlation: float, calibration: Calibration) -> bool:
    """For two that have one place. Any two hulls in one berth are similar, and sisters are close."""
    if earlier.embedding is None or later.embedding is None:
        return correlation >= CLOSE
    return likeness(earlier, later, calibration) >= (ALIKE if correlation >= IDENTICAL else SURELY_ALIKE)


def move_between(
    earlier: Sighting, later: Sighting, heading: Direction | None, calibration: Calibration
) -> Move | None:
    """How the vessel has moved, if both surely show one that is under way. `heading` is the way it has moved so far."""
    pause_s = later.frame.clock_s - earlier.frame.clock_s
    is_whole = shows_both_ends(earlier.box) and shows_both_ends(later.box)
    widths = float(sizes(earlier.box)[0]), float(sizes(later.box)[0])
    if pause_s > MOMENTS_S or (is_whole and max(widths) > MOST_GROWTH * min(widths)):
        return None
    if (alike := likeness(earlier, later, calibration)) < (SURELY_ALIKE if is_whole else ALIKE):
        return None
    move = _registered(earlier, later, is_whole)
    across, down = move.shift / [1, later.frame.aspect] / max(widths)
    distance = np.hypot(across, down)
    ahead = heading or earlier.bow or later.bow
    is_backwards = bool(ahead and across * (1 if ahead == "left_to_right" else -1) < -MOST_SETBACK)
    if distance > FASTEST * (pause_s + 1) or (is_backwards and heading):
        return None
    is_slow = distance < min(SLOWEST * (pause_s - 1), CLEAR_ADVANCE)
    doubts = sum([pause_s > AT_ONCE_S, is_slow, alike < SURELY_ALIKE]) + 2 * is_backwards
    return move if doubts < len(NEEDED) and move.correlation >= NEEDED[doubts] else None


def _registered(earlier: Sighting, later: Sighting, is_whole: bool) -> Move:
    """The narrower of the two is sought in the wider, since the frame may have cut it off."""
    narrow, wide = sorted([earlier, later], key=lambda one: float(sizes(one.box)[0]))
    growth = float(sizes(wide.box)[0] / sizes(narrow.box)[0]) if is_whole else 1
    within = grown(wide.box, SEARCH_MARGIN * sizes(wide.box))
    # Of a ship that is too long for the frame, two pictures share only a part.
    parts = [narrow.cutout] if shows_both_ends(wide.box) else [narrow.cutout, *_halves(narrow.cutout)]
    scales = {1, *(growth * one for one in SCALES)}
    found = [(part.find(wide.scene, within, scale), part) for part in parts for scale in sorted(scales)]
    best, part = max(found, key=lambda one: one[0].correlation)
    return Move(best.correlation, _shift(part, best) * (1 if narrow is earlier else -1))


def _halves(cutout: Cutout) -> list[Cutout]:
    left, top, right, bottom = cutout.box
    middle = (left + right) / 2
    return [cutout.part(np.array([start, top, end, bottom])) for start, end in ((left, middle), (middle, right))]


def _shift(cutout: Cutout, found: Found) -> Floats:
    return np.asarray((found.box - cutout.box).reshape(2, 2).mean(0))
