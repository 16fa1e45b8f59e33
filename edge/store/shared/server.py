"""The queries of a shared gallery. It stores what nodes have seen and said, and derives nothing from it."""

import json
from collections.abc import Collection, Iterable, Iterator
from typing import Any, LiteralString, NamedTuple

import numpy as np
import psycopg
from psycopg import sql
from psycopg.rows import dict_row

from edge.core.assertions import Assertion
from edge.core.names import painted_key, painted_keys, registration_key
from edge.store.assertions import COLUMNS, outlasts_forgetting
from edge.store.packing import StoredCrop, StoredEmbedding
from edge.store.shared.schema import add_keys_table, keys_name, keys_table, table_names

Row = dict[str, Any]

# A batch is written and then erased in one transaction. So what arrives after a `forgets` is refused by the same rule.
_ERASE = """
    WITH tracks AS (SELECT track_id FROM hullprint.assertions WHERE kind = 'forgets' AND track_id = ANY (%(tracks)s)),
         ids AS (SELECT vessel_id FROM hullprint.assertions WHERE kind = 'forgets' AND vessel_id = ANY (%(ids)s)),
         passages AS (DELETE FROM hullprint.passages WHERE track_id = ANY (ARRAY(TABLE tracks))),
         observations AS (DELETE FROM hullprint.observations WHERE track_id = ANY (ARRAY(TABLE tracks)))
    DELETE FROM hullprint.assertions WHERE NOT outlasts_forgetting
    AND (track_id = ANY (ARRAY(TABLE tracks)) OR track_id IS NULL AND vessel_id = ANY (ARRAY(TABLE ids)))
"""
_ADD_PASSAGES = """
    INSERT INTO hullprint.passages AS kept SELECT * FROM json_populate_recordset(NULL::hullprint.passages, %(rows)s)
    ON CONFLICT (track_id) DO UPDATE SET (last_s, last_at, mmsi, data, ended, revision) =
        (excluded.last_s, excluded.last_at, excluded.mmsi, excluded.data, excluded.ended, excluded.revision)
    WHERE excluded.node = %(node)s AND excluded.last_at >= kept.last_at
    AND (excluded.last_at, excluded.data, excluded.ended) != (kept.last_at, kept.data, kept.ended)
"""


class ServerState(NamedTuple):
    id: str
    revision: int
    delivered: int  # the last revision that the asking node has made
    open_tracks: list[str]  # that node's passages which were still in view when it sent them


class Observation(NamedTuple):
    track_id: str
    at: str
    crops: list[StoredCrop]
    embedding: StoredEmbedding | None


class ObservationState(NamedTuple):
    at: str
    is_announced: bool  # it has a revision
    is_embedded: bool
    is_checked: bool


