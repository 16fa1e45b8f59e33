"""Links detections into tracks, in two stages: the sure ones first, then the faint ones to the tracks left over."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from edge.core.boxes import FRAME_MARGIN, Detections, inside, overlap, sizes
from edge.core.pictures import Floats
from edge.core.settings import TrackSettings
from edge.track.motion import BoxMotion

LEAST_AFFINITY = 0.15
LEAST_FAINT_AFFINITY = 0.35
LEAST_SCENERY_AFFINITY = 0.55  # between what passes and what is always there
LEAST_SLACK, MOST_SLACK = 0.1, 0.7
TENTATIVE_MISSES = 1
MOORED_AFTER_S = 20
BERTH_SHARE = 0.25  # of its size, that a vessel may drift and still lie still


@dataclass(frozen=True, eq=False)
class TrackState:
    """A confirmed track as it was in one frame. The tracker may be frames ahead by the time this is read."""

    number: int
    box: Floats
    seen_s: float
    score: float
    best_score: float
    has_moved: bool
    in_front: Floats  # the boxes of the vessels that may hide it


@dataclass(eq=False)
class Track:
    number: int
    motion: BoxMotion
    box: Floats  # as last detected
    score: float  # a running mean
    seen_s: float
    berth: Floats  # the box that it has lain near since `berthed_s`
    berthed_s: float
    scenic: float  # the share of its latest boxes that showed nothing but background
    best_score: float = 0  # the highest that the running mean has been since the track was confirmed
    has_moved: bool = False
    hits: int = 1
    misses: int = 0
    confirmed: bool = False

    @property
    def moored(self) -> bool:
        return self.seen_s - self.berthed_s > MOORED_AFTER_S

    @property
    def is_background(self) -> bool:
        return self.scenic >= 0.5

    @property
    def under_way(self) -> bool:
        return not self.moored and (self.has_moved or not self.is_background)

    def expected(self, time_s: float) -> Floats:
        return (self.motion.expected(time_s) if self.under_way else self.motion.box).clip(0, 1)

    def slack(self, time_s: float) -> float:
        """How far it may be from where it is expected, in its own lengths. A new track has no speed yet."""
        if not self.under_way:
            return LEAST_SLACK
        if self.hits < 2:
            return MOST_SLACK
        return min(LEAST_SLACK + 0.15 * (time_s - self.seen_s) * bool(self.misses), MOST_SLACK)

    def obstructs(self, other: "Track") -> bool:
        """It is in view, and its waterline is not clearly beyond the other's."""
        return (
            not self.misses
            and (self.under_way or self.best_score >= 0.6)
            and bool(self.box[3] > other.box[3] - 0.25 * sizes(other.box)[1])
        )

    def observe(self, box: Floats, score: float, scenic: bool, time_s: float) -> None:
        self.motion.observe(box, time_s)
        self.box, self.seen_s, self.hits, self.misses = box, time_s, self.hits + 1, 0
        self.score += (score - self.score) / min(self.hits, 5)
        self.scenic += (scenic - self.scenic) / min(self.hits, 5)
        drift = (self.motion.box - self.berth) / np.tile(sizes(self.berth).clip(0.02).max(), 4)
        cut = np.array(
            [box[0] < FRAME_MARGIN, box[1] < FRAME_MARGIN, box[2] > 1 - FRAME_MARGIN, box[3] > 1 - FRAME_MARGIN]
        )
        # A box that flickers moves one edge. A vessel moves both, unless the frame holds one still.
        carried = np.where(cut[:2], drift[2:], drift[:2]), np.where(cut[2:], drift[:2], drift[2:])
        if not scenic and ((carried[0] * carried[1] > 0) & (np.minimum(*map(np.abs, carried)) > BERTH_SHARE)).any():
            self.berth, self.berthed_s, self.has_moved = self.motion.box.copy(), time_s, True


