"""Each vessel's type, known or guessed. It is all derived, and is replaced as a whole."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from edge.core.pictures import Floats

LOOKS_AVERAGED = 8  # a vessel's latest

# On `vessels LEFT JOIN vessel_types`. An operator's word counts at once, before the types are derived again.
TYPE_OF_VESSEL = "coalesce(given_type, vessel_types.type, ship_type)"


class VesselType(NamedTuple):
    vessel_id: str
    type: str
    probability: float | None  # None if it is known, and so is an example


class VesselTypes:
    """Changes run in the caller's transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def replace(self, types: Iterable[VesselType]) -> None:
        """A vessel that has been forgotten meanwhile is left out."""
        self._sql.execute("DELETE FROM vessel_types")
        self._sql.executemany("INSERT INTO vessel_types SELECT id, ?2, ?3 FROM vessels WHERE id = ?1", types)

    def guess(self, vessel_id: str | None) -> VesselType | None:
        query = "SELECT * FROM vessel_types WHERE vessel_id = ? AND probability NOT NULL"
        return next(map(VesselType._make, self._sql.execute(query, (vessel_id,)).fetchall()), None)

    def guesses(self) -> dict[str, VesselType]:
        rows = self._sql.execute("SELECT * FROM vessel_types WHERE probability NOT NULL")
        return {row[0]: VesselType(*row) for row in rows}

    def counts(self) -> list[dict[str, str | int]]:
        """For each type, how many vessels are known to be of it, and how many are guessed to be."""
        query = f"""SELECT min({TYPE_OF_VESSEL}) AS type, sum(is_known) AS known, sum(NOT is_known) AS guessed FROM (
                        SELECT *, given_type NOT NULL OR probability IS NULL AS is_known
                        FROM vessels LEFT JOIN vessel_types ON vessel_id = id WHERE merged_into IS NULL
                    ) AS vessel_types WHERE {TYPE_OF_VESSEL} NOT NULL GROUP BY {TYPE_OF_VESSEL} COLLATE NOCASE"""
        return list(map(dict, self._sql.execute(query)))

    def fingerprint(self) -> tuple[int, ...]:
        """It changes when the types may have."""
        query = """SELECT (SELECT max(number) FROM assertions), (SELECT max(number) FROM embeddings),
                          (SELECT total(number + length(ship_type) * unicode(ship_type)) FROM fleet)"""
        return tuple(self._sql.execute(query).fetchone())

    def looks(self, vessel_id: str, model_id: str) -> Floats | None:
        """The mean of its latest search keys. None if this model has embedded none of its pictures."""
        query = """SELECT search_key FROM tracks CROSS JOIN embeddings USING (track_id)
                   WHERE vessel_id = ? AND model_id = ? ORDER BY clock DESC LIMIT ?"""
        keys = [np.frombuffer(key, "<f2") for (key,) in self._sql.execute(query, (vessel_id, model_id, LOOKS_AVERAGED))]
        return np.mean(keys, 0, np.float32) if keys else None