class Server:
    def __init__(self, connection: psycopg.Connection) -> None:
        self.sql = connection
        self._known_models: set[str] = set()

    def close(self) -> None:
        self.sql.close()

    def state(self, origin: str = "", node: str = "") -> ServerState:
        query = """SELECT id, gallery.revision, coalesce(deliveries.revision, 0),
                          ARRAY(SELECT track_id FROM hullprint.passages WHERE node = %s AND ended = 0)
                   FROM hullprint.gallery LEFT JOIN hullprint.deliveries ON origin = %s"""
        return ServerState(*self.sql.execute(query, (node, origin)).fetchall()[0])

    def renew_id(self, gallery_id: str) -> None:
        """Give the gallery a new id. Every node then treats it as a new gallery, and sends it everything."""
        self.sql.execute("UPDATE hullprint.gallery SET id = gen_random_uuid() WHERE id = %s", (gallery_id,))

    def deliver(
        self, origin: str, node: str, assertions: list[Assertion], passages: list[Row], observed: list[str]
    ) -> int:
        """Store a batch, and return its revision. The observations of the `observed` tracks were added before."""
        with self.sql.transaction():
            # The gallery's row stays locked until the commit, so revisions become visible in their order.
            (revision,) = self._column("UPDATE hullprint.gallery SET revision = revision + 1 RETURNING revision")
            self.add_assertions(assertions, revision)
            rows = json.dumps([one | {"revision": revision} for one in passages])
            self.sql.execute(_ADD_PASSAGES, {"rows": rows, "node": node})
            query = "UPDATE hullprint.observations SET revision = %s WHERE track_id = ANY (%s)"
            self.sql.execute(query, (revision, observed))
            tracks = {*observed, *(one["track_id"] for one in passages), *(one.track_id for one in assertions)}
            self.sql.execute(_ERASE, {"tracks": list(tracks), "ids": list({one.vessel_id for one in assertions})})
            query = """INSERT INTO hullprint.deliveries VALUES (%s, %s)
                       ON CONFLICT (origin) DO UPDATE SET revision = excluded.revision"""
            self.sql.execute(query, (origin, revision))
        return int(revision)

    def add_assertions(self, assertions: Iterable[Assertion], revision: int) -> None:
        rows = [
            vars(one)
            | {"value": json.dumps(one.value), "labels": _labels(one) or None, "revision": revision}
            | {"outlasts_forgetting": outlasts_forgetting(one)}
            for one in assertions
        ]
        query = """INSERT INTO hullprint.assertions
                   SELECT * FROM json_populate_recordset(NULL::hullprint.assertions, %s) ON CONFLICT DO NOTHING"""
        self.sql.execute(query, (json.dumps(rows),))

    def changes(self, after: int, until: int) -> list[Row]:
        """The subjects of what these revisions hold. A row without an `act` is for a passage or an observation."""
        query = """SELECT act, kind, track_id, vessel_id, other_id FROM hullprint.assertions WHERE revision {0}
                   UNION SELECT NULL, NULL, track_id, NULL, NULL FROM hullprint.passages WHERE revision {0}
                   UNION SELECT NULL, NULL, track_id, NULL, NULL FROM hullprint.observations WHERE revision {0}"""
        return list(self.rows(query.format("BETWEEN %s AND %s"), *(after + 1, until) * 3))

    def acts(self, acts: Iterable[str], ids: Iterable[str], track_ids: Iterable[str]) -> list[Assertion]:
        """These acts, and all that name one of these ids or tracks. Each is whole, so any node can undo it."""
        ids = list(ids)
        condition = """act = ANY (%s::text[] || ARRAY(SELECT act FROM hullprint.assertions
                       WHERE vessel_id = ANY (%s) OR other_id = ANY (%s) OR track_id = ANY (%s)))"""
        return list(self.assertions(condition, list(acts), ids, ids, list(track_ids)))

    def assertions(self, condition: str = "true", *values: object) -> Iterator[Assertion]:
        for row in self.rows(f"SELECT * FROM hullprint.assertions WHERE {condition}", *values):
            yield Assertion(**{name: row[name] for name in COLUMNS} | {"value": json.loads(row["value"])})

    def about_tracks_of(self, vessel_id: str, until: int) -> list[Assertion]:
        """All about the tracks that were ever given this id, up to this revision."""
        placed = "SELECT track_id FROM hullprint.assertions WHERE vessel_id = %s AND kind = 'is' AND revision <= %s"
        return list(self.assertions(f"track_id = ANY (ARRAY({placed}))", vessel_id, until))

    def labelled(self, labels: Iterable[str], limit: int) -> list[Row]:
        """The subjects of the latest assertions with each label."""
        query = """SELECT found.* FROM unnest(%s::text[]) AS label, LATERAL (
                       SELECT track_id, vessel_id FROM hullprint.assertions WHERE labels @> ARRAY[label]
                       ORDER BY clock DESC LIMIT %s
                   ) AS found"""
        return list(self.rows(query, list(labels), limit))

    def ids_starting_with(self, prefix: str, limit: int) -> list[str]:
        query = """SELECT vessel_id FROM hullprint.assertions
                   WHERE vessel_id BETWEEN %s AND %s AND kind = 'enrols' LIMIT %s"""
        return self._column(query, prefix, f"{prefix}~", limit)

    def passages(self, track_ids: Iterable[str]) -> list[Row]:
        query = "SELECT * FROM hullprint.passages WHERE track_id = ANY (%s) ORDER BY last_at"
        return list(self.rows(query, list(track_ids)))

    def passages_before(self, node: str, before: str) -> list[str]:
        query = "SELECT track_id FROM hullprint.passages WHERE node = %s AND last_at < %s ORDER BY last_at LIMIT 10000"
        return self._column(query, node, before)

    def expire(self, track_ids: list[str], spare: list[str]) -> None:
        """Delete these passages, and the assertions about the `spare` ones that have no observation here."""
        self.sql.execute(
            """WITH passages AS (DELETE FROM hullprint.passages WHERE track_id = ANY (%s))
               DELETE FROM hullprint.assertions AS said WHERE track_id = ANY (%s) AND NOT outlasts_forgetting
               AND NOT EXISTS (SELECT FROM hullprint.observations WHERE track_id = said.track_id)""",
            (track_ids, spare),
        )

    def observation_states(self, track_ids: Collection[str], model_id: str) -> dict[str, ObservationState]:
        query = """SELECT track_id, at, revision IS NOT NULL, search_key IS NOT NULL, checked
                   FROM hullprint.observations LEFT JOIN {} USING (track_id) WHERE track_id = ANY (%s)"""
        rows = self._with_keys(query, model_id, list(track_ids)) if track_ids else []
        return {track_id: ObservationState(*state) for track_id, *state in rows}

    def observations(self, track_ids: Collection[str], model_id: str) -> Iterator[Observation]:
        query = """SELECT track_id, at, placements, jpegs, halfvec_send(search_key), arrays
                   FROM hullprint.observations LEFT JOIN {} USING (track_id) WHERE track_id = ANY (%s) ORDER BY at"""
        rows = self._with_keys(query, model_id, list(track_ids)) if track_ids else []
        for track_id, at, placements, jpegs, halfvec, arrays in rows:
            key = np.frombuffer((halfvec or b"")[4:], ">f2").astype("<f2").tobytes()  # after a 4-byte header
            embedding = StoredEmbedding(model_id, key, arrays) if key else None
            yield Observation(track_id, at, list(map(StoredCrop, placements, jpegs)), embedding)

    def nearest(self, model_id: str, key: bytes, count: int) -> list[tuple[str, str, bytes]]:
        """The track, origin and embedding of the observations nearest to a search key."""
        query = """SELECT track_id, origin, arrays FROM (
                       SELECT *, search_key <#> %s::halfvec AS distance FROM {} ORDER BY distance LIMIT %s
                   ) AS near JOIN hullprint.observations USING (track_id) ORDER BY distance"""
        return self._with_keys(query, model_id, vector_literal(key), count)

    def add_observation(self, observation: Observation, origin: str) -> None:
        """With its crops. It replaces an earlier window of its track, and all embeddings of that."""
        track_id, at, crops, *_ = observation
        row = track_id, origin, [one.placement for one in crops], [one.jpeg for one in crops], at
        with self.sql.transaction():
            self.sql.execute("DELETE FROM hullprint.observations WHERE track_id = %s AND at < %s", (track_id, at))
            query = """INSERT INTO hullprint.observations (track_id, origin, placements, jpegs, at)
                       VALUES (%s, %s, %s, %b, %s) ON CONFLICT DO NOTHING"""
            self.sql.execute(query, row)

    def add_embedding(self, observation: Observation) -> None:
        """Does nothing if the observation has been deleted meanwhile."""
        track_id, at, _, embedding = observation
        if embedding:
            if not self._knows(embedding.model_id):
                add_keys_table(self.sql, embedding.model_id, len(embedding.search_key) // 2)
            query = """INSERT INTO {} SELECT track_id, %s::halfvec, %s FROM hullprint.observations
                       WHERE track_id = %s AND at >= %s FOR KEY SHARE ON CONFLICT DO NOTHING"""
            row = vector_literal(embedding.search_key), embedding.arrays, track_id, at
            self.sql.execute(sql.SQL(query).format(keys_table(embedding.model_id)), row)

    def mark_checked(self, track_id: str) -> None:
        self.sql.execute("UPDATE hullprint.observations SET checked = true WHERE track_id = %s", (track_id,))

    def tracks_to_embed(self, model_id: str) -> list[str]:
        query = "SELECT track_id FROM hullprint.observations LEFT JOIN {} USING (track_id) WHERE search_key IS NULL"
        return [track_id for (track_id,) in self._with_keys(query, model_id)]

    def rows(self, query: str, *values: object) -> Iterator[Row]:
        """The connection can do nothing else until all have been read."""
        return self.sql.cursor(row_factory=dict_row).stream(query.encode(), values)

    def _column(self, query: str, *values: object) -> list:
        return [one for (one,) in self.sql.execute(query.encode(), values)]

    def _knows(self, model_id: str) -> bool:
        if model_id not in self._known_models and keys_name(model_id) in table_names(self.sql):
            self._known_models.add(model_id)
        return model_id in self._known_models

    def _with_keys(self, query: LiteralString, model_id: str, *values: object) -> list[Any]:
        """`{}` in the query is the model's table, or an empty one."""
        empty = """(SELECT '' AS track_id, NULL::halfvec AS search_key, NULL::bytea AS arrays LIMIT 0) AS empty"""
        table = keys_table(model_id) if self._knows(model_id) else sql.SQL(empty)
        return self.sql.execute(sql.SQL(query).format(table), values, binary=True).fetchall()


def vector_literal(key: bytes) -> str:
    """A stored search key in pgvector's text format."""
    return str(np.frombuffer(key, "<f2").tolist())


def _labels(assertion: Assertion) -> list[str]:
    value = assertion.value
    match assertion.kind, value:
        case ("sends", {"mmsi": int(mmsi)}) | ("describes", {"field": "given_mmsi", "value": int(mmsi)}):
            return [f"mmsi {mmsi}"]
        case "describes", {"field": "name", "value": str(name)}:
            return [f"name {name}", *(f"text {key}" for key in painted_keys(name))]
        case "describes", {"field": "given_registration", "value": str(registration)}:
            return [f"text {registration_key(registration)}"]
        case "misread", {"text": str(text)} if text:
            return [f"text {painted_key(text)}"]
        case "reads", str():
            return [f"text {line['key']}" for line in json.loads(value)]
    return []
