"""Links one camera's sightings into trails: of a vessel that passes within moments, or that stays in its place."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from edge.core.boxes import inside, overlap
from edge.core.frame import Frame
from edge.core.pictures import Floats
from edge.inference.calibration import Calibration
from edge.passages.sightings import CLOSE, MOMENTS_S, SIMILAR, Sighting, is_same_in_place, move_between
from edge.track.confirmation import AROUND_SHARE, DUPLICATE_SHARE
from edge.track.cutouts import Cutout
from edge.track.heading import Travel
from edge.track.mooring import COVERED_SHARE
from edge.track.tracker import LONGEST_UNDETECTED_S, SAME_PLACE

FIRST_REACH = 0.04  # of its size: how far a vessel may have swung when it is first found in its place
MOORED_REACH = 0.12
UNCHANGED = 0.95  # the correlation that shows a stay where vessels usually pass
PASSED_REMEMBERED = 50
FAIRWAY_FROM = 3  # vessels that were gone from a place in the next picture
LEAST_LEAD = 0.1  # in correlation, over any other way to link one of the two
APART = 0.5  # two boxes' shares in each other add up to less than this
MOST_MISSES = 2  # pictures in a row in which a vessel should have been seen
DIM_SHARE = 0.4  # of the contrast that the picture had when the vessel was last detected


@dataclass(eq=False)
class Trail:
    sighting: Sighting  # its latest detection
    seen_s: float
    travel: Travel = field(default_factory=Travel)
    distance: float = 0  # to the right since its first sighting, in frame widths
    moored: bool = False
    misses: int = 0


@dataclass
class Step:
    """What one snapshot has changed. A sighting in none of these shows a part of a moored vessel, or several."""

    detected: dict[Sighting, Trail] = field(default_factory=dict)  # the trail may be new
    held: list[Trail] = field(default_factory=list)  # the detector has missed them, but they are in their places
    ended: list[Trail] = field(default_factory=list)


class SnapshotTracker:
    def __init__(self, calibration: Calibration) -> None:
        self.trails: list[Trail] = []
        self._calibration = calibration
        self._passed: deque[np.ndarray] = deque(maxlen=PASSED_REMEMBERED)

    def update(self, frame: Frame, sightings: Sequence[Sighting]) -> Step:
        """A snapshot that arrives late leaves the later trails alone."""
        step = Step()
        scene = Cutout.of_frame(frame.picture)
        waiting = [one for one in self.trails if one.seen_s <= frame.clock_s]
        correlations = {one: self._correlation_in_place(one, scene) for one in waiting}
        in_place = [one for one in waiting if self._is_in_place(one, correlations[one], frame)]
        sightings = [one for one in sightings if not _is_around_several(one, in_place)]
        for trail in in_place:
            self._stay(trail, correlations[trail], sightings, step)
        seen = [*step.detected.values(), *step.held]
        for trail in seen:
            trail.moored |= frame.clock_s - trail.sighting.frame.clock_s > MOMENTS_S
        held = np.reshape([one.sighting.box for one in step.held], (-1, 4))
        others = [
            one
            for one in sightings
            if one not in step.detected and inside(one.box[None], held).max(initial=0) <= DUPLICATE_SHARE
        ]
        waiting = [one for one in waiting if one not in seen and one not in step.ended]
        self._move(waiting, others, step)
        seen = [*step.detected.values(), *step.held]
        for trail in waiting:
            if trail not in seen and self._miss(trail, frame, sightings, correlations[trail]):
                step.ended.append(trail)
        self.trails = [one for one in self.trails if one not in step.ended]
        for sighting in others:
            if sighting not in step.detected:
                step.detected[sighting] = Trail(sighting, frame.clock_s)
                self.trails.append(step.detected[sighting])
        for sighting, trail in step.detected.items():
            known = trail.sighting.embedding  # the next sighting is still compared with it, if this one has none
            trail.sighting = replace(sighting, embedding=known) if sighting.embedding is None else sighting
        for trail in seen:
            trail.seen_s = frame.clock_s
            trail.misses = 0
        return step

    def _correlation_in_place(self, trail: Trail, scene: Cutout) -> float:
        return trail.sighting.cutout.find_in_place(scene, MOORED_REACH if trail.moored else FIRST_REACH).correlation

    def _is_in_place(self, trail: Trail, correlation: float, frame: Frame) -> bool:
        if frame.clock_s - trail.sighting.frame.clock_s > LONGEST_UNDETECTED_S:
            return False
        if trail.moored:
            return correlation >= SIMILAR
        passed = overlap(trail.sighting.box[None], np.reshape(self._passed, (-1, 4))) >= SAME_PLACE
        may_be_another = trail.misses or passed.sum() >= FAIRWAY_FROM
        return correlation >= (UNCHANGED if may_be_another else CLOSE)

    def _stay(self, trail: Trail, correlation: float, sightings: Sequence[Sighting], step: Step) -> None:
        """Give it the detection in its place. Without one it is held, unless a larger box may show it."""
        box = trail.sighting.box[None]
        boxes = np.reshape([one.box for one in sightings], (-1, 4))
        overlaps = overlap(box, boxes)[0]
        if overlaps.max(initial=0) >= SAME_PLACE:
            sighting = sightings[overlaps.argmax()]
            if sighting in step.detected:  # by an older trail, which had lost the vessel for a while
                step.ended.append(trail)
            elif is_same_in_place(trail.sighting, sighting, correlation, self._calibration):
                step.detected[sighting] = trail
        elif inside(box, boxes).max(initial=0) <= AROUND_SHARE:
            step.held.append(trail)

    def _move(self, trails: Sequence[Trail], sightings: Sequence[Sighting], step: Step) -> None:
        moves = {
            (trail, sighting): move
            for trail in trails
            for sighting in sightings
            if (move := move_between(trail.sighting, sighting, trail.travel.heading, self._calibration))
        }
        for (trail, sighting), move in moves.items():
            rivals = (one for pair, one in moves.items() if (pair[0] is trail) != (pair[1] is sighting))
            if all(move.correlation >= one.correlation + LEAST_LEAD for one in rivals):
                step.detected[sighting] = trail
                trail.moored = False
                trail.distance += float(move.shift[0])
                trail.travel.add(float(move.shift[0]), sighting.box)

    def _miss(self, trail: Trail, frame: Frame, sightings: Sequence[Sighting], correlation: float) -> bool:
        """Returns whether the trail has ended."""
        box = trail.sighting.box[None]
        if not trail.moored:
            if not trail.misses and correlation < SIMILAR:
                self._passed.append(trail.sighting.box)
            trail.misses += 1
            return trail.misses > MOST_MISSES or frame.clock_s - trail.seen_s > MOMENTS_S
        boxes = np.reshape([one.box for one in sightings], (-1, 4))
        is_replaced = overlap(box, boxes).max(initial=0) >= SAME_PLACE
        is_covered = inside(box, boxes).max(initial=0) > COVERED_SHARE and not is_replaced
        is_dim = _contrast_around(box[0], frame) < DIM_SHARE * _contrast_around(box[0], trail.sighting.frame)
        trail.misses += not (is_covered or is_dim)
        is_overdue = frame.clock_s - trail.sighting.frame.clock_s > LONGEST_UNDETECTED_S
        return is_overdue or (trail.misses > MOST_MISSES and frame.clock_s - trail.seen_s > MOMENTS_S)


def _contrast_around(box: Floats, frame: Frame) -> float:
    """Without the vessel's own, which goes when it leaves."""
    left, top, right, bottom = (box * np.tile(frame.thumbnail.shape[1::-1], 2) + [-1, -1, 2, 2]).clip(0).astype(int)
    is_around = np.ones(frame.thumbnail.shape, bool)
    is_around[top:bottom, left:right] = False
    return float(frame.thumbnail[is_around].std() if is_around.any() else frame.thumbnail.std())


def _is_around_several(sighting: Sighting, in_place: Sequence[Trail]) -> bool:
    """Whether it is one box around vessels that have had a box each."""
    boxes = np.reshape([one.sighting.box for one in in_place], (-1, 4))
    within = boxes[inside(boxes, sighting.box[None])[:, 0] > DUPLICATE_SHARE]
    return bool((inside(within, within) + inside(within, within).T < APART).any())
