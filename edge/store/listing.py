"""Read-only queries for the console and the commands. Each uses an index, so it stays quick in a large gallery."""

import json
from dataclasses import asdict
from typing import Any, Literal

from edge.core.errors import HullprintError, NotFoundError
from edge.core.pictures import as_jpeg
from edge.store.gallery import Gallery
from edge.store.packing import unpack_crops, unpack_readings
from edge.store.particulars import particulars, with_guess
from edge.store.register import Register
from edge.store.register_filter import IS_FIRST_SHOWING
from edge.store.vessel_types import TYPE_OF_VESSEL
from edge.store.vessels import Vessel
from edge.text.alignment import is_same_line
from edge.text.reading import Reading
from edge.window.portrait import portrait

Record = dict[str, Any]
Order = Literal["enrolled", "seen", "name", "type", "passages"]

_VESSELS = """vessels LEFT JOIN vessel_types ON vessel_types.vessel_id = id
              LEFT JOIN passage_counts ON passage_counts.vessel_id = id"""
_LAST_IN_ORDER = "char(1114111)"
_ORDERS = {
    "enrolled": ("number", "ASC"),
    "seen": ("active_at", "DESC"),
    "name": (f"lower(coalesce(name, ais_name, read_name, {_LAST_IN_ORDER}))", "ASC"),
    "type": (f"lower(coalesce({TYPE_OF_VESSEL}, {_LAST_IN_ORDER}))", "ASC"),
    "passages": ("coalesce(passages, 0)", "DESC"),
}

GIVEN = ("given_registration", "given_type", "given_length_m", "given_mmsi")

# `pictured_by` prefers a view of the whole hull. The placement of a partial view has a flag that is true.
_PICTURE = """SELECT track_id FROM tracks CROSS JOIN crops USING (track_id) WHERE vessel_id = ?1 AND position = 0
              AND {} ORDER BY clock LIMIT 1"""
_SEEN = f"""
    SELECT (SELECT max(last_at) FROM passages WHERE vessel_id = ?1) AS last_seen_at,
           coalesce((SELECT passages FROM passage_counts WHERE vessel_id = ?1), 0) + count(*) AS sightings,
           coalesce(({_PICTURE.format("is_view AND placement NOT LIKE '%true%'")}), ({_PICTURE.format("true")}))
           AS pictured_by
    FROM passages AS found WHERE vessel_id = ?1 AND repeats NOT NULL AND {IS_FIRST_SHOWING}
"""


