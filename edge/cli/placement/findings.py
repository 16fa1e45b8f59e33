"""Turns what a camera showed into figures, advice and suggested masks."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from edge.cli.placement.watch import CameraView, SeenTrack
from edge.core.boxes import overlap, sizes, waterline_middle
from edge.core.settings import Point
from edge.detect.regions import joined

GOOD_SHARE = 0.7  # of the vessels, that can be identified
COMFORTABLE_RATIO = 2  # of the smallest width that is identified
MASK_SIZE = np.array([0.25, 0.15])  # from a false box's position to its mask's edges, in sizes of the box
LEAST_MASK_SIZE = 0.012
SAME_PLACE = 0.5  # intersection over union
MANUAL = "docs/placement.md"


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


def findings_of(view: CameraView) -> Findings:
    vessels = [one for one in view.tracks if one.reason != "not_a_vessel"]
    others = [one for one in view.tracks if one.reason == "not_a_vessel"]
    widths = [one.width_px for one in vessels]
    return Findings(
        vessels=len(vessels),
        identifiable=sum(one.reason is None for one in vessels),
        width_px=[round(one) for one in np.percentile(widths, [0, 50, 100])] if widths else None,
        reasons=dict(Counter(one.reason for one in vessels if one.reason).most_common()),
        not_vessels=len(others),
        masks=_masks(others, vessels, view.is_snapshots),
    )


def described(view: CameraView, findings: Findings, smallest_px: int) -> list[str]:
    """A summary, and then a line of advice for each problem."""
    period = f"{view.watched:.0f} {'snapshots' if view.is_snapshots else 's'}"
    if findings.width_px:
        narrowest, median, widest = findings.width_px
        share = findings.identifiable / findings.vessels
        widths = f"{median} px wide" if narrowest == widest else f"{narrowest} to {widest} px wide, median {median}"
        counts = f"{findings.identifiable} of {findings.vessels}"
        lines = [f"{counts} tracks in {period} can be identified ({share:.0%}); {widths}"]
    else:
        lines = [f"no vessel in {period}", "If the camera looks at water, watch for longer with --watch SECONDS."]
    for reason, count in findings.reasons.items():
        lines.append(f"{count} {reason}: {_advice(reason, view, smallest_px)}")
    if findings.not_vessels:
        lines.append(f"{findings.not_vessels} other tracks are not vessels, and get no id.")
    if findings.masks:
        lines.append(
            f"Suggested, after a look at the picture: masks: {[list(map(list, one)) for one in findings.masks]}"
        )
    if not findings.is_good:
        lines.append(f"See {MANUAL}.")
    return lines


def _advice(reason: str, view: CameraView, smallest_px: int) -> str:
    if reason == "too_small":
        median = max(float(np.median([one.width_px for one in view.tracks if one.reason == reason])), 1)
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
