"""Enrols vessels from photographs: a folder for each, which gives it its name."""

import logging
from pathlib import Path
from uuid import UUID

from edge.detect.boxes import sizes
from edge.detect.detector import Detector
from edge.errors import HullprintError
from edge.gallery.corrections import Corrections
from edge.gallery.gallery import Gallery
from edge.gallery.names import clean_name
from edge.gallery.packing import pack_crops, pack_description
from edge.gallery.views import Views
from edge.models.describer import Describer
from edge.models.trunk import checksum
from edge.pictures import Picture, in_name_order, is_picture, read_picture
from edge.window.crop import Crop

log = logging.getLogger(__name__)

LEAST_SCORE = 0.4


def albums(folder: Path) -> dict[str, list[Path]]:
    """The folders within it, or else the folder itself."""
    if not folder.is_dir():
        raise HullprintError(f"{folder} is not a folder", "Put each vessel's photographs in a folder with its name.")
    inner = [one for one in in_name_order(folder.iterdir()) if one.is_dir() and not one.name.startswith((".", "__"))]
    found = {one: in_name_order(filter(is_picture, one.rglob("*"))) for one in inner}
    if loose := in_name_order(filter(is_picture, folder.iterdir())):
        if any(found.values()):
            log.warning("Skipped %d photographs that are in no vessel's folder", len(loose))
        else:
            found = {folder.resolve(): loose}
    if not any(found.values()):
        raise HullprintError(f"{folder} holds no photograph", "Put each vessel's in a folder with its name.")
    return {clean_name(one.name): paths for one, paths in found.items() if paths}


def largest_vessel(picture: Picture, detector: Detector) -> Picture:
    """The whole picture, if the detector finds none in it."""
    if not len(found := detector(picture, LEAST_SCORE)):
        return picture
    rows, columns = picture.shape[:2]
    box = found.boxes[sizes(found.boxes).prod(1).argmax()] * [columns, rows, columns, rows]
    left, top, right, bottom = box.round().astype(int).clip(0)
    return picture[top : bottom + 1, left : right + 1]


def enrol(
    gallery: Gallery, name: str, paths: list[Path], describer: Describer, detector: Detector | None, most_views: int
) -> str | None:
    """A vessel that has the name already gets the views. A photograph that is a view already is skipped."""
    views = []
    for path in paths:
        if gallery.views.crops(track_id := str(UUID(checksum(path)[:32]))):
            continue
        try:
            picture = read_picture(path)
        except HullprintError as error:
            log.warning("Skipped: %s", error.args[0])
            continue
        crops = [Crop.of_photograph(largest_vessel(picture, detector) if detector else picture)]
        views.append((track_id, pack_description(describer.model_id, describer.describe(crops)), pack_crops(crops)))
    with gallery.transaction():
        query = "SELECT id FROM vessels WHERE name = ? AND merged_into IS NULL"
        named = [one for (one,) in gallery.sql.execute(query, (name,))]
        if named[1:]:
            raise HullprintError(f"{len(named)} vessels are named {name!r}", "Merge them, or rename all but one.")
        if not named and views:
            gallery.edit(vessel_id := gallery.enrol(), name=name)
            Corrections(gallery).record("enrolled", vessel_id, name=name)
            named = [vessel_id]
        for view in views:
            Views(gallery.sql, describer.model_id, most_views).keep(named[0], *view)
    return named[0] if named else None
