"""An operator's "not a vessel": the id is forgotten, and the thing is remembered so that it gets no other."""

import numpy as np

from edge.core.boxes import overlap
from edge.core.errors import HullprintError, NotFoundError
from edge.identity.corrections import Corrections
from edge.store.gallery import Gallery

REASON = "not a vessel"
MOST_PASSAGES = 50  # of one id, the latest
MOST_MARKS_IN_A_PLACE = 3  # several, so that it is known in different light
SAME_PLACE = 0.7  # intersection over union


def mark_as_non_vessel(gallery: Gallery, vessel_id: str, former_id_count: int | None = None) -> None:
    """Like forgetting, it is refused if the id has been merged since the user saw it."""
    with gallery.transaction():
        vessel_id = gallery.existing_vessel(vessel_id).id
        marked: dict[str, list[tuple[float, ...]]] = {}
        for track_id, camera, box in gallery.non_vessels.passages_of(vessel_id, MOST_PASSAGES):
            crops = gallery.observations.crops(track_id)
            overlaps = overlap(np.array([box]), np.reshape(marked.get(camera, []), (-1, 4)))
            if crops and (overlaps >= SAME_PLACE).sum() < MOST_MARKS_IN_A_PLACE:
                gallery.non_vessels.add(camera, box, max(crops, key=lambda crop: len(crop.jpeg)))
                marked.setdefault(camera, []).append(box)
        if not marked:
            raise HullprintError("No camera of this node has a picture of it", "Forget it instead.")
        Corrections(gallery).forget(vessel_id, former_id_count, REASON)
    gallery.media.delete_unwanted()


def remove_mark(gallery: Gallery, number: int) -> None:
    """The thing may be enrolled again. The id that it had stays forgotten."""
    with gallery.transaction():
        if not gallery.non_vessels.remove(number):
            raise NotFoundError(f"Nothing is marked with the number {number}", "It may have been removed already.")
