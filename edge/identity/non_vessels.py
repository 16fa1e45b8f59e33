"""Takes the ids from a thing that is not a vessel, whether an operator says so or its camera has learned it.

The id that an operator marks is forgotten. The thing's other ids are only withdrawn, and return if the mark is removed.
"""

from collections.abc import Sequence

import numpy as np

from edge.core.assertions import Claim
from edge.core.boxes import overlap, rounded, touching
from edge.core.errors import HullprintError, NotFoundError
from edge.core.events import NoIdReason
from edge.identity.corrections import Corrections
from edge.identity.derivation import Identities
from edge.store.gallery import Gallery
from edge.store.non_vessels import Box, PassagePlace, View
from edge.store.packing import StoredCrop, pack_crops, unpack_crops
from edge.track.cutouts import Cutout
from edge.track.fixtures import SAME_THING, shows
from edge.window.crop import Crop

REASON = "not a vessel"
MOST_PASSAGES = 50  # of one id, the latest
MOST_SEARCHED = 50_000  # of a camera's passages, the latest
MOST_MARKS_IN_A_PLACE = 3  # several, so that it is known in different light
SAME_PLACE = 0.7  # intersection over union
MOST_FURTHER_VIEWS = 12  # taken from a thing's other passages
MOST_LEARNED_VIEWS = 200  # for one camera


def mark_as_non_vessel(gallery: Gallery, vessel_id: str, former_id_count: int | None = None) -> None:
    """Like forgetting, it is refused if the id has been merged since the user saw it."""
    with gallery.transaction():
        vessel_id = gallery.existing_vessel(vessel_id).id
        marked: dict[str, list[View]] = {}
        for passage in gallery.non_vessels.passages_of(vessel_id, MOST_PASSAGES):
            overlaps = overlap(np.array([passage.box]), _boxes(marked.get(passage.camera, [])))
            if (overlaps >= SAME_PLACE).sum() < MOST_MARKS_IN_A_PLACE and (view := _view_of(gallery, passage)):
                marked.setdefault(passage.camera, []).append(view)
        if not marked:
            raise HullprintError("No camera of this node has a picture of it", "Forget it instead.")
        Corrections(gallery).forget(vessel_id, former_id_count, REASON)
        number = None
        for camera, views in marked.items():
            passages, further = _passages_of_thing(gallery, camera, views)
            number = gallery.non_vessels.add(camera, views + further, "marked", number)
            _withdraw(gallery, _not_of_vessels(gallery, passages, views), number, "dismissed")
    gallery.media.delete_unwanted()


def learn_fixture(gallery: Gallery, camera: str, cutouts: Sequence[Cutout]) -> bool:
    """Returns False if an operator has overruled it, or if it is known to be a vessel."""
    views = [View(rounded(one.box), *pack_crops([Crop.of_photograph(one.pixels)])) for one in cutouts]
    table = gallery.non_vessels
    with gallery.transaction():
        overruled = [one for one in table.things(camera, overruled=True) if one.kind == "fixture"]
        if (overlap(_boxes(views), np.reshape([one.box for one in overruled], (-1, 4))) >= SAME_THING).any():
            return False
        passages, further = _passages_of_thing(gallery, camera, views)
        withdrawn = _not_of_vessels(gallery, passages, views)
        if 2 * len(withdrawn) < len(passages) or len(table.views(camera)) >= MOST_LEARNED_VIEWS:
            return False
        fixtures = (one for one in table.things(camera) if one.kind == "fixture")
        part_of = next((one.number for one in fixtures if touching(_boxes(views), np.array([one.box])).any()), None)
        _withdraw(gallery, withdrawn, table.add(camera, views + further, "fixture", part_of), "not_a_vessel")
    return True


def remove_mark(gallery: Gallery, number: int) -> None:
    """The ids that were withdrawn return, and the thing may be enrolled again. A forgotten id stays forgotten."""
    with gallery.transaction():
        if not gallery.non_vessels.remove(number):
            raise NotFoundError(f"Nothing is marked with the number {number}", "It may have been removed already.")
        if withdrawals := gallery.non_vessels.withdrawals(number):
            gallery.non_vessels.set_reason([track_id for _, track_id in withdrawals], None)
            Identities(gallery).say([Claim("retracts", track_id, value=act) for act, track_id in withdrawals])


def _passages_of_thing(gallery: Gallery, camera: str, views: Sequence[View]) -> tuple[list[PassagePlace], list[View]]:
    """The passages that show what these views show, and views of it in other light, which are taken from them."""
    passages = gallery.non_vessels.passages_at(camera, MOST_SEARCHED)
    is_near = touching(np.reshape([one.box for one in passages], (-1, 4)), _boxes(views)).any(1)
    nearby = (passages[row] for row in np.flatnonzero(is_near))
    near = {one: view for one in nearby if (view := _view_of(gallery, one))}
    cutouts = {one: _cutout(*view) for one, view in near.items()}
    given = [_cutout(*view) for view in views]
    found = [one for one, cutout in cutouts.items() if any(shows(cutout, view) for view in given)]
    # Only one step further, or a chain of likenesses could lead from the thing to a vessel.
    further: list[PassagePlace] = []
    for passage in found[:: len(found) // MOST_FURTHER_VIEWS + 1]:
        if more := [one for one, cutout in cutouts.items() if one not in found and shows(cutout, cutouts[passage])]:
            found = found + more
            further.append(passage)
    return found, [near[one] for one in further]


def _not_of_vessels(gallery: Gallery, passages: Sequence[PassagePlace], views: Sequence[View]) -> list[str]:
    """The track ids, without those of an id that has been described, has sent AIS, or has been seen somewhere else."""

    def is_vessel(passage: PassagePlace) -> bool:
        if not (vessel := gallery.vessel(passage.vessel_id)):
            return False
        own = gallery.non_vessels.passages_of(vessel.id, MOST_PASSAGES)
        is_here = touching(np.array([one.box for one in own]), _boxes(views)).any(1)
        was_elsewhere = not is_here.all() or any(one.camera != passage.camera for one in own)
        return bool(was_elsewhere or vessel.vouched or vessel.mmsi)

    return [one.track_id for one in passages if not is_vessel(one)]


def _withdraw(gallery: Gallery, track_ids: Sequence[str], number: int, reason: NoIdReason) -> None:
    if track_ids:
        gallery.non_vessels.set_reason(track_ids, reason)
        value = {"verdict": None, "non_vessel": number}
        Identities(gallery).say([Claim("is", one, value=value, source="models") for one in track_ids])


def _view_of(gallery: Gallery, passage: PassagePlace) -> View | None:
    crops = gallery.observations.crops(passage.track_id)
    return View(passage.box, max(crops, key=lambda crop: len(crop.jpeg))) if crops else None


def _cutout(box: Box, crop: StoredCrop) -> Cutout:
    return Cutout(unpack_crops([crop])[0].picture, np.array(box))


def _boxes(views: Sequence[View]) -> np.ndarray:
    return np.reshape([one.box for one in views], (-1, 4))
