"""The placement check: it turns the tracks that a camera showed into figures, advice and suggested masks."""

import math
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from edge.core.boxes import overlap, sizes, waterline_middle
from edge.core.events import NoIdReason
from edge.core.pictures import Floats, Picture
from edge.core.settings import Point
from edge.detect.regions import joined
from edge.passages.hooks import PassageListener
from edge.passages.passage import Passage

GOOD_SHARE = 0.7  # of the vessels, that can be identified
COMFORTABLE_RATIO = 2  # of the smallest width that is identified
MASK_SIZE = np.array([0.25, 0.15])  # from a false box's position to its mask's edges, in sizes of the box
LEAST_MASK_SIZE = 0.012
SAME_PLACE = 0.5  # intersection over union
RECENT_TRACKS = 200  # of each camera


@dataclass
class SeenTrack:
    box: Floats  # the widest that it had before its verdict
    width_px: int
    crop: Picture = field(default_factory=lambda: np.zeros((0, 0, 3), np.uint8))
    positions: set[tuple[float, float]] = field(default_factory=set)  # where masks would apply to it
    has_moved: bool = False
    reason: NoIdReason | None = None  # None if it could be identified


def placement_reason(passage: Passage) -> NoIdReason | None:
    """A doubt between two known vessels is no fault of the camera's place, and nor is what an operator has done."""
    reason = passage.no_id_reason
    return "not_a_vessel" if passage.is_scenery else None if reason in ("uncertain", "forgotten") else reason


class RecentTracks(PassageListener):
    """What the check needs of a running daemon's latest tracks. Any thread may read it."""

    def __init__(self) -> None:
        self._ended: dict[str, deque[SeenTrack]] = {}

    def on_end(self, passage: Passage) -> None:
        self._ended.setdefault(passage.camera, deque(maxlen=RECENT_TRACKS)).append(_outcome(passage))

    def start_again(self, camera: str) -> None:
        self._ended.pop(camera, None)

    def of(self, camera: str, in_view: Sequence[Passage]) -> list[SeenTrack]:
        """With those in view that have an outcome, because a moored vessel's track may not end for weeks."""
        decided = [one for one in in_view if not one.ending and one.no_id_reason != "pending"]
        return [*self._ended.get(camera, deque()).copy(), *map(_outcome, decided)]


def _outcome(passage: Passage) -> SeenTrack:
    return SeenTrack(passage.track.box, passage.window.widest_px, reason=placement_reason(passage))


@dataclass(frozen=True)
class Findings:
    """The field names are part of `doctor --json`."""

    vessels: int  # every track that was not found to be something else
    identifiable: int
    width_px: list[int] | None  # the narrowest, the median and the widest
    reasons: dict[str, int]
    not_vessels: int
    masks: list[list[Point]]

    @property
    def is_good(self) -> bool:
        return self.vessels > 0 and self.identifiable >= GOOD_SHARE * self.vessels


def findings_of(tracks: Sequence[SeenTrack], is_snapshots: bool = False) -> Findings:
    vessels = [one for one in tracks if one.reason != "not_a_vessel"]
    others = [one for one in tracks if one.reason == "not_a_vessel"]
    widths = [one.width_px for one in vessels]
    return Findings(
        vessels=len(vessels),
        identifiable=sum(one.reason is None for one in vessels),
        width_px=[round(one) for one in np.percentile(widths, [0, 50, 100])] if widths else None,
        reasons=dict(Counter(one.reason for one in vessels if one.reason).most_common()),
        not_vessels=len(others),
        masks=_masks(others, vessels, is_snapshots),
    )


def advice(tracks: Sequence[SeenTrack], smallest_px: int) -> dict[str, str]:
    """For each reason why vessels could not be identified, the commonest first."""
    return {reason: _advice(reason, tracks, smallest_px) for reason in findings_of(tracks).reasons}


def _advice(reason: str, tracks: Sequence[SeenTrack], smallest_px: int) -> str:
    if reason == "too_small":
        median = max(float(np.median([one.width_px for one in tracks if one.reason == reason])), 1)
        zoom = math.ceil(10 * COMFORTABLE_RATIO * smallest_px / median) / 10
        return f"under {smallest_px} px wide. Zoom in {zoom:g} times, move closer, or use the camera's main stream."
    return {
        "not_whole": "partly hidden, or in one box with another vessel. Mount the camera higher, or aim at open water.",
        "scrap": "only an end was in view, at the picture's edge. Zoom out, or trigger the camera nearer the middle.",
        "blurred": "they are out of focus or smeared. Focus on the fairway, clean the lens, or shorten the exposure.",
        "low_score": "the detector is unsure of them. Avoid looking into the sun, and show more water around them.",
    }.get(reason, "they gave no usable crop. Show more of their way.")


def _masks(others: list[SeenTrack], vessels: list[SeenTrack], is_snapshots: bool) -> list[list[Point]]:
    """A small mask on the position of each false box that stays in place, unless a vessel passed through it."""
    boxes = np.reshape([one.box for one in others if not one.has_moved], (-1, 4))
    if is_snapshots:
        boxes = boxes[(overlap(boxes, boxes) >= SAME_PLACE).sum(1) > 1]
    if not len(boxes):
        return []
    extent = (sizes(boxes) * MASK_SIZE).clip(LEAST_MASK_SIZE)
    areas = joined(np.hstack([waterline_middle(boxes) - extent, waterline_middle(boxes) + extent])).clip(0, 1)
    passed = np.reshape([point for one in vessels for point in one.positions], (-1, 2))
    return [
        [(left, top), (right, top), (right, bottom), (left, bottom)]
        for left, top, right, bottom in areas.round(3).tolist()
        if not ((passed >= (left, top)) & (passed <= (right, bottom))).all(1).any()
    ]
