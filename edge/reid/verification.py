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

# Chosen on held-out training pictures. docs/training.md gives what they keep and remove there.
MOST_SCENERY = 0.5
LEAST_WHOLE = 0.25
# Every attempt is a chance to be wrong, and a building is tried again for months.
MOST_SCENERY_AFTER_REFUSAL = 0.2


@dataclass(frozen=True)
class Verified:
    crops: tuple[Crop, ...]  # those that show one vessel. There are none if the window is refused
    refusal: Refusal | None = None


def is_one_vessel(
    probabilities: Floats, is_cut: NDArray[np.bool_] | bool, most_scenery: float = MOST_SCENERY
) -> NDArray[np.bool_]:
    """For each crop. Where the frame's edge cuts a crop, a part of a vessel is enough."""
    scenery = probabilities[:, Content.SCENERY]
    one_vessel = probabilities[:, Content.WHOLE] + is_cut * probabilities[:, Content.PART]
    return np.asarray((scenery <= most_scenery) & (one_vessel >= LEAST_WHOLE * (1 - scenery)))


def verify(crops: Sequence[Crop], probabilities: Floats, last_refusal: Refusal | None = None) -> Verified:
    """A window is accepted if at least half of its crops are."""
    most_scenery = MOST_SCENERY_AFTER_REFUSAL if last_refusal == "not_a_vessel" else MOST_SCENERY
    is_cut = np.array([crop.at_frame_edge or not crop.placement.whole for crop in crops])
    is_accepted = is_one_vessel(probabilities, is_cut, most_scenery)
    if is_accepted.mean() >= 0.5:
        return Verified(tuple(crop for crop, accepted in zip(crops, is_accepted, strict=True) if accepted))
    is_scenery = probabilities[:, Content.SCENERY] > most_scenery
    return Verified((), "not_a_vessel" if is_scenery.mean() >= 0.5 else "not_whole")
