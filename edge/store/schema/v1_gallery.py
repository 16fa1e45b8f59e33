"""Version 1: vessels, their views and passages, and the outbox."""

SCRIPT = """
    CREATE TABLE vessels (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        enrolled_at TEXT NOT NULL,
        merged_into TEXT REFERENCES vessels (id)
    );
    CREATE TABLE views (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        vessel_id TEXT NOT NULL REFERENCES vessels (id),
        track_id TEXT NOT NULL UNIQUE,
        model_id TEXT NOT NULL,
        search_key BLOB NOT NULL,
        description BLOB NOT NULL
    );
    CREATE INDEX views_by_vessel ON views (vessel_id);
    CREATE TABLE crops (
        view_id INTEGER NOT NULL REFERENCES views (id) ON DELETE CASCADE,
        position INTEGER NOT NULL,
        placement TEXT NOT NULL,
        jpeg BLOB NOT NULL,
        PRIMARY KEY (view_id, position)
    );
    CREATE TABLE sightings (
        track_id TEXT PRIMARY KEY,
        vessel_id TEXT REFERENCES vessels (id),
        camera TEXT NOT NULL,
        run TEXT NOT NULL,
        first_s REAL NOT NULL,
        last_s REAL NOT NULL,
        first_at TEXT NOT NULL,
        last_at TEXT NOT NULL,
        ended INTEGER NOT NULL,
        data TEXT NOT NULL
    );
    CREATE INDEX sightings_by_vessel ON sightings (vessel_id, last_at);
    CREATE INDEX sightings_by_camera ON sightings (run, camera, last_s);
    CREATE INDEX open_sightings ON sightings (ended) WHERE NOT ended;
    CREATE TABLE outbox (
        sequence INTEGER PRIMARY KEY AUTOINCREMENT,
        topic TEXT NOT NULL,
        event TEXT NOT NULL,
        released INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX unreleased_events ON outbox (released) WHERE NOT released;
"""
