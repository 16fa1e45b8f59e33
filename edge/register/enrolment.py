"""Enrols vessels from photographs."""

import logging
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from uuid import UUID

from edge.core.boxes import sizes
from edge.core.errors import HullprintError
from edge.core.pictures import Picture, read_picture
from edge.core.printing import printable
from edge.detect.detector import Detector
from edge.inference.trunk import checksum
from edge.register.albums import report_skipped
from edge.register.corrections import Corrections
from edge.reid.embedder import Embedder
from edge.store.gallery import Gallery
from edge.store.packing import StoredCrop, StoredEmbedding, pack_crops, pack_embedding
from edge.store.vessel import Vessel
from edge.store.views import Views
from edge.window.crop import Crop

log = logging.getLogger(__name__)

MIN_DETECTION_SCORE = 0.4


def largest_vessel(picture: Picture, detector: Detector) -> Picture | None:
    """The largest vessel in the picture, cut out."""
    found = detector(picture, MIN_DETECTION_SCORE)
    if not len(found):
        return None
    rows, columns = picture.shape[:2]
    box = found.boxes[sizes(found.boxes).prod(1).argmax()] * [columns, rows, columns, rows]
    left, top, right, bottom = box.round().astype(int).clip(0)
    return picture[top : bottom + 1, left : right + 1]


class Enrolment:
    """A photograph's track id is a checksum of its file, so it is enrolled only once, even if it is renamed."""

    def __init__(self, gallery: Gallery, embedder: Embedder, detector: Detector | None, most_views: int) -> None:
        self._gallery = gallery
        self._embedder = embedder
        self._detector = detector
        self._most_views = most_views
        self._views = Views(gallery.sql, embedder.model_id, most_views)

    def enrol(self, name: str, paths: list[Path], all_names: Collection[str]) -> str | None:
        """Returns the vessel's id, or None if no photograph could be used. `all_names` are all the folders' names."""
        photographs = _by_track_id(paths)
        embedded = {one: self._embed(path) for one, path in photographs.items() if not self._enrolled_as(one)}
        with self._gallery.transaction():
            owners = {one: owner for one in photographs if (owner := self._enrolled_as(one))}
            views = {one: view for one, view in embedded.items() if view and one not in owners}
            vessel_id = self._find_by_name(name) or self._find_renamed(name, owners, all_names)
            if not vessel_id and views:
                vessel_id = self._gallery.enrol()
                self._gallery.edit(vessel_id, name=name)
                Corrections(self._gallery).record("enrolled", vessel_id, name=name)
            for track_id, view in views.items():
                assert vessel_id
                self._views.keep(vessel_id, track_id, *view)
                self._gallery.photographs.add(track_id, vessel_id, name)
            pruned = [photographs[one] for one in views if not self._views.crops(one)]
        for track_id, owner in owners.items():
            if owner.id == vessel_id:
                log.info("Skipped %s: it is enrolled already", printable(photographs[track_id]))
            else:
                report_skipped(photographs[track_id], f"it is enrolled as {owner.known_as or owner.id!r}")
        for path in pruned:
            log.info("Skipped %s: a vessel keeps its %d most diverse views", printable(path), self._most_views)
        return vessel_id

    def _embed(self, path: Path) -> tuple[StoredEmbedding, list[StoredCrop]] | None:
        try:
            picture = read_picture(path)
        except HullprintError as error:
            report_skipped(path, printable(error.args[0].replace(str(path), "it", 1)))
            return None
        vessel = largest_vessel(picture, self._detector) if self._detector else picture
        if vessel is None:
            report_skipped(path, "no vessel was found in it. If it shows nothing but the vessel, give --cropped")
            return None
        crops = [Crop.of_photograph(vessel)]
        return pack_embedding(self._embedder.model_id, self._embedder.embed(crops)), pack_crops(crops)

    def _enrolled_as(self, track_id: str) -> Vessel | None:
        return self._gallery.vessel(self._gallery.photographs.vessel_id(track_id))

    def _find_by_name(self, name: str) -> str | None:
        named = self._gallery.ids_named(name)
        if len(named) > 1:
            raise HullprintError(f"{len(named)} vessels are named {name!r}", "Merge them, or rename all but one.")
        return named[0] if named else None

    def _find_renamed(self, name: str, owners: dict[str, Vessel], all_names: Collection[str]) -> str | None:
        """The vessel that this folder was enrolled as, if the folder or the vessel has been renamed since.

        A single photograph that was also copied into another vessel's folder must not join the two vessels.
        """
        for vessel, count in Counter(owners.values()).most_common():
            albums = self._gallery.photographs.albums_of(vessel.id)
            same_folder = any(albums.get(track_id) == name for track_id in owners)
            has_own_folder = any(one in all_names for one in (vessel.name, *albums.values()))
            if same_folder or (2 * count > len(albums) and not has_own_folder):
                log.info("The photographs of %r are those of the vessel %r", name, vessel.known_as or vessel.id)
                return vessel.id
        return None


def _by_track_id(paths: list[Path]) -> dict[str, Path]:
    photographs: dict[str, Path] = {}
    for path in paths:
        try:
            first = photographs.setdefault(str(UUID(checksum(path)[:32])), path)
        except OSError as error:
            report_skipped(path, f"it cannot be read ({error.strerror})")
            continue
        if first != path:
            report_skipped(path, f"it is a copy of {printable(first)}")
    return photographs
