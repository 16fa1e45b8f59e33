"""What has been derived about each vessel, and the indexes that find it. Changes run in the caller's transaction."""

import json
import re
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

from edge.core.events import NameSource, TrackData
from edge.core.names import registration_key, search_words, spellings, words_of
from edge.store.metadata import read_metadata
from edge.store.packing import unpack_readings

LEAST_SEARCHED_SCORE = 0.5  # of a painted line
VESSELS_FOR_A_KEY = 6  # a key that more vessels have says nothing anyway
MAX_SEARCH_WORDS = 8
ID_WORD_LENGTH = 8  # the index holds this much of an id, which is also what the console shows

# The console shows "Vessel 8269e000" and "MMSI 211000001", and people copy that.
_LABEL = re.compile(r"(?i)\bvessel\W+(?=[0-9a-f]{4,8}\b)|\bmmsi\W*(?=\d)")
_REST_OF_ID = re.compile(r"(?i)(?<=\b[0-9a-f]{8})-[0-9a-f-]*(?!\w)")
_ID_PREFIX = re.compile(r"(?i)[0-9a-f]{4,8}")


@dataclass(frozen=True)
class Vessel:
    id: str
    enrolled_at: str
    name: str | None = None  # this and the next five are what operators have entered
    notes: str = ""
    given_registration: str | None = None
    given_type: str | None = None
    given_length_m: float | None = None
    given_mmsi: int | None = None
    mmsi: int | None = None
    ais_name: str | None = None
    ship_type: str | None = None
    read_name: str | None = None
    read_registration: str | None = None
    readings: str | None = None  # its painted text, as `pack_readings` writes it
    misreadings: str | None = None  # what else its paint has been read as, by a person's word
    aliases: str = "[]"  # JSON: the names and MMSIs that a merge has put second
    apart: str = "[]"  # JSON: the ids that an operator has said are other vessels
    vouched: int = 0  # the clock at which a person last merged or described it

    @property
    def known_as(self) -> str | None:
        return self.name or self.ais_name or self.read_name

    @property
    def name_source(self) -> NameSource | None:
        return "operator" if self.name else "ais" if self.ais_name else "read" if self.read_name else None

    @property
    def registration(self) -> str | None:
        return self.given_registration or self.read_registration

    def as_announced(self) -> dict[str, Any]:
        """The fields that events carry."""
        return {
            "name": self.known_as,
            "name_source": self.name_source,
            "registration": self.registration,
            "mmsi": self.mmsi,
            "ship_type": self.given_type or self.ship_type,
        }


_COLUMNS = [field.name for field in fields(Vessel)]
_SELECT = f"SELECT {', '.join(_COLUMNS)} FROM vessels"
_SAVE = f"""INSERT INTO vessels (merged_into, active_at, {", ".join(_COLUMNS)})
            VALUES (:merged_into, coalesce((SELECT max(last_at) FROM passages WHERE vessel_id = :id), :enrolled_at),
                    {", ".join(f":{name}" for name in _COLUMNS)}) ON CONFLICT (id)
            DO UPDATE SET {", ".join(f"{name} = :{name}" for name in ("merged_into", *_COLUMNS[1:]))},
                          active_at = excluded.active_at
            RETURNING number"""


