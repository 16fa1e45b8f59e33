"""The tables of a shared gallery. A released script never changes."""

import hashlib

import psycopg
from psycopg import sql

from edge.core.errors import HullprintError

LOCK_SCHEMA = "SELECT pg_advisory_xact_lock(hashtext('hullprint.schema'))"

# The script at index n takes the schema from version n to n + 1.
MIGRATIONS = (
    """
    CREATE EXTENSION IF NOT EXISTS vector;
    CREATE SCHEMA IF NOT EXISTS hullprint;
    CREATE TABLE hullprint.gallery (id text, version int, revision bigint, vessels bigint);
    INSERT INTO hullprint.gallery VALUES (gen_random_uuid(), 0, 0, 0);
    CREATE TABLE hullprint.deliveries (origin text PRIMARY KEY, revision bigint NOT NULL); -- each node's last
    CREATE TABLE hullprint.vessels (
        id text COLLATE "C" PRIMARY KEY,
        enrolled_at text NOT NULL,
        name text,
        notes text NOT NULL DEFAULT '',
        apart text NOT NULL DEFAULT '[]',
        mmsi bigint,
        ais_name text,
        ship_type text,
        merged_into text COLLATE "C",
        forgotten boolean NOT NULL DEFAULT false,
        revision bigint NOT NULL DEFAULT 0
    );
    CREATE INDEX ON hullprint.vessels (revision);
    CREATE INDEX ON hullprint.vessels (mmsi) WHERE mmsi IS NOT NULL;
    CREATE INDEX ON hullprint.vessels (name) WHERE name IS NOT NULL;
    CREATE INDEX ON hullprint.vessels (merged_into) WHERE merged_into IS NOT NULL;
    CREATE TABLE hullprint.views (
        track_id text COLLATE "C" PRIMARY KEY,
        vessel_id text COLLATE "C" NOT NULL REFERENCES hullprint.vessels,
        stamp text NOT NULL,
        origin text NOT NULL,
        checked boolean NOT NULL DEFAULT false, -- against the other nodes' vessels
        placements text[] NOT NULL,
        jpegs bytea[] NOT NULL
    );
    CREATE INDEX ON hullprint.views (vessel_id);
    CREATE TABLE hullprint.sightings (
        track_id text PRIMARY KEY,
        vessel_id text COLLATE "C" REFERENCES hullprint.vessels,
        node text NOT NULL,
        camera text NOT NULL,
        run text NOT NULL,
        first_s double precision NOT NULL,
        last_s double precision NOT NULL,
        first_at text COLLATE "C" NOT NULL,
        last_at text COLLATE "C" NOT NULL,
        verdict text,
        confirmed int NOT NULL,
        mmsi bigint,
        data text NOT NULL,
        moved bigint -- the revision in which it was last given to another vessel
    );
    CREATE INDEX ON hullprint.sightings (vessel_id, last_at);
    CREATE INDEX ON hullprint.sightings (node, last_at);
    CREATE INDEX ON hullprint.sightings (moved) WHERE moved IS NOT NULL;
    """,
    """
    CREATE TABLE hullprint.merges ( -- what an undo gives back
        asked_gone text, -- this and the next are the ids that the merging node knew
        asked_kept text,
        gone text NOT NULL,
        former_ids text[] NOT NULL,
        track_ids text[] NOT NULL,
        PRIMARY KEY (asked_gone, asked_kept)
    );
    CREATE TABLE hullprint.forgotten_tracks (track_id text PRIMARY KEY, revision bigint);
    CREATE INDEX ON hullprint.forgotten_tracks (revision);
    """,
    """
    ALTER TABLE hullprint.vessels
        ADD COLUMN given_registration text, ADD COLUMN given_type text, ADD COLUMN given_length_m double precision;
    """,
    """
    ALTER TABLE hullprint.sightings ADD COLUMN readings text;
    ALTER TABLE hullprint.vessels
        ADD COLUMN read_name text, ADD COLUMN read_registration text, ADD COLUMN readings text;
    CREATE INDEX ON hullprint.vessels USING gin ((readings::jsonb) jsonb_path_ops);
    """,
)


def migrate(connection: psycopg.Connection) -> None:
    if _version(connection) == len(MIGRATIONS):
        return
    with connection.transaction():
        connection.execute(LOCK_SCHEMA)
        for script in MIGRATIONS[_version(connection) :]:
            connection.execute(script.encode())
        connection.execute("UPDATE hullprint.gallery SET version = %s", (len(MIGRATIONS),))


def keys_table(model_id: str) -> sql.Identifier:
    """Each model has a table of its own, so that two models' embeddings are never compared."""
    return sql.Identifier("hullprint", f"keys_{hashlib.sha256(model_id.encode()).hexdigest()[:16]}")


def has_keys_table(connection: psycopg.Connection, model_id: str) -> bool:
    return _exists(connection, keys_table(model_id).as_string())


def add_keys_table(connection: psycopg.Connection, model_id: str, dimensions: int) -> None:
    with connection.transaction():
        connection.execute(LOCK_SCHEMA)
        if not has_keys_table(connection, model_id):
            script = """CREATE TABLE {0} (
                            track_id text COLLATE "C" PRIMARY KEY REFERENCES hullprint.views ON DELETE CASCADE,
                            search_key halfvec({1}) NOT NULL,
                            description bytea NOT NULL
                        );
                        ALTER TABLE {0} ALTER search_key SET STORAGE MAIN, ALTER description SET STORAGE EXTERNAL;
                        CREATE INDEX ON {0} USING hnsw (search_key halfvec_ip_ops);
                        COMMENT ON TABLE {0} IS {2}"""
            connection.execute(sql.SQL(script).format(keys_table(model_id), dimensions, f"model {model_id}"))


def _exists(connection: psycopg.Connection, table: str) -> bool:
    # `to_regclass` reads a cache, which may lack a table that another node has just created.
    query = "SELECT 1 FROM pg_tables WHERE schemaname = %s AND tablename = %s"
    return bool(connection.execute(query, table.replace('"', "").split(".")).fetchall())


def _version(connection: psycopg.Connection) -> int:
    if not _exists(connection, "hullprint.gallery"):
        return 0
    ((version,),) = connection.execute("SELECT version FROM hullprint.gallery").fetchall()
    if version > len(MIGRATIONS):
        raise HullprintError("The shared gallery was written by a later Hullprint", "Upgrade this node.")
    return int(version)
