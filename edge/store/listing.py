"""The gallery as people ask for it. Each answer goes by an index, however large the gallery."""

import json
import re
import sqlite3
from dataclasses import asdict
from typing import Any

from edge.core.errors import HullprintError, NotFoundError
from edge.core.pictures import as_jpeg
from edge.store.gallery import Gallery
from edge.store.packing import unpack_crops
from edge.window.portrait import portrait

Record = dict[str, Any]

MOST_WORDS = 8
LAST = 1 << 62

# A view of the whole hull makes the better picture.
_VESSEL = """
    SELECT id AS vessel_id, enrolled_at,
           (SELECT max(last_at) FROM sightings WHERE vessel_id = vessels.id) AS last_seen_at,
           (SELECT count(*) FROM sightings WHERE vessel_id = vessels.id) AS sightings,
           coalesce(name, ais_name) AS name, mmsi, ship_type,
           (SELECT track_id FROM views JOIN crops ON view_id = views.id AND position = 0 WHERE vessel_id = vessels.id
            ORDER BY placement LIKE '%true%', views.id LIMIT 1) AS pictured_by
    FROM vessels
"""
_PASSAGE = """
    SELECT track_id, vessel_id, coalesce(name, ais_name) AS name, node, camera, first_at, last_at, ended, verdict,
           confirmed, data, EXISTS (SELECT 1 FROM evidence WHERE track_id = sightings.track_id) AS has_evidence
    FROM sightings LEFT JOIN vessels ON id = vessel_id
"""


class Listing:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._sql = gallery, gallery.sql

    def vessels(self, after: str, most: int, words: str = "", recent: bool = False) -> list[Record]:
        """Oldest first, or the last seen first. What `words` find comes the newest first."""
        last = self._sql.execute("SELECT active_at, number FROM vessels WHERE id = ?", (after,)).fetchone()
        if exact := self._gallery.vessel(words.strip().lower()):
            return [] if last else [self.summary(exact.id)]
        if words.strip():
            phrases = " ".join(f'"{word}"*' for word in re.findall(r"[^\W_]+", words)[:MOST_WORDS]) or '""'
            found = "SELECT rowid FROM vessel_words (?) WHERE rowid < ? ORDER BY rowid DESC LIMIT ?"
            query = f"WHERE number IN ({found}) ORDER BY number DESC"
            return self._records(_VESSEL + query, phrases, last["number"] if last else LAST, most)
        if recent:
            query = """WHERE merged_into IS NULL AND (active_at, number) < (?, ?)
                       ORDER BY active_at DESC, number DESC LIMIT ?"""
            return self._records(_VESSEL + query, *(last or ("~", 0)), most)
        query = "WHERE merged_into IS NULL AND number > ? ORDER BY number LIMIT ?"
        return self._records(_VESSEL + query, last["number"] if last else 0, most)

    def summary(self, vessel_id: str) -> Record:
        return self._records(_VESSEL + "WHERE id = ?", vessel_id)[0]

    def vessel(self, vessel_id: str) -> Record:
        if not (vessel := self._gallery.vessel(vessel_id)):
            raise NotFoundError(f"There is no vessel {vessel_id!r}", "It may have been forgotten.")
        views = "SELECT track_id, camera, first_at FROM views LEFT JOIN sightings USING (track_id, vessel_id)"
        return self.summary(vessel.id) | {
            "given_name": vessel.name,
            "ais_name": vessel.ais_name,
            "notes": vessel.notes,
            "watch_entry": self._gallery.watch_entry(vessel.id),
            "former_ids": self._gallery.former_ids(vessel.id),
            "views": self._records(f"{views} WHERE vessel_id = ? ORDER BY id", vessel.id),
        }

    def passages(self, vessel_id: str | None, after: str, most: int) -> list[Record]:
        """The latest first: of one vessel, or of all."""
        order = "last_at" if vessel_id else "first_at"
        last = self._sql.execute(f"SELECT {order}, rowid FROM sightings WHERE track_id = ?", (after,)).fetchone()
        whose = "vessel_id = ?4" if vessel_id else "(vessel_id IS NOT NULL OR verdict IS NOT NULL) AND ?4 IS NULL"
        rows = self._sql.execute(
            f"""{_PASSAGE} WHERE {whose} AND ({order}, sightings.rowid) < (?1, ?2)
                ORDER BY {order} DESC, sightings.rowid DESC LIMIT ?3""",
            (*(last or ("~", 0)), most, vessel_id),
        )
        return list(map(self._passage, rows))

    def passage(self, track_id: str) -> Record:
        """With the evidence for its verdict, while that is kept."""
        if not (row := self._sql.execute(_PASSAGE + "WHERE track_id = ?", (track_id,)).fetchone()):
            raise NotFoundError(f"There is no passage {track_id!r}", "It may have expired.")
        case = self._gallery.evidence.case(track_id)
        candidates = [
            asdict(one) | {"vessel_id": vessel.id, "name": vessel.known_as}
            for one in (case.candidates if case else ())
            if (vessel := self._gallery.owner(one))
        ]
        return self._passage(row) | {"seen": case.seen if case else None, "candidates": candidates}

    def corrections(self, vessel_id: str | None, before: int, most: int) -> list[Record]:
        whose = "vessel_id = ?" if vessel_id else "? IS NULL"
        query = f"""SELECT number, at, data, json_extract(undo, '$.version') FROM corrections
                    WHERE {whose} AND number < ? ORDER BY number DESC LIMIT ?"""
        return [
            {"number": number, "at": at, "reason": None} | json.loads(data) | {"undoable": bool(undo_version)}
            for number, at, data, undo_version in self._sql.execute(query, (vessel_id, before, most))
        ]

    def picture(self, track_id: str, as_view: bool = False) -> bytes:
        """A JPEG of the window that a track was decided on, or of the view that it left."""
        evidence, view = self._gallery.evidence.crops(track_id), self._gallery.views.crops(track_id)
        if not (crops := (view or evidence) if as_view else (evidence or view)):
            raise NotFoundError("There is no picture of that passage", "It may have expired.")
        return as_jpeg(portrait(unpack_crops(crops)))

    def identify(self, given: str) -> str | None:
        """The vessel with this id, this name or this start of an id."""
        if vessel := self._gallery.vessel(given.lower()):
            return vessel.id
        query = """SELECT id FROM vessels WHERE name = ?1 AND merged_into IS NULL
                   UNION SELECT coalesce(merged_into, id) FROM vessels
                         WHERE length(?1) >= 4 AND id BETWEEN lower(?1) AND lower(?1) || '~' LIMIT 2"""
        found = [one for (one,) in self._sql.execute(query, (given,))]
        if found[1:]:
            raise HullprintError(f"{given!r} fits both {found[0]} and {found[1]}", "Give the whole id.")
        return found[0] if found else None

    def _passage(self, row: sqlite3.Row) -> Record:
        record = dict(row)
        data = json.loads(record.pop("data"))
        flags = {name: bool(record[name]) for name in ("ended", "confirmed", "has_evidence")}
        return (
            record
            | flags
            | {"node": row["node"] or self._gallery.node}
            | {name: data.get(name) for name in ("zones", "crossings", "ais")}
        )

    def _records(self, query: str, *values: object) -> list[Record]:
        return list(map(dict, self._sql.execute(query, values)))
