"""Enrols vessels from photographs."""

import logging
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from uuid import UUID, uuid5

from edge.core.assertions import Claim
from edge.core.errors import HullprintError
from edge.core.pictures import as_jpeg, read_picture
from edge.core.printing import printable
from edge.identity.albums import report_skipped
from edge.identity.claims import correction, describing, founding, placing
from edge.identity.corrections import Corrections
from edge.identity.photographs import Photographed, PhotographModels
from edge.inference.trunk import checksum
from edge.store.gallery import Gallery
from edge.store.packing import pack_crops, pack_embedding, pack_readings
from edge.store.vessels import Vessel

log = logging.getLogger(__name__)


class Enrolment:
    """A photograph's track id is a checksum of its file, so it is enrolled only once, even if it is renamed."""

    def __init__(self, gallery: Gallery, models: PhotographModels) -> None:
        """Without a detector, each photograph shows nothing but its vessel."""
        self._gallery = gallery
        self._models = models

    def enrol(self, name: str, paths: list[Path], all_names: Collection[str]) -> str | None:
        """Returns the vessel's id, or None if no photograph could be used. `all_names` are all the folders' names."""
        photographs = {self._not_forgotten(one): path for one, path in _by_track_id(paths).items()}
        looked_at = {one: self._look_at(path) for one, path in photographs.items() if not self._gallery.vessel_of(one)}
        with self._gallery.transaction():
            owners = {one: owner for one in photographs if (owner := self._gallery.vessel_of(one))}
            vessel_id = self._find_by_name(name) or self._find_renamed(name, owners, all_names)
            if new := {one: vessel for one, vessel in looked_at.items() if vessel and one not in owners}:
                vessel_id = self._store(name, vessel_id, new)
        for track_id, owner in owners.items():
            if owner.id == vessel_id:
                log.info("Skipped %s: it is enrolled already", printable(photographs[track_id]))
            else:
                report_skipped(photographs[track_id], f"it is enrolled as {owner.known_as or owner.id!r}")
        return vessel_id

    def _not_forgotten(self, track_id: str) -> str:
        """Nothing more can be said about a forgotten track, so its photograph gets the next id in a fixed series."""
        while self._gallery.assertions.is_forgotten(Claim("forgets", track_id)):
            track_id = str(uuid5(UUID(track_id), "again"))
        return track_id

    def _look_at(self, path: Path) -> Photographed | None:
        try:
            picture = read_picture(path)
        except HullprintError as error:
            report_skipped(path, printable(error.args[0].replace(str(path), "it", 1)))
            return None
        if not (
            vessel := self._models.largest_vessel(picture) if self._models.detector else self._models.whole(picture)
        ):
            report_skipped(path, "no vessel was found in it. If it shows nothing but the vessel, give --cropped")
        return vessel

    def _store(self, name: str, vessel_id: str | None, photographs: dict[str, Photographed]) -> str:
        claims = []
        if not vessel_id:
            enrolling = founding(list(photographs))[0]
            vessel_id = str(enrolling.vessel_id)
            claims += [enrolling, describing([vessel_id], "name", name)]
        observations = self._gallery.observations
        for track_id, one in photographs.items():
            observations.keep(
                track_id, pack_crops([one.crop]), pack_embedding(self._models.embedder.model_id, one.embedding)
            )
            observations.keep_patches(track_id, [as_jpeg(line.patch) for line in one.lines])
            readings = pack_readings([line.reading for line in one.lines])
            claims += [
                placing(track_id, vessel_id, album=name),
                Claim("reads", track_id, value=readings, source="paint"),
            ]
        Corrections(self._gallery).say(*claims, correction("enrolled", vessel_id, name=name))
        return vessel_id

    def _find_by_name(self, name: str) -> str | None:
        named = self._gallery.vessels.named(name)
        if len(named) > 1:
            raise HullprintError(f"{len(named)} vessels are named {name!r}", "Merge them, or rename all but one.")
        return named[0] if named else None

    def _find_renamed(self, name: str, owners: dict[str, Vessel], all_names: Collection[str]) -> str | None:
        """The vessel that this folder was enrolled as, if the folder or the vessel has been renamed since.

        A single photograph that was also copied into another vessel's folder must not join the two vessels.
        """
        for vessel, count in Counter(owners.values()).most_common():
            albums = {
                one.track_id: one.album for one in self._gallery.tracks.of_vessel(vessel.id) if one.album is not None
            }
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
