"""The rule that turns the verifier's probabilities into the crops that may be identified."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from edge.core.pictures import Floats
from edge.inference.verifier import Content
from edge.window.crop import Crop

Refusal = Literal["not_a_vessel", "not_whole", "dismissed"]


@dataclass(frozen=True)
class Thresholds:
    most_scenery: float
    least_whole: float  # the probability of one whole vessel, if it is not scenery


USUAL = Thresholds(0.5, 0.25)  # docs/quality.md gives what these keep and remove on held-out pictures
MOVING = Thresholds(0.7, 0.25)  # land does not move, so a track that has moved is likelier to be a vessel
STRICT = Thresholds(0.2, 0.4)


@dataclass(frozen=True)
class Verified:
    crops: tuple[Crop, ...]  # those that show one vessel. There are none if the window is refused
    refusal: Refusal | None = None


def is_one_vessel(
    probabilities: Floats, is_cut: NDArray[np.bool_] | bool, thresholds: Thresholds = USUAL
) -> NDArray[np.bool_]:
    """For each crop. Where the frame's edge cuts a crop, a part of a vessel is enough."""
    scenery = probabilities[:, Content.SCENERY]
    one_vessel = probabilities[:, Content.WHOLE] + is_cut * probabilities[:, Content.PART]
    return np.asarray((scenery <= thresholds.most_scenery) & (one_vessel >= thresholds.least_whole * (1 - scenery)))


def thresholds_for(
    last_refusal: Refusal | None, is_glimpse: bool = False, seen_moving: bool = False, is_faint: bool = False
) -> Thresholds:
    """A glimpse is a video track that has ended with one crop. No other crop can outvote a wrong one there.

    A faint track lies still and has a low detector score, so the verifier is all that speaks for it.
    """
    if is_glimpse:
        return STRICT
    if seen_moving:
        return MOVING
    # Every attempt is a chance to be wrong, and what lies still is tried for months.
    return Thresholds(
        (STRICT if is_faint or last_refusal == "not_a_vessel" else USUAL).most_scenery,
        (STRICT if last_refusal == "not_whole" else USUAL).least_whole,
    )


def verify(crops: Sequence[Crop], probabilities: Floats, thresholds: Thresholds = USUAL) -> Verified:
    """A window is accepted if at least half of its crops are."""
    is_cut = np.array([crop.at_frame_edge or not crop.placement.whole for crop in crops])
    is_accepted = is_one_vessel(probabilities, is_cut, thresholds)
    if is_accepted.mean() >= 0.5:
        return Verified(tuple(crop for crop, accepted in zip(crops, is_accepted, strict=True) if accepted))
    is_scenery = probabilities[:, Content.SCENERY] > thresholds.most_scenery
    return Verified((), "not_a_vessel" if is_scenery.mean() >= 0.5 else "not_whole")
