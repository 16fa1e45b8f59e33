"""One track: what is known about it, and how a new detection changes that."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from edge.core.boxes import FRAME_MARGIN, overlap, sizes
from edge.core.pictures import Floats
from edge.track.motion import SMALLEST_SIZE, BoxMotion
from edge.track.templates import Template

LEAST_SEARCH_MARGIN = 0.1  # in lengths of the track's box
MOST_SEARCH_MARGIN = 0.7
SEARCH_GROWTH_PER_S = 0.15  # while the track is lost
SPEED_ERROR = 0.25  # of a long way between two frames, such as that of a small boat between two key frames
SHORT_WAY = 0.5  # in lengths of its box
MOORED_AFTER_S = 20
BERTH_DRIFT = 0.25  # a vessel that has drifted by less than this share of its size has not moved
SAME_BOX = 0.75  # intersection over union
AVERAGED_HITS = 5  # running means follow about this many of the latest detections


@dataclass(frozen=True, eq=False)
class TrackState:
    """A copy of a confirmed track in one frame. The tracker may be several frames further when this is read."""

    number: int
    box: Floats
    seen_s: float
    score: float
    best_score: float
    has_moved: bool
    in_front: Floats  # the boxes of the vessels that may hide it
    moored: bool = False
    first: tuple[Floats, float] | None = None  # its first box and the time of that, from before it was confirmed


@dataclass(eq=False)
class Track:
    number: int
    motion: BoxMotion
    box: Floats  # as last detected
    score: float  # a running mean of the detector's scores
    first_box: Floats
    first_s: float
    seen_s: float  # by the detector, or by its template
    detected_s: float
    berth: Floats  # the box that it has stayed near since `berthed_s`
    berthed_s: float
    background_share: float  # the share of its latest boxes that showed only background
    best_score: float = 0  # the highest `score` since the track was confirmed
    has_moved: bool = False
    hits: int = 1  # frames with a detection
    clear_hits: int = 0  # those of them in which the picture gave no reason to doubt it, until it is confirmed
    misses: int = 0  # frames since it was last seen
    lost_s: float = 0  # the time since then in which it should have been visible
    confirmed: bool = False
    template: Template | None = None
    # What the picture says about a moored track in this frame.
    is_in_place: bool = False  # its template matches
    is_covered: bool = False  # by a vessel under way
    is_hidden: bool = False  # it is covered, or in darkness, fog or glare

    @property
    def moored(self) -> bool:
        return self.seen_s - self.berthed_s > MOORED_AFTER_S

    @property
    def is_background(self) -> bool:
        return self.background_share >= 0.5

    @property
    def under_way(self) -> bool:
        return not self.moored and (self.has_moved or not self.is_background)

    def expected(self, time_s: float) -> Floats:
        return (self.motion.expected(time_s) if self.under_way else self.motion.box).clip(0, 1)

    def search_margin(self, time_s: float) -> float:
        """How far it may be from its expected box, in its own lengths."""
        if not self.under_way:
            return LEAST_SEARCH_MARGIN
        if self.hits < 2:  # its speed is not known yet
            return MOST_SEARCH_MARGIN
        lost_s = time_s - self.seen_s if self.misses else 0
        way = abs(self.motion.speed[::2].mean()) * (time_s - self.seen_s) / max(sizes(self.box)[0], SMALLEST_SIZE)
        growth = max(SEARCH_GROWTH_PER_S * lost_s, SPEED_ERROR * (way - SHORT_WAY))
        return float(min(LEAST_SEARCH_MARGIN + growth, MOST_SEARCH_MARGIN))

    @property
    def is_followed(self) -> bool:
        """It is a vessel under way, and was found in the last frame."""
        return self.confirmed and self.under_way and not self.misses

    def has_left(self, time_s: float) -> bool:
        """All of it should be outside the frame by now, so a box at that side is the bow of the next vessel."""
        left, _, right, _ = self.motion.expected(time_s)
        return bool(self.confirmed and self.under_way and (right < 0 or left > 1))

    def is_leaving(self, time_s: float) -> bool:
        """It should be outside the frame by now, or more than half of the box that was last seen at a side."""
        left, _, right, _ = self.motion.expected(time_s)
        on_the_left = self.box[0] < FRAME_MARGIN and right < self.box[2] / 2
        on_the_right = self.box[2] > 1 - FRAME_MARGIN and left > (1 + self.box[0]) / 2
        return bool(on_the_left or on_the_right or self.has_left(time_s))

    def observe(self, box: Floats, score: float, is_background: bool, time_s: float) -> None:
        # Boxes on a hidden vessel are unreliable. An unchanged box is an earlier detection that has been kept.
        stays = self.moored and self.confirmed and (self.is_hidden or (box == self.box).all() or self._misfits(box))
        self.hold(time_s)
        self.detected_s = time_s
        if stays:
            return
        self.motion.observe(box, time_s)
        self.box = box
        self.hits += 1
        self.score += (score - self.score) / min(self.hits, AVERAGED_HITS)
        self.background_share += (is_background - self.background_share) / min(self.hits, AVERAGED_HITS)
        if not is_background and self._has_left_berth():
            self._leave_berth(time_s)

    def _misfits(self, box: Floats) -> bool:
        """The template says that nothing has changed, and so a very different box is the detector's error."""
        if not (self.is_in_place and self.template):
            return False
        return bool(overlap(box[None], self.template.box[None])[0, 0] < SAME_BOX)

    def forget_picture(self) -> None:
        self.is_in_place = False
        self.is_covered = False
        self.is_hidden = False

    def hold(self, time_s: float) -> None:
        """It is still where it was."""
        self.seen_s = time_s
        self.misses = 0
        self.lost_s = 0

    def take_over(self, newer: "Track") -> None:
        """Go on from a track that has turned out to show this vessel."""
        self.motion = newer.motion
        self.box = newer.box
        self.detected_s = newer.detected_s
        self.background_share = newer.background_share
        self.template = None
        self.hold(newer.seen_s)
        if not newer.is_background and self._has_left_berth():
            self._leave_berth(newer.seen_s)

    def _leave_berth(self, time_s: float) -> None:
        if self.template:  # the background model still holds this vessel
            self.background_share = 0
        self.berth = self.motion.box.copy()
        self.berthed_s = time_s
        self.has_moved = True

    def _has_left_berth(self) -> bool:
        """Two opposite edges have moved the same way. An unsteady detection moves only one."""
        drift = (self.motion.box - self.berth) / sizes(self.berth).clip(0.02).max()
        # An edge that the frame cuts off cannot move, so the opposite edge counts for both.
        left_top = np.where(self.box[:2] < FRAME_MARGIN, drift[2:], drift[:2])
        right_bottom = np.where(self.box[2:] > 1 - FRAME_MARGIN, drift[:2], drift[2:])
        far_enough = np.minimum(np.abs(left_top), np.abs(right_bottom)) > BERTH_DRIFT
        return bool(((left_top * right_bottom > 0) & far_enough).any())


def boxes_of(tracks: Sequence[Track]) -> Floats:
    return np.reshape([track.box for track in tracks], (-1, 4))


def expected_boxes(tracks: Iterable[Track], time_s: float) -> Floats:
    return np.reshape([track.expected(time_s) for track in tracks], (-1, 4))