class Tracker:
    """One for each camera."""

    def __init__(self, settings: TrackSettings) -> None:
        self._settings, self._numbers = settings, count()
        self.tracks: list[Track] = []

    def pan(self, shift: Floats) -> None:
        for track in self.tracks:
            track.motion.box, track.berth = track.motion.box + np.tile(shift, 2), track.berth + np.tile(shift, 2)

    def update(
        self, found: Detections, time_s: float, scenic: Sequence[bool] = ()
    ) -> tuple[list[TrackState], list[int]]:
        """The confirmed tracks that are seen in this frame, and the numbers of those that have now ended.

        `scenic` says which of the boxes show nothing but background; by default none does.
        """
        sure = found.scores >= self._settings.start_score
        fixed = np.array(scenic or [False] * len(found), bool)
        waiting, unclaimed = _link(self.tracks, found[sure], fixed[sure], time_s, LEAST_AFFINITY)
        waiting, _ = _link(waiting, found[~sure], fixed[~sure], time_s, LEAST_FAINT_AFFINITY)
        for track in waiting:
            track.misses += 1
        over = [track for track in waiting if self._is_over(track, time_s)]
        self.tracks = [track for track in self.tracks if track not in over]
        for index in np.flatnonzero(sure)[unclaimed]:
            box, score, start = found.boxes[index], float(found.scores[index]), float(fixed[index])
            if len(self.tracks) < self._settings.most_tracks and not self._is_piece(box, time_s):
                self.tracks.append(
                    Track(next(self._numbers), BoxMotion(box, time_s), box, score, time_s, box, time_s, start)
                )
        for track in self.tracks:
            track.confirmed |= track.hits >= self._settings.confirm_frames
            track.best_score = max(track.best_score, track.score * track.confirmed)
        seen = [self._as_seen(one) for one in self.tracks if one.confirmed and not one.misses]
        return seen, [one.number for one in over if one.confirmed]

    def clear(self) -> None:
        self.tracks = []

    def _as_seen(self, track: Track) -> TrackState:
        in_front = np.reshape([one.box for one in self.tracks if one is not track and one.obstructs(track)], (-1, 4))
        return TrackState(
            track.number, track.box, track.seen_s, track.score, track.best_score, track.has_moved, in_front
        )

    def _is_over(self, track: Track, time_s: float) -> bool:
        if not track.confirmed:
            return track.misses > TENTATIVE_MISSES
        if track.moored:
            return time_s - track.seen_s > self._settings.moored_lost_s
        # One that has sailed out of the frame must not take over the next to come in there.
        left, _, right, _ = track.motion.expected(time_s)
        leaving = (track.box[0] < FRAME_MARGIN and right < track.box[2] / 2) or (
            track.box[2] > 1 - FRAME_MARGIN and left > (1 + track.box[0]) / 2
        )
        return bool(leaving and track.misses > 1) or time_s - track.seen_s > self._settings.lost_s

    def _is_piece(self, box: Floats, time_s: float) -> bool:
        """A second box on a hull that is already followed: its bridge, or its half beyond a pylon."""
        hulls = np.reshape([track.box for track in self.tracks if track.seen_s == time_s], (-1, 4))
        return bool((inside(box[None], hulls) > 0.75).any())


def affinity(expected: Floats, found: Floats, slack: Floats) -> Floats:
    """[tracks, detections]: the overlap of boxes widened by each track's `slack`, if their waterlines agree.

    Hulls that cross overlap widely, but the nearer one lies lower in the picture.
    """
    rows = []
    for box, share in zip(expected, slack, strict=True):
        width, height = sizes(box)
        margin = share * max(width, 0.03) * np.array([-1, 0, 1, 0]) + 0.01 * np.array([0, -1, 0, 1])
        step = (found[:, 3] - box[3]) / np.maximum(sizes(found)[:, 1], height).clip(0.04)
        rows.append(overlap((box + margin)[None], found + margin)[0] * np.exp(-((step / 0.45) ** 2)))
    return np.reshape(rows, (len(expected), len(found)))


def _link(
    tracks: list[Track], found: Detections, scenic: NDArray[np.bool_], time_s: float, least: float
) -> tuple[list[Track], list[int]]:
    """Give each track its detection. Returns the tracks and the detections that are left."""
    if not (tracks and len(found)):
        return tracks, list(range(len(found)))
    expected = np.array([track.expected(time_s) for track in tracks])
    slack = np.array([track.slack(time_s) for track in tracks])
    fit = affinity(expected, found.boxes, slack)
    # Or a pier's track would sail off with the next vessel, and a vessel's would stay behind on the pier.
    unlike = np.array([track.is_background for track in tracks])[:, None] != scenic
    fit *= (fit >= np.where(unlike, LEAST_SCENERY_AFFINITY, least)) * np.array(
        [1 if track.confirmed else 0.7 for track in tracks]
    )[:, None]
    pairs = {
        row: column for row, column in zip(*linear_sum_assignment(fit, maximize=True), strict=True) if fit[row, column]
    }
    for row, column in pairs.items():
        tracks[row].observe(found.boxes[column], float(found.scores[column]), scenic[column], time_s)
    unclaimed = [column for column in range(len(found)) if column not in pairs.values()]
    return [track for row, track in enumerate(tracks) if row not in pairs], unclaimed
