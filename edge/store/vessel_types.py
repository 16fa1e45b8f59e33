"""Each vessel's type, known or guessed, and the guesses for passages without a vessel. It is all derived."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from edge.core.pictures import Floats

LOOKS_AVERAGED = 4  # a vessel's latest

# On `vessels LEFT JOIN vessel_types`. An operator's word counts at once, before the types are derived again.
TYPE_OF_VESSEL = "coalesce(given_type, vessel_types.type, ship_type)"


class VesselType(NamedTuple):
    id: str  # of the vessel, or else of the passage
    type: str
    probability: float | None  # None if it is known, and so is an example


class VesselTypes:
    """Changes run in the caller's transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def all(self) -> dict[str, VesselType]:
        return {row[0]: VesselType(*row) for row in self._sql.execute("SELECT * FROM vessel_types")}

    def change(self, types: Iterable[VesselType], removed_ids: Iterable[str]) -> None:
        """A vessel that has been forgotten meanwhile is left out."""
        self._sql.executemany("DELETE FROM vessel_types WHERE vessel_id = ?", zip(removed_ids))
        self._sql.executemany("REPLACE INTO vessel_types SELECT id, ?2, ?3 FROM vessels WHERE id = ?1", types)

    def add_passages(self, guesses: Iterable[VesselType], names: Sequence[str]) -> None:
        """The other passages keep their guesses, as long as those are among the `names` of the types."""
        query = "DELETE FROM passage_types WHERE type COLLATE NOCASE NOT IN (SELECT value FROM json_each(?))"
        self._sql.execute(query, (json.dumps(names),))
        query = "REPLACE INTO passage_types SELECT track_id, ?2, ?3 FROM passages WHERE track_id = ?1"
        self._sql.executemany(query, guesses)

    def guess(self, vessel_id: str | None, track_id: str | None = None) -> VesselType | None:
        """The passage's own counts only if there is no vessel."""
        rows = "vessel_types WHERE vessel_id" if vessel_id else "passage_types WHERE track_id"
        query = f"SELECT * FROM {rows} = ? AND probability NOT NULL"
        return next(map(VesselType._make, self._sql.execute(query, (vessel_id or track_id,)).fetchall()), None)

    def guesses(self, vessel_ids: Iterable[str | None]) -> dict[str, VesselType]:
        query = (
            "SELECT * FROM vessel_types WHERE vessel_id IN (SELECT value FROM json_each(?)) AND probability NOT NULL"
        )
        return {row[0]: VesselType(*row) for row in self._sql.execute(query, (json.dumps(list(vessel_ids)),))}

    def counts(self) -> list[dict[str, str | int]]:
        """For each type, how many vessels are known to be of it, and how many are guessed to be."""
        query = f"""SELECT min({TYPE_OF_VESSEL}) AS type, sum(is_known) AS known, sum(NOT is_known) AS guessed FROM (
                        SELECT *, given_type NOT NULL OR probability IS NULL AS is_known
                        FROM vessels LEFT JOIN vessel_types ON vessel_id = id WHERE merged_into IS NULL
                    ) AS vessel_types WHERE {TYPE_OF_VESSEL} NOT NULL GROUP BY {TYPE_OF_VESSEL} COLLATE NOCASE"""
        return list(map(dict, self._sql.execute(query)))

    def fingerprint(self) -> tuple[object, ...]:
        """It changes when the types may have."""
        query = """SELECT (SELECT max(number) FROM assertions), (SELECT max(number) FROM embeddings),
                          (SELECT group_concat(key || ship_type) FROM fleet)"""
        return tuple(self._sql.execute(query).fetchone())

    def detected(self, limit: int) -> dict[str, str]:
        """By vessel, the class that the detector has given to its passages among the latest, if they all agree."""
        query = """SELECT vessel_id, min(class) FROM (
                       SELECT rowid AS number, vessel_id, json_extract(data, '$.detected_class') AS class
                       FROM passages ORDER BY rowid DESC LIMIT ?
                   ) WHERE vessel_id NOT NULL GROUP BY vessel_id
                   HAVING min(class) = max(class) ORDER BY max(number) DESC"""
        return dict(self._sql.execute(query, (limit,)).fetchall())

    def looks(self, vessel_id: str, model_id: str) -> Floats | None:
        """The mean of its latest class tokens. None if this model has embedded none of its pictures."""
        query = """SELECT arrays FROM embeddings WHERE number IN (
                       SELECT embeddings.number FROM tracks CROSS JOIN embeddings USING (track_id)
                       WHERE vessel_id = ? AND model_id = ? ORDER BY clock DESC LIMIT ?)"""
        tokens = [_class_token(one) for (one,) in self._sql.execute(query, (vessel_id, model_id, LOOKS_AVERAGED))]
        return np.mean(tokens, 0) if tokens else None

    def looks_without_vessel(self, model_id: str, limit: int) -> dict[str, Floats]:
        """By track id, the class tokens of the latest passages that have no vessel."""
        query = """SELECT track_id, arrays FROM embeddings NOT INDEXED CROSS JOIN passages USING (track_id)
                   WHERE model_id = ? AND vessel_id IS NULL AND verdict NOT NULL ORDER BY number DESC LIMIT ?"""
        return {track_id: _class_token(arrays) for track_id, arrays in self._sql.execute(query, (model_id, limit))}


def _class_token(arrays: bytes) -> Floats:
    """The trunk's own shows what kind of vessel it is. The heads are trained to tell vessels of one kind apart."""
    return safetensors.numpy.load(arrays)["trunk"][0].astype(np.float32)
