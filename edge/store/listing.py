"""Read-only queries for the console and the commands. Each uses an index, so it stays quick in a large gallery."""

from dataclasses import asdict
from typing import Any

from edge.core.errors import HullprintError, NotFoundError
from edge.core.local_time import END_OF_TIME
from edge.core.pictures import as_jpeg
from edge.store.gallery import Gallery
from edge.store.packing import unpack_crops
from edge.store.particulars import particulars
from edge.store.register import Register
from edge.store.text_search import full_text_query
from edge.store.texts import unpack_readings
from edge.store.vessel import GIVEN, NAME_SOURCE, Vessel
from edge.text.alignment import is_same_line
from edge.window.portrait import portrait

Record = dict[str, Any]

LAST = 1 << 62  # above every row number, so `before=LAST` gives the first page
PASSAGES_FOR_PATCHES = 12

# `pictured_by` prefers a view of the whole hull. The placement of a partial view has a flag that is true.
_VESSEL = f"""
    SELECT id AS vessel_id, enrolled_at,
           (SELECT max(last_at) FROM sightings WHERE vessel_id = vessels.id) AS last_seen_at,
           (SELECT count(*) FROM sightings WHERE vessel_id = vessels.id) AS sightings,
           coalesce(name, ais_name, read_name) AS name, mmsi, coalesce(given_type, ship_type) AS ship_type,
           {NAME_SOURCE} AS name_source, coalesce(given_registration, read_registration) AS registration,
           (SELECT track_id FROM views JOIN crops ON view_id = views.id AND position = 0 WHERE vessel_id = vessels.id
            ORDER BY placement LIKE '%true%', views.id LIMIT 1) AS pictured_by
    FROM vessels
"""


class Listing:
    """Pages go by key: `after` is the last id of the previous page, and `before` is its last number."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._sql = gallery.sql

    def vessels(self, after: str, limit: int, words: str = "", recent: bool = False) -> list[Record]:
        """In order of enrolment, or with `recent` the last seen first. A search by `words` gives the newest first."""
        last = self._sql.execute("SELECT active_at, number FROM vessels WHERE id = ?", (after,)).fetchone()
        if exact := self._gallery.vessel(words.strip().lower()):
            return [] if last else [self.summary(exact.id)]
        if words.strip():
            phrases = full_text_query(self._sql, words)
            found = "SELECT rowid FROM vessel_words (?) WHERE rowid < ? ORDER BY rowid DESC LIMIT ?"
            query = f"WHERE number IN ({found}) ORDER BY number DESC"
            return self._records(_VESSEL + query, phrases, last["number"] if last else LAST, limit)
        if recent:
            query = """WHERE merged_into IS NULL AND (active_at, number) < (?, ?)
                       ORDER BY active_at DESC, number DESC LIMIT ?"""
            return self._records(_VESSEL + query, *(last or (END_OF_TIME, 0)), limit)
        query = "WHERE merged_into IS NULL AND number > ? ORDER BY number LIMIT ?"
        return self._records(_VESSEL + query, last["number"] if last else 0, limit)

    def summary(self, vessel_id: str) -> Record:
        return self._records(_VESSEL + "WHERE id = ?", vessel_id)[0]

    def vessel(self, vessel_id: str) -> Record:
        if not (vessel := self._gallery.vessel(vessel_id)):
            raise NotFoundError(f"There is no vessel {vessel_id!r}", "It may have been forgotten.")
        views = "SELECT track_id, camera, first_at FROM views LEFT JOIN sightings USING (track_id, vessel_id)"
        return self.summary(vessel.id) | {
            "given_name": vessel.name,
            "ais_name": vessel.ais_name,
            "read_name": vessel.read_name,
            "read_registration": vessel.read_registration,
            "texts": self._texts(vessel),
            "notes": vessel.notes,
            **{name: getattr(vessel, name) for name in GIVEN},
            "particulars": particulars(vessel, self._gallery.fleet)._asdict(),
            "watch_entry": self._gallery.watch_entry(vessel.id),
            "former_ids": self._gallery.former_ids(vessel.id),
            "views": self._records(f"{views} WHERE vessel_id = ? ORDER BY id", vessel.id),
        }

    def passage(self, track_id: str) -> Record:
        """One passage, with the evidence for its verdict if that is still kept."""
        if not (found := Register(self._gallery).passages_by_id([track_id])):
            raise NotFoundError(f"There is no passage {track_id!r}", "It may have expired.")
        evidence = self._gallery.evidence.get(track_id)
        candidates = [
            asdict(one) | {"vessel_id": vessel.id, "name": vessel.known_as}
            for one in (evidence.candidates if evidence else ())
            if (vessel := self._gallery.candidate_vessel(one))
        ]
        return found[0] | {"seen": evidence.seen if evidence else None, "candidates": candidates}

    def picture(self, track_id: str, as_view: bool = False) -> bytes:
        """A JPEG of the window that a passage was decided on, or with `as_view` of its view, where both exist."""
        evidence = self._gallery.evidence.crops(track_id)
        view = self._gallery.views.crops(track_id)
        if not (crops := (view or evidence) if as_view else (evidence or view)):
            raise NotFoundError("There is no picture of that passage", "It may have expired.")
        return as_jpeg(portrait(unpack_crops(crops)))

    def identify(self, given: str) -> str | None:
        """The id of the vessel that has this id, name, or id prefix of at least four characters."""
        if vessel := self._gallery.vessel(given.lower()):
            return vessel.id
        query = """SELECT id FROM vessels WHERE name = ?1 AND merged_into IS NULL
                   UNION SELECT coalesce(merged_into, id) FROM vessels
                         WHERE length(?1) >= 4 AND id BETWEEN lower(?1) AND lower(?1) || '~' LIMIT 2"""
        found = [one for (one,) in self._sql.execute(query, (given,))]
        if len(found) > 1:
            raise HullprintError(f"{given!r} fits both {found[0]} and {found[1]}", "Give the whole id.")
        return found[0] if found else None

    def _texts(self, vessel: Vessel) -> list[Record]:
        """Each line names the passage and the position of the clearest patch that is kept of it."""
        passages = self._gallery.texts.of_passages(vessel.id, PASSAGES_FOR_PATCHES)
        kept = [
            (one, {"track_id": track_id, "position": position})
            for track_id, readings in passages.items()
            if self._gallery.texts.has_patches(track_id)
            for position, one in enumerate(readings)
        ]
        records = []
        for line in unpack_readings(vessel.readings):
            same = (one for one in kept if is_same_line(one[0], line))
            best = max(same, key=lambda one: (one[0].key == line.key, one[0].score), default=None)
            described = {"text": line.shown, "kind": line.kind, "score": round(line.score, 4), "passages": line.count}
            records.append(described | {"patch": best and best[1]})
        return records

    def _records(self, query: str, *values: object) -> list[Record]:
        return list(map(dict, self._sql.execute(query, values)))
