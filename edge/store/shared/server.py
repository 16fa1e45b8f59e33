"""Queries on a connection to the shared gallery. A node's own changes are written by `outgoing`.

A node's "origin" is a random id of its SQLite file, which marks the views and revisions that it has sent.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import psycopg
from psycopg import sql
from psycopg.pq import TransactionStatus
from psycopg.rows import dict_row

from edge.core.local_time import Period
from edge.reid.matcher import View
from edge.store.packing import StoredCrop, StoredEmbedding, unpack_embedding
from edge.store.passages import SHARED_COLUMNS, Assignment
from edge.store.shared.records import ServerState, SharedChanges, SharedVessel, SharedView
from edge.store.shared.schema import add_keys_table, has_keys_table, keys_table
from edge.store.vessel import COLUMNS, NAME_SOURCE, Vessel

PASSAGES_FETCHED = 50  # with each vessel


class Server:
    def __init__(self, connection: psycopg.Connection) -> None:
        self.sql = connection
        self._known_models: set[str] = set()

    def close(self) -> None:
        self.sql.close()

    def state(self, origin: str = "") -> ServerState:
        query = """SELECT id, gallery.revision, vessels, coalesce(deliveries.revision, 0)
                   FROM hullprint.gallery LEFT JOIN hullprint.deliveries ON origin = %s"""
        return ServerState(*self.sql.execute(query, (origin,)).fetchall()[0])

    def renew_id(self, gallery_id: str) -> None:
        """Give the gallery a new id. Every node then treats it as a new gallery, and sends it everything."""
        self.sql.execute("UPDATE hullprint.gallery SET id = gen_random_uuid() WHERE id = %s", (gallery_id,))

    def knows_model(self, model_id: str) -> bool:
        if model_id not in self._known_models and has_keys_table(self.sql, model_id):
            self._known_models.add(model_id)
        return model_id in self._known_models

    def nearest(self, model_id: str, key: bytes, count: int, not_from: str = "") -> list[View]:
        """The `count` views nearest to a search key, less those that the origin `not_from` has sent."""
        if not self.knows_model(model_id):
            return []
        query = """SELECT vessel_id, track_id, description FROM hullprint.views JOIN (
                       SELECT track_id, description FROM {} ORDER BY search_key <#> %s::halfvec LIMIT {}
                   ) AS near USING (track_id) WHERE origin != %s"""
        rows = self.sql.execute(
            sql.SQL(query).format(keys_table(model_id), count), (vector_literal(key), not_from), binary=True
        )
        return [View(0, vessel_id, track_id, unpack_embedding(packed)) for vessel_id, track_id, packed in rows]

    def vessels_with_mmsi(self, mmsi: int) -> list[str]:
        query = """SELECT id FROM hullprint.vessels WHERE mmsi = %s AND merged_into IS NULL
                   ORDER BY revision DESC LIMIT 4"""
        return [one for (one,) in self.sql.execute(query, (mmsi,))]

    def vessels_with_text(self, keys: Iterable[str]) -> list[str]:
        """A few vessels for each key, which is the likeliest reading of a painted line."""
        query = """SELECT id FROM unnest(%s::text[]) AS wanted, LATERAL (
                       SELECT id FROM hullprint.vessels WHERE readings::jsonb @> wanted::jsonb AND merged_into IS NULL
                       LIMIT 3
                   ) AS found"""
        return [one for (one,) in self.sql.execute(query, ([json.dumps([{"key": key}]) for key in keys],))]

    def identify(self, given: str) -> list[str]:
        """Up to two ids of vessels that have this name, or this id prefix of at least four characters."""
        query = """SELECT id FROM hullprint.vessels WHERE NOT forgotten AND (name = %(given)s AND merged_into IS NULL
                   OR length(%(given)s) >= 4 AND id BETWEEN %(id)s AND %(id)s || '~') LIMIT 2"""
        return [one for (one,) in self.sql.execute(query, {"given": given, "id": given.lower()})]

    @contextmanager
    def consistent_read(self) -> Iterator[None]:
        """All queries inside the block see the database as it was at one moment."""
        if self.sql.info.transaction_status != TransactionStatus.IDLE:
            yield
            return
        with self.sql.transaction():
            self.sql.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield

    def changes(self, after: int, until: int) -> SharedChanges:
        """What changed in the revisions after `after`.

        `until` limits only the vessels. Passages are listed up to the present, to agree with what `fetch` returns.
        """
        query = "SELECT id FROM hullprint.vessels WHERE revision > %s AND revision <= %s"
        vessel_ids = [one for (one,) in self.sql.execute(query, (after, until))]
        assignments = self._assignments("moved > %s", after)
        query = "SELECT track_id FROM hullprint.forgotten_tracks WHERE revision > %s"
        return SharedChanges(vessel_ids, assignments, [one for (one,) in self.sql.execute(query, (after,))])

    def assignments(self, track_ids: list[str]) -> dict[str, Assignment]:
        return self._assignments("track_id = ANY (%s)", track_ids)

    def fetch(self, vessel_ids: Iterable[str], model_id: str, stamps: Mapping[str, str] = {}) -> list[SharedVessel]:
        """Unknown ids are left out. `stamps` lists, by track id, the views that the node already has."""
        known_model = model_id if self.knows_model(model_id) else None
        with self.consistent_read():
            return list(filter(None, (self._fetch_one(one, known_model, stamps) for one in vessel_ids)))

    def vessels(self, after: str, limit: int, words: str = "") -> list[dict[str, Any]]:
        """Like `Listing.vessels`, but in the order of their ids."""
        query = f"""SELECT id AS vessel_id, enrolled_at, last_seen_at, sightings,
                          coalesce(name, ais_name, read_name) AS name,
                          mmsi, {NAME_SOURCE} AS name_source,
                          coalesce(given_registration, read_registration) AS registration,
                          coalesce(given_type, ship_type) AS ship_type
                   FROM hullprint.vessels, LATERAL (SELECT max(last_at) AS last_seen_at, count(*) AS sightings
                                                    FROM hullprint.sightings WHERE vessel_id = id) AS seen
                   WHERE id > %s AND merged_into IS NULL AND NOT forgotten
                   AND concat_ws(' ', id, name, ais_name, mmsi, ship_type, notes, given_registration, given_type,
                                 read_name, read_registration)
                       ILIKE ALL (%s) ORDER BY id LIMIT %s"""
        patterns = [f"%{word}%" for word in re.findall(r"[^\W_]+", words)] or ["%"]
        return self.sql.cursor(row_factory=dict_row).execute(query, (after, patterns, limit)).fetchall()

    def passages(self, period: Period) -> Iterator[dict[str, Any]]:
        """Like `Register.passages`, for all nodes. A shared gallery has no times of crossings, and no visits."""
        query = f"""SELECT first_at, last_at, node, camera, vessel_id, verdict,
                          coalesce(name, ais_name, read_name) AS name, {NAME_SOURCE} AS name_source,
                          coalesce(vessels.mmsi, sightings.mmsi) AS mmsi, confirmed, track_id, data,
                          coalesce(given_registration, read_registration) AS registration,
                          coalesce(given_type, ship_type) AS ship_type, given_length_m AS length_m
                   FROM hullprint.sightings LEFT JOIN hullprint.vessels ON id = vessel_id
                   WHERE first_at >= %s AND first_at < %s ORDER BY first_at"""
        for row in self.sql.cursor(row_factory=dict_row).stream(query, (period.since, period.until)):
            data = json.loads(row.pop("data"))
            crossings = [one | {"direction_name": None, "at": None} for one in data["crossings"]]
            copied = {name: data.get(name) for name in ("zones", "ais", "measured_length_m")}
            copied["no_id_reason"] = None if row["vessel_id"] else data.get("no_id_reason") or row["verdict"]
            yield row | copied | {"crossings": crossings, "visits": [], "texts": data.get("texts", [])}

    def delete_old_passages(self, node: str, before: str) -> None:
        """Deletes up to 10,000 in one call."""
        self.sql.execute(
            """DELETE FROM hullprint.sightings WHERE track_id IN
               (SELECT track_id FROM hullprint.sightings WHERE node = %s AND last_at < %s LIMIT 10000)""",
            (node, before),
        )

    def mark_checked(self, track_ids: list[str]) -> None:
        """Record that these tracks' views have been compared with the other nodes' vessels."""
        self.sql.execute("UPDATE hullprint.views SET checked = true WHERE track_id = ANY (%s)", (track_ids,))

    def tracks_to_embed(self, model_id: str) -> list[str]:
        """The track ids of the views that have no embedding from this model."""
        query: sql.Composed | sql.SQL = sql.SQL("SELECT track_id FROM hullprint.views")
        if self.knows_model(model_id):
            query += sql.SQL(" EXCEPT SELECT track_id FROM {}").format(keys_table(model_id))
        return [track_id for (track_id,) in self.sql.execute(query)]

    def stamp_and_crops(self, track_id: str) -> tuple[str, list[StoredCrop]] | None:
        query = "SELECT stamp, placements, jpegs FROM hullprint.views WHERE track_id = %s"
        for stamp, placements, jpegs in self.sql.execute(query, (track_id,)).fetchall():
            return stamp, list(map(StoredCrop, placements, jpegs))
        return None

    def add_embedding(self, track_id: str, stamp: str, embedding: StoredEmbedding) -> None:
        """Does nothing if the track's view has been replaced or deleted meanwhile."""
        if not self.knows_model(embedding.model_id):
            add_keys_table(self.sql, embedding.model_id, len(embedding.search_key) // 2)
        query = """INSERT INTO {} SELECT track_id, %s::halfvec, %s FROM hullprint.views
                   WHERE track_id = %s AND stamp = %s ON CONFLICT DO NOTHING"""
        row = vector_literal(embedding.search_key), embedding.arrays, track_id, stamp
        self.sql.execute(sql.SQL(query).format(keys_table(embedding.model_id)), row)

    def _assignments(self, condition: str, value: object) -> dict[str, Assignment]:
        query = f"SELECT track_id, vessel_id, verdict, confirmed FROM hullprint.sightings WHERE {condition}"
        return {
            track_id: Assignment(vessel_id, verdict, bool(confirmed))
            for track_id, vessel_id, verdict, confirmed in self.sql.execute(query, (value,))
        }

    def _fetch_one(self, requested_id: str, model_id: str | None, held: Mapping[str, str]) -> SharedVessel | None:
        row = self.sql.execute(
            f"""SELECT forgotten, {", ".join(COLUMNS)} FROM hullprint.vessels
                WHERE id = (SELECT coalesce(merged_into, id) FROM hullprint.vessels WHERE id = %s)""",
            (requested_id,),
        ).fetchone()
        if not row:
            return None
        forgotten, *columns = row
        if forgotten:
            return SharedVessel(requested_id, None)
        vessel = Vessel(*columns)
        query = "SELECT track_id, stamp FROM hullprint.views WHERE vessel_id = %s"
        stamps: dict[str, str] = dict(self.sql.execute(query, (vessel.id,)).fetchall())
        missing = [track_id for track_id, stamp in stamps.items() if held.get(track_id) != stamp]
        views = self._fetch_views(missing, model_id) if model_id and missing else {}
        query = f"SELECT {SHARED_COLUMNS} FROM hullprint.sightings WHERE vessel_id = %s ORDER BY last_at DESC LIMIT %s"
        passages = self.sql.execute(query, (vessel.id, PASSAGES_FETCHED)).fetchall()
        query = "SELECT id, enrolled_at FROM hullprint.vessels WHERE merged_into = %s ORDER BY enrolled_at, id"
        former_ids: dict[str, str] = dict(self.sql.execute(query, (vessel.id,)).fetchall())
        return SharedVessel(requested_id, vessel, set(stamps), views, passages, former_ids)

    def _fetch_views(self, track_ids: list[str], model_id: str) -> dict[str, SharedView]:
        query = """SELECT track_id, stamp, halfvec_send(search_key), description, placements, jpegs
                   FROM hullprint.views JOIN {} USING (track_id) WHERE track_id = ANY (%s)"""
        rows = self.sql.execute(sql.SQL(query).format(keys_table(model_id)), (track_ids,), binary=True)
        views = {}
        for track_id, stamp, halfvec, arrays, placements, jpegs in rows:
            key = np.frombuffer(halfvec[4:], ">f2").astype("<f2").tobytes()  # a 4-byte header, then big-endian values
            crops = list(map(StoredCrop, placements, jpegs))
            views[track_id] = SharedView(stamp, StoredEmbedding(model_id, key, arrays), crops)
        return views


def vector_literal(key: bytes) -> str:
    """A stored search key in pgvector's text format."""
    return str(np.frombuffer(key, "<f2").tolist())
