"""The tables of a shared gallery. A change needs a new `VERSION`, and its step in `upgrade`."""

import hashlib

import psycopg
from psycopg import sql

from edge.core.errors import HullprintError

VERSION = 5
LOCK_SCHEMA = "SELECT pg_advisory_xact_lock(hashtext('hullprint.schema'))"

# Each batch that a node sends is a `revision`. An `origin` is a random id of a node's SQLite file.
TABLES = """
    CREATE EXTENSION IF NOT EXISTS vector;
    CREATE SCHEMA IF NOT EXISTS hullprint;
    CREATE TABLE IF NOT EXISTS hullprint.gallery (id text, version int, revision bigint);
    INSERT INTO hullprint.gallery SELECT gen_random_uuid(), 0, 0 WHERE NOT EXISTS (TABLE hullprint.gallery);
    CREATE TABLE IF NOT EXISTS hullprint.deliveries (origin text PRIMARY KEY, revision bigint NOT NULL); -- the last

    CREATE TABLE IF NOT EXISTS hullprint.passages (
        track_id text PRIMARY KEY,
        node text NOT NULL,
        camera text NOT NULL,
        run text NOT NULL,
        first_s double precision NOT NULL,
        last_s double precision NOT NULL,
        first_at text COLLATE "C" NOT NULL,
        last_at text COLLATE "C" NOT NULL,
        mmsi bigint,
        data text NOT NULL,
        ended int NOT NULL,
        revision bigint NOT NULL
    );
    CREATE INDEX IF NOT EXISTS passages_by_node ON hullprint.passages (node, last_at);
    CREATE INDEX ON hullprint.passages (node) WHERE ended = 0;
    CREATE INDEX ON hullprint.passages (revision);

    CREATE TABLE IF NOT EXISTS hullprint.observations ( -- those that are or were views of their vessel
        track_id text COLLATE "C" PRIMARY KEY,
        origin text NOT NULL,
        checked boolean NOT NULL DEFAULT false, -- against the other nodes' vessels
        placements text[] NOT NULL,
        jpegs bytea[] NOT NULL,
        at text COLLATE "C" NOT NULL, -- a later window of a passage in view replaces the earlier one
        revision bigint -- null until the rest of its batch has arrived
    );
    CREATE INDEX ON hullprint.observations (revision);
"""

ASSERTIONS = """
    CREATE TABLE hullprint.assertions ( -- up to `value`, the columns are the fields of `Assertion`
        act text COLLATE "C",
        position int,
        clock bigint NOT NULL,
        at text NOT NULL,
        source text NOT NULL,
        by text,
        kind text NOT NULL,
        track_id text COLLATE "C",
        vessel_id text COLLATE "C",
        other_id text COLLATE "C",
        value text NOT NULL, -- JSON
        labels text[], -- the MMSI, names and painted text by which it is found
        outlasts_forgetting boolean NOT NULL,
        revision bigint NOT NULL,
        PRIMARY KEY (act, position)
    );
    CREATE INDEX ON hullprint.assertions (track_id) WHERE track_id IS NOT NULL;
    CREATE INDEX ON hullprint.assertions (vessel_id) WHERE vessel_id IS NOT NULL;
    CREATE INDEX ON hullprint.assertions (other_id) WHERE other_id IS NOT NULL;
    CREATE INDEX ON hullprint.assertions (revision);
    CREATE INDEX ON hullprint.assertions USING gin (labels) WHERE labels IS NOT NULL;
    CREATE INDEX ON hullprint.assertions (vessel_id) WHERE kind = 'forgets';
"""

_EMBEDDINGS = """
    CREATE TABLE {0} (
        track_id text COLLATE "C" PRIMARY KEY REFERENCES hullprint.observations ON DELETE CASCADE,
        search_key halfvec({1}) NOT NULL,
        arrays bytea NOT NULL
    );
    ALTER TABLE {0} ALTER search_key SET STORAGE MAIN, ALTER arrays SET STORAGE EXTERNAL;
    CREATE INDEX ON {0} USING hnsw (search_key halfvec_ip_ops);
    COMMENT ON TABLE {0} IS {2}
"""


def keys_table(model_id: str) -> sql.Identifier:
    """Each model has a table of its own, so that two models' embeddings are never compared."""
    return sql.Identifier("hullprint", keys_name(model_id))


def keys_name(model_id: str) -> str:
    return f"keys_{hashlib.sha256(model_id.encode()).hexdigest()[:16]}"


def add_keys_table(connection: psycopg.Connection, model_id: str, dimensions: int) -> None:
    with connection.transaction():
        connection.execute(LOCK_SCHEMA)
        if keys_name(model_id) not in table_names(connection):
            connection.execute(sql.SQL(_EMBEDDINGS).format(keys_table(model_id), dimensions, f"model {model_id}"))


def table_names(connection: psycopg.Connection) -> list[str]:
    # `to_regclass` reads a cache, which may lack a table that another node has just created.
    return [one for (one,) in connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'hullprint'")]


def stored_version(connection: psycopg.Connection) -> int:
    """0 for an empty database. Refuses a version that this release does not know."""
    if "gallery" not in table_names(connection):
        return 0
    ((version,),) = connection.execute("SELECT version FROM hullprint.gallery").fetchall()
    if version > VERSION:
        raise HullprintError("The shared gallery was written by a later Hullprint", "Upgrade this node.")
    return int(version)
