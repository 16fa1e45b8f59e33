"""Creates a shared gallery, or converts one of the versions 1 to 4, which stored identities instead of assertions."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from psycopg import sql

from edge.core.assertions import Assertion, Claim
from edge.core.command_line import progress
from edge.core.events import CorrectionData, timestamp
from edge.store.shared.schema import ASSERTIONS, LOCK_SCHEMA, TABLES, VERSION, stored_version, table_names
from edge.store.shared.server import Row, Server
from edge.store.upgrade.released import Rank, asserted, forgetting, track_assertions, vessel_assertions

STORED_AT_ONCE = 1000

# In place, so that the disk needs no room for a second copy of the pictures.
_RESHAPE = """
    ALTER TABLE hullprint.sightings RENAME TO passages;
    ALTER INDEX hullprint.sightings_node_last_at_idx RENAME TO passages_by_node;
    ALTER TABLE hullprint.passages DROP vessel_id, DROP verdict, DROP confirmed, DROP moved, DROP IF EXISTS readings,
        ADD ended int NOT NULL DEFAULT 1, ADD revision bigint NOT NULL DEFAULT 0;
    ALTER TABLE hullprint.views RENAME TO observations;
    ALTER TABLE hullprint.observations DROP vessel_id, DROP stamp,
        ADD at text COLLATE "C" NOT NULL DEFAULT {now}, ADD revision bigint DEFAULT 0;
    ALTER TABLE hullprint.observations ALTER at DROP DEFAULT, ALTER revision DROP DEFAULT;
"""
_DROP_IDENTITIES = """
    ALTER TABLE hullprint.gallery DROP vessels;
    DROP TABLE IF EXISTS hullprint.vessels, hullprint.merges, hullprint.forgotten_tracks
"""
_RESHAPE_KEYS = "ALTER TABLE {0} RENAME description TO arrays"
_SIGHTINGS = """SELECT *, EXISTS (SELECT FROM hullprint.views WHERE track_id = sightings.track_id) AS is_view
                FROM hullprint.sightings WHERE {} ORDER BY first_at, track_id"""


def upgrade(server: Server) -> None:
    """In one transaction, so it is done completely or not at all."""
    connection = server.sql
    if stored_version(connection) == VERSION:
        return
    with connection.transaction():
        connection.execute("SET LOCAL statement_timeout = 0")
        connection.execute(LOCK_SCHEMA)
        if (version := stored_version(connection)) == VERSION:
            return
        if not version:
            connection.execute(TABLES + ASSERTIONS)
        else:
            connection.execute("LOCK hullprint.vessels, hullprint.views, hullprint.sightings, hullprint.gallery")
            connection.execute(ASSERTIONS)
            assertions = _released_assertions(server)
            while batch := list(islice(assertions, STORED_AT_ONCE)):
                server.add_assertions(batch, revision=0)
            connection.execute(sql.SQL(_RESHAPE).format(now=timestamp()))
            for name in (one for one in table_names(connection) if one.startswith("keys_")):
                connection.execute(sql.SQL(_RESHAPE_KEYS).format(sql.Identifier("hullprint", name)))
            connection.execute(TABLES + _DROP_IDENTITIES)
        connection.execute("UPDATE hullprint.gallery SET version = %s", (VERSION,))


@contextmanager
def everything(server: Server) -> Iterator[tuple[Iterator[Assertion], Iterator[Row]]]:
    """The assertions and then the passages, as they were at one moment. It leaves an earlier version as it is."""
    with server.sql.transaction():
        server.sql.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        if stored_version(server.sql) == VERSION:
            yield server.assertions(), server.rows("TABLE hullprint.passages")
        else:
            yield _released_assertions(server), server.rows("TABLE hullprint.sightings")


def _released_assertions(server: Server) -> Iterator[Assertion]:
    now = timestamp()
    has_merges = "merges" in table_names(server.sql)  # version 1 has neither those nor forgotten tracks
    merges = {one["gone"]: one for one in server.rows("TABLE hullprint.merges")} if has_merges else {}
    present_ids = [one["id"] for one in server.rows("SELECT id FROM hullprint.vessels WHERE merged_into IS NULL")]
    for vessel_id in progress(present_ids, "Converting the shared gallery"):
        query = """SELECT * FROM hullprint.vessels WHERE id = %s OR merged_into = %s
                   ORDER BY merged_into NULLS FIRST, enrolled_at"""
        ids = list(server.rows(query, vessel_id, vessel_id))
        if ids[0]["forgotten"]:
            yield from _forgotten(ids, now)
        else:
            yield from _vessel(server, ids, [merges[one["id"]] for one in ids[1:] if one["id"] in merges])
    for row in list(server.rows(_SIGHTINGS.format("vessel_id IS NULL"))):
        yield from track_assertions(row, Rank.SERVER)
    for row in list(server.rows("TABLE hullprint.forgotten_tracks")) if has_merges else ():
        yield forgetting(row["track_id"], None, now)


def _forgotten(ids: list[Row], now: str) -> Iterator[Assertion]:
    """A node that has not heard of it yet forgets the vessel's passages too, and tells its subscribers."""
    first, *others = (forgetting(None, one["id"], now, with_tracks=True) for one in ids)
    data = CorrectionData(action="forgotten", vessel_id=first.vessel_id).model_dump()
    yield from (
        first,
        *others,
        asserted(Claim("correction", None, first.vessel_id, value=data), first.act, now, first.clock),
    )


def _vessel(server: Server, ids: list[Row], merges: list[Row]) -> Iterator[Assertion]:
    """Each track and former id goes back under the id that it had before a merge, so that this can still be undone."""
    own_ids = [one["id"] for one in ids]
    query = """SELECT track_id, vessel_id, %s AS first_at, true AS is_view FROM hullprint.views
               WHERE vessel_id = ANY (%s)
               AND NOT EXISTS (SELECT FROM hullprint.sightings WHERE track_id = views.track_id) ORDER BY track_id"""
    tracks = [*server.rows(query, ids[0]["enrolled_at"], own_ids)]
    tracks += server.rows(_SIGHTINGS.format("vessel_id = ANY (%s)"), own_ids)
    innermost_last = sorted(merges, key=lambda one: -len(one["former_ids"]))
    earlier = {each: one["gone"] for one in innermost_last for each in (*one["track_ids"], *one["former_ids"])}
    unmoved = {one["track_id"] for one in tracks if not one.get("moved")}
    return vessel_assertions(
        [ids[0], *(one | {"merged_into": earlier.get(one["id"], one["merged_into"])} for one in ids[1:])],
        [one | {"vessel_id": earlier.get(one["track_id"], one["vessel_id"])} for one in tracks],
        lambda kind, key: Rank.COPY if kind == "sighting" and key in unmoved else Rank.SERVER,
    )
