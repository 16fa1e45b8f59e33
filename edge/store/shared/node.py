"""The queries of a node's own file that only a shared gallery needs. Changes run in the caller's transaction."""

import json
from collections.abc import Iterable

from edge.core.assertions import Assertion
from edge.store.gallery import Gallery
from edge.store.packing import StoredEmbedding
from edge.store.shared.server import Observation, Row

_PASSAGE = ["track_id", "node", "camera", "run", "first_s", "last_s", "first_at", "last_at", "mmsi", "data"]
# A passage of which nothing is said here has been forgotten. The node's own are never overwritten.
_ADD_PASSAGE = f"""
    INSERT INTO passages ({", ".join(_PASSAGE)}, ended, vessel_id, verdict, confirmed)
    SELECT :{", :".join(_PASSAGE)}, 1, vessel_id, verdict, confirmed FROM tracks WHERE track_id = :track_id
    ON CONFLICT DO UPDATE SET last_s = :last_s, last_at = :last_at, mmsi = :mmsi, data = :data WHERE node NOT NULL
"""


class NodeFile:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._sql = gallery.sql

    def holds_track(self, track_id: str | None) -> bool:
        return bool(self._column("SELECT 1 FROM assertions WHERE track_id = ? LIMIT 1", track_id))

    def holds_id(self, vessel_id: str | None) -> bool:
        """Not if the id is only named as another vessel."""
        query = """SELECT 1 FROM assertions WHERE track_id IS NULL AND vessel_id = ?1
                   AND +kind IN ('enrols', 'forgets', 'describes', 'same')
                   UNION ALL SELECT 1 FROM assertions WHERE track_id IS NULL AND other_id = ?1 AND +kind = 'same'
                   UNION ALL SELECT 1 FROM tracks WHERE enrolment_id = ?1 LIMIT 1"""
        return bool(self._column(query, vessel_id))

    def last_numbers(self) -> tuple[int, int]:
        """Of the assertions and of the embeddings."""
        query = "SELECT (SELECT max(number) FROM assertions), (SELECT max(number) FROM embeddings)"
        assertion, embedding = self._sql.execute(query).fetchone()
        return assertion or 0, embedding or 0

    def acts(self, after: int, until: int, is_own: bool) -> list[Assertion]:
        """The whole acts that have an assertion in this range of numbers."""
        query = "SELECT DISTINCT act FROM assertions WHERE number > ? AND number <= ? AND is_own = ?"
        return [
            one for act in self._column(query, after, until, is_own) for one in self._gallery.assertions.of_act(act)
        ]

    def embedded_tracks(self, after: int, until: int) -> list[str]:
        return self._column("SELECT track_id FROM embeddings WHERE number > ? AND number <= ?", after, until)

    def passages(self, track_ids: Iterable[str], of_all_nodes: bool = False) -> list[Row]:
        query = f"""SELECT {", ".join(_PASSAGE)}, ended FROM passages
                    WHERE track_id IN (SELECT value FROM json_each(?)) AND (node IS NULL OR ?)"""
        rows = self._sql.execute(query, (json.dumps(list(track_ids)), of_all_nodes))
        return [dict(one) | {"node": one["node"] or self._gallery.node} for one in rows]

    def add_passages(self, rows: Iterable[Row]) -> None:
        self._sql.executemany(_ADD_PASSAGE, rows)

    def observed_at(self, track_id: str) -> str:
        """Empty if the track has no observation here."""
        return "".join(self._column("SELECT at FROM observations WHERE track_id = ?", track_id))

    def observation(self, track_id: str) -> Observation | None:
        with self._gallery.transaction():  # a later window must not come between the crops and their embedding
            query = "SELECT model_id, search_key, arrays FROM embeddings WHERE track_id = ? AND model_id = ?"
            row = self._sql.execute(query, (track_id, self._gallery.model_id)).fetchone()
            at = self.observed_at(track_id)
            crops = self._gallery.observations.crops(track_id)
        return Observation(track_id, at, crops, row and StoredEmbedding(*row)) if at else None

    def add_observation(self, observation: Observation) -> None:
        track_id, at, crops, embedding = observation
        if self._gallery.tracks.get(track_id) and at > self.observed_at(track_id):
            self._gallery.observations.keep(track_id, crops, embedding, at)

    def copy_lists(self, source: Gallery) -> None:
        """The fleet list and the watchlist, which say what a painted text means."""
        for table in ("fleet", "fleet_keys", "watchlist", "watched_spellings"):
            for row in source.sql.execute(f"SELECT * FROM {table}"):
                self._sql.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", tuple(row))

    def _column(self, query: str, *values: object) -> list:
        return [one for (one,) in self._sql.execute(query, values)]