class Vessels:
    """An id that was merged is a "former id" of the vessel that stayed."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def __len__(self) -> int:
        return int(read_metadata(self._sql, "vessels"))

    def get(self, vessel_id: str | None) -> Vessel | None:
        """The vessel with this id or former id."""
        query = f"{_SELECT} WHERE id = (SELECT coalesce(merged_into, id) FROM vessels WHERE id = ?)"
        row = self._sql.execute(query, (vessel_id,)).fetchone()
        return Vessel(*row) if row else None

    def present(self, ids: Iterable[str | None] | None = None) -> list[Vessel]:
        """Those with these ids, or else all, the most recently active first."""
        if ids is None:
            rows = self._sql.execute(f"{_SELECT} WHERE merged_into IS NULL ORDER BY active_at DESC")
        else:
            rows = self._sql.execute(
                f"{_SELECT} WHERE id IN (SELECT value FROM json_each(?))", (json.dumps(list(ids)),)
            )
        return [Vessel(*row) for row in rows]

    def exactly(self, vessel_id: str | None) -> Vessel | None:
        """For a former id, this has only what operators entered under that id."""
        row = self._sql.execute(f"{_SELECT} WHERE id = ?", (vessel_id,)).fetchone()
        return Vessel(*row) if row else None

    def with_names(self, track: TrackData) -> dict[str, Any]:
        """The fields of an event about this track, with its vessel's details."""
        vessel = self.get(track.vessel_id)
        return dict(track.with_vessel(vessel.id if vessel else None)) | (vessel.as_announced() if vessel else {})

    def former_ids(self, vessel_id: str) -> list[str]:
        return self._ids("SELECT id FROM vessels WHERE merged_into = ? ORDER BY enrolled_at, number", vessel_id)

    def all_ids(self, vessel_id: str) -> list[str]:
        """The present id of this vessel, and then its former ones. None if there is no such vessel."""
        present = self._ids("SELECT coalesce(merged_into, id) FROM vessels WHERE id = ?", vessel_id)
        return present and present + self.former_ids(present[0])

    def apart_from(self, vessel: Vessel) -> set[str]:
        """The vessels that an operator has said are different from this one. Only other nodes may know some."""
        return {other.id if (other := self.get(one)) else one for one in json.loads(vessel.apart)} - {vessel.id}

    def named(self, name: str) -> list[str]:
        return self._ids("SELECT id FROM vessels WHERE name = ? AND merged_into IS NULL", name)

    def starting_with(self, prefix: str) -> list[str]:
        """Up to two vessels whose id or former id starts so."""
        query = "SELECT DISTINCT coalesce(merged_into, id) FROM vessels WHERE id BETWEEN ?1 AND ?1 || '~' LIMIT 2"
        return self._ids(query, prefix)

    def with_mmsi(self, mmsi: int | None, limit: int) -> list[str]:
        """The most recently active first."""
        query = "SELECT id FROM vessels WHERE mmsi = ? AND merged_into IS NULL ORDER BY active_at DESC LIMIT ?"
        return self._ids(query, mmsi, limit)

    def with_text(self, keys: Iterable[str]) -> list[str]:
        """For each key, the vessels that were enrolled first. Ids are random, and so must not decide the order."""
        query = "SELECT id FROM text_keys JOIN vessels ON id = vessel_id WHERE key = ? ORDER BY number LIMIT ?"
        return list(dict.fromkeys(one for key in keys for one in self._ids(query, key, VESSELS_FOR_A_KEY)))

    def with_registration(self, registration: str) -> list[str]:
        """Whether it was entered or read, and however it is spaced."""
        key = registration_key(registration)
        query = "SELECT id FROM vessels WHERE number IN (SELECT rowid FROM vessel_words (?))"
        found = self.present(self._ids(query, f"{self.full_text_query(registration)} OR {self.full_text_query(key)}"))
        return [one.id for one in found if one.registration and registration_key(one.registration) == key]

    def unseen(self, since: str, limit: int) -> list[str]:
        """Those that were neither seen nor enrolled since then, and that nothing else holds."""
        query = """SELECT id FROM vessels own WHERE merged_into IS NULL AND active_at < ?1 AND enrolled_at < ?1
                   AND id NOT IN (SELECT coalesce(merged_into, id) FROM watchlist JOIN vessels ON id = key
                                  WHERE kind = 'vessel')
                   AND NOT EXISTS (SELECT 1 FROM stays WHERE vessel_id = own.id AND left_at IS NULL)
                   AND NOT EXISTS (SELECT 1 FROM passages JOIN kept_passages USING (track_id) WHERE vessel_id = own.id)
                   ORDER BY active_at LIMIT ?2"""
        return self._ids(query, since, limit)

    def full_text_query(self, typed: str) -> str:
        """Each word must start a word of the vessel's, in any spelling. Or all of them, joined, must start one."""
        words = words_of(_REST_OF_ID.sub("", _LABEL.sub("", typed)))[:MAX_SEARCH_WORDS]
        if not words:
            return '""'
        each = " AND ".join(_any_of([word, *spellings(word), *self._merged_from(word)]) for word in words)
        return f"({each}) OR {_any_of(list(spellings(''.join(words))))}" if words[1:] else each

    def save(self, vessel: Vessel, merged_into: str | None = None, text_keys: Iterable[str] = ()) -> None:
        ((number,),) = self._sql.execute(_SAVE, vars(vessel) | {"merged_into": merged_into}).fetchall()
        self._sql.execute("DELETE FROM text_keys WHERE vessel_id = ?", (vessel.id,))
        self._sql.executemany("INSERT OR IGNORE INTO text_keys VALUES (?, ?)", [(key, vessel.id) for key in text_keys])
        words = [] if merged_into else [_words(vessel)]
        if self._ids("SELECT words FROM vessel_words WHERE rowid = ?", number) != words:
            self._sql.execute("DELETE FROM vessel_words WHERE rowid = ?", (number,))
            self._sql.executemany(
                "INSERT INTO vessel_words (rowid, words) VALUES (?, ?)", [(number, *words)] * len(words)
            )

    def delete(self, vessel_id: str) -> None:
        for (number,) in self._sql.execute(
            "DELETE FROM vessels WHERE id = ? RETURNING number", (vessel_id,)
        ).fetchall():
            self._sql.execute("DELETE FROM vessel_words WHERE rowid = ?", (number,))

    def erase_deleted_words(self) -> None:
        """The full-text index only marks what is deleted, until it is rebuilt."""
        self._sql.execute("INSERT INTO vessel_words (vessel_words) VALUES ('optimize')")

    def mark_stale(self, vessel_id: str) -> None:
        self._sql.execute("INSERT OR IGNORE INTO stale_vessels VALUES (?)", (vessel_id,))

    def has_stale(self) -> bool:
        return bool(self._ids("SELECT vessel_id FROM stale_vessels LIMIT 1"))

    def take_stale(self) -> str | None:
        """The oldest vessel first, since ids are random."""
        query = """DELETE FROM stale_vessels WHERE vessel_id = (SELECT vessel_id FROM stale_vessels
                   LEFT JOIN vessels ON id = vessel_id ORDER BY number LIMIT 1) RETURNING vessel_id"""
        return next(iter(self._ids(query)), None)

    def _merged_from(self, word: str) -> list[str]:
        """The ids of the vessels that have a former id which starts with this word, as the index holds them."""
        query = "SELECT merged_into FROM vessels WHERE id BETWEEN ?1 AND ?1 || '~' AND +merged_into NOT NULL"
        return [one[:ID_WORD_LENGTH] for one in self._ids(query, word.lower())] if _ID_PREFIX.fullmatch(word) else []

    def _ids(self, query: str, *values: object) -> list[str]:
        return [one for (one,) in self._sql.execute(query, values).fetchall()]


def _any_of(prefixes: list[str]) -> str:
    return "(" + (" OR ".join(f'"{one}"*' for one in dict.fromkeys(prefixes) if one) or '""') + ")"


def _words(vessel: Vessel) -> str:
    painted = [one.shown for one in unpack_readings(vessel.readings) if one.score >= LEAST_SEARCHED_SCORE]
    names = [vessel.name, vessel.ais_name, vessel.read_name, vessel.read_registration, vessel.given_registration]
    names += painted
    details = [vessel.notes, vessel.ship_type, vessel.given_type]
    mmsi = f"{vessel.mmsi:09}" if vessel.mmsi else None
    return " ".join(filter(None, [vessel.id[:ID_WORD_LENGTH], *names, search_words(*names), *details, mmsi]))
