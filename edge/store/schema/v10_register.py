"""Version 10: the register. Crossings, visits to zones and stays at berths, each with its own time."""

SCRIPT = """
    ALTER TABLE sightings ADD COLUMN counted INTEGER NOT NULL DEFAULT 0; -- in the register even without a verdict
    CREATE TABLE crossings (
        number INTEGER PRIMARY KEY,
        track_id TEXT NOT NULL REFERENCES sightings (track_id) ON DELETE CASCADE,
        camera TEXT NOT NULL,
        line TEXT NOT NULL,
        direction TEXT NOT NULL,
        direction_name TEXT,
        at TEXT NOT NULL
    );
    CREATE TABLE stays (
        id TEXT PRIMARY KEY,
        camera TEXT NOT NULL,
        berth TEXT NOT NULL,
        arrived_at TEXT NOT NULL,
        arrival_seen INTEGER NOT NULL,
        left_at TEXT, -- null while it is open
        departure_seen INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE visits ( -- one passage's time in one zone. A stay has a visit for each track that the vessel had.
        number INTEGER PRIMARY KEY,
        track_id TEXT NOT NULL REFERENCES sightings (track_id) ON DELETE CASCADE,
        camera TEXT NOT NULL,
        zone TEXT NOT NULL,
        entered_at TEXT NOT NULL,
        left_at TEXT, -- null while the track is in the zone
        stay_id TEXT REFERENCES stays (id)
    );

    -- Earlier versions kept no time for a crossing, so it gets the time at which its passage was last seen.
    INSERT INTO crossings (track_id, camera, line, direction, at)
        SELECT track_id, camera, json_extract(value, '$.line'), json_extract(value, '$.direction'), last_at
        FROM sightings, json_each(data, '$.crossings') WHERE node IS NULL;
    UPDATE sightings SET counted = 1 WHERE track_id IN (SELECT track_id FROM crossings);

    DROP INDEX passages;
    CREATE INDEX passages ON sightings (first_at, node) WHERE vessel_id IS NOT NULL OR verdict IS NOT NULL OR counted;
    CREATE INDEX passages_by_camera ON sightings (camera, first_at, node)
        WHERE vessel_id IS NOT NULL OR verdict IS NOT NULL OR counted;
    CREATE INDEX crossings_by_track ON crossings (track_id);
    CREATE INDEX crossings_by_time ON crossings (at, camera, line, direction, direction_name);
    CREATE INDEX crossings_by_line ON crossings (line, at, camera, direction, direction_name);
    CREATE INDEX visits_by_track ON visits (track_id);
    CREATE INDEX visits_by_zone ON visits (zone, entered_at);
    CREATE INDEX visits_by_stay ON visits (stay_id) WHERE stay_id IS NOT NULL;
    CREATE INDEX open_visits ON visits (left_at) WHERE left_at IS NULL;
    CREATE INDEX stays_by_arrival ON stays (arrived_at, left_at);
    CREATE INDEX stays_by_departure ON stays (left_at);
    CREATE INDEX stays_by_berth ON stays (camera, berth, left_at);
    CREATE TRIGGER last_visit_deleted AFTER DELETE ON visits WHEN old.stay_id IS NOT NULL BEGIN
        DELETE FROM stays WHERE id = old.stay_id AND NOT EXISTS (SELECT 1 FROM visits WHERE stay_id = old.stay_id);
    END;

    ALTER TABLE areas ADD COLUMN berth INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE areas ADD COLUMN directions TEXT; -- JSON: a line's names for its directions
"""