class Listing:
    """Pages go by key: `after` is the last id of the previous page, and `before` is its last number."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._sql = gallery.sql

    def vessels(
        self, after: str, limit: int, words: str = "", order: Order = "enrolled", of_type: str = ""
    ) -> list[Record]:
        """A search by `words` gives the newest first, unless another `order` than by time is asked for."""
        if exact := self._gallery.vessel(words.strip().lower()):
            return [] if after else [self.summary(exact)]
        key, direction = _ORDERS[order]
        conditions = ["merged_into IS NULL", f"{TYPE_OF_VESSEL} = :type COLLATE NOCASE" if of_type else "true"]
        if words.strip():
            conditions.append("number IN (SELECT rowid FROM vessel_words (:words))")
            key, direction = ("number", "DESC") if order in ("enrolled", "seen") else (key, direction)
        last = self._sql.execute(f"SELECT {key}, number FROM {_VESSELS} WHERE id = ?", (after,)).fetchone()
        if last:
            conditions.append(f"({key}, number) {'<' if direction == 'DESC' else '>'} (:key, :number)")
        query = f"""SELECT id FROM {_VESSELS} WHERE {" AND ".join(conditions)}
                    ORDER BY {key} {direction}, number {direction} LIMIT :limit"""
        values = {"type": of_type, "words": self._gallery.vessels.full_text_query(words), "limit": limit}
        ids = [
            one for (one,) in self._sql.execute(query, values | dict(zip(("key", "number"), last or (), strict=False)))
        ]
        return list(map(self.summary, filter(None, map(self._gallery.vessel, ids))))

    def summary(self, vessel: Vessel) -> Record:
        seen = dict(self._sql.execute(_SEEN, (vessel.id,)).fetchone())
        known = particulars(vessel, self._gallery.fleet)
        typed = with_guess(known, self._gallery.types.guess(vessel.id))
        types = {"known_type": known.ship_type} | {name: typed[name] for name in ("guessed_type", "type_probability")}
        return {"vessel_id": vessel.id, "enrolled_at": vessel.enrolled_at} | vessel.as_announced() | seen | types

    def vessel(self, vessel_id: str) -> Record:
        vessel = self._gallery.existing_vessel(vessel_id)
        view = (
            "SELECT ?1 AS track_id, max(camera) AS camera, max(first_at) AS first_at FROM passages WHERE track_id = ?1"
        )
        return self.summary(vessel) | {
            "given_name": vessel.name,
            "ais_name": vessel.ais_name,
            "read_name": vessel.read_name,
            "read_registration": vessel.read_registration,
            "texts": self._texts(vessel),
            "notes": vessel.notes,
            "same_registration": [
                one for one in self._gallery.vessels.with_registration(vessel.registration or "") if one != vessel.id
            ],
            **{name: getattr(vessel, name) for name in GIVEN},
            "particulars": particulars(vessel, self._gallery.fleet)._asdict(),
            "watch_entry": self._gallery.watch_entry(vessel.id),
            "former_ids": self._gallery.vessels.former_ids(vessel.id),
            "views": [
                dict(self._sql.execute(view, (one,)).fetchone()) for one in self._gallery.observations.views(vessel.id)
            ],
        }

    def passage(self, track_id: str) -> Record:
        """One passage, with the models' reasons for its verdict if those are still kept."""
        if not (found := Register(self._gallery).passages_by_id([track_id])):
            raise NotFoundError(f"There is no passage {track_id!r}", "It may have expired.")
        comparison = self._gallery.comparisons.get(track_id)
        candidates = []
        compared = []
        for one in comparison.candidates if comparison else ():
            then = self._gallery.vessels.exactly(one.vessel_id)
            if now := self._gallery.vessel_of(one.track_id) or self._gallery.vessel(one.vessel_id):
                candidates.append(asdict(one) | {"vessel_id": now.id, "name": now.known_as})
            compared.append(asdict(one) | {"name": then and then.known_as, "present_id": now and now.id})
        return found[0] | {"seen": comparison and comparison.seen, "candidates": candidates, "compared": compared}

    def picture(self, track_id: str) -> bytes:
        """A JPEG of the window that a passage was decided on."""
        if not (crops := self._gallery.observations.crops(track_id)):
            raise NotFoundError("There is no picture of that passage", "It may have expired.")
        return as_jpeg(portrait(unpack_crops(crops)))

    def identify(self, given: str) -> str | None:
        """The id of the vessel that has this id, name, or id prefix of at least four characters."""
        if vessel := self._gallery.vessel(given.lower()):
            return vessel.id
        vessels = self._gallery.vessels
        found = sorted({*vessels.named(given), *(vessels.starting_with(given.lower()) if len(given) >= 4 else ())})
        if len(found) > 1:
            raise HullprintError(f"{given!r} fits both {found[0]} and {found[1]}", "Give the whole id.")
        return found[0] if found else None

    def _texts(self, vessel: Vessel) -> list[Record]:
        """Each line names the passage and the position where it was read most clearly, and its best patch."""
        tracks = self._gallery.tracks.read(vessel.id, vessel.vouched)
        right_texts = {key: text for one in tracks[::-1] for key, text in json.loads(one.misread or "{}").items()}
        read: list[tuple[Reading, Record]] = [
            (one, {"track_id": track.track_id, "position": position})
            for track in tracks
            for position, one in enumerate(unpack_readings(track.readings))
        ]
        records = []
        for line in unpack_readings(vessel.readings):
            corrected = {key for key, text in right_texts.items() if text in (line.text, line.shown)}
            same = [one for one in read if one[0].key in corrected or is_same_line(one[0], line)]
            same.sort(key=lambda one: (one[0].key in corrected, one[0].key == line.key, one[0].score), reverse=True)
            places = [place for _, place in same]
            described = {"text": line.shown, "kind": line.kind, "score": round(line.score, 4), "passages": line.count}
            patch = next((one for one in places if self._gallery.observations.patch(**one)), None)
            records.append(
                described | {"patch": patch, "read_on": next(iter(places), None), "is_corrected": bool(corrected)}
            )
        return records
